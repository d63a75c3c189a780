"""Queries that are not yet closed."""

from collections.abc import Iterator

from trialweb.review.models.queries import Query
from trialweb.review.query_sight import open_queries, owner_for, waiting_for
from trialweb.review.worklist.desk import Desk, Item, Link, kind, overseen
from trialweb.trials.roles import Right

CORRESPONDING = overseen(Right.QUERY, Right.ANSWER)
STEPS: dict[str, str] = {
    Query.State.DRAFT: "Send",
    Query.State.OPEN: "Answer",
    Query.State.ANSWERED: "Review",
}


def _items(desk: Desk) -> list[tuple[str, Item]]:
    queries, items = open_queries(desk.member), []
    mine = set(queries.filter(waiting_for(desk.member)).values_list("pk", flat=True))
    for query in queries:
        link = Link(STEPS[query.state] if query.pk in mine else "View", "query", (query.pk,))
        patient, owner = desk.subjects.get(query.patient_id), owner_for(desk.member, query)
        detail = "It has been answered." if query.state == Query.State.ANSWERED else ""
        item = Item(query.subject, patient, query.created_at.date(), owner, query.pk in mine, link, detail)
        items.append((query.state, item))
    return items


@kind("query", "Open query", CORRESPONDING)
def sent(desk: Desk) -> Iterator[Item]:
    return (item for state, item in desk.shared(_items) if state != Query.State.DRAFT)


@kind("drafted-query", "Drafted query", CORRESPONDING)
def drafted(desk: Desk) -> Iterator[Item]:
    return (item for state, item in desk.shared(_items) if state == Query.State.DRAFT)
