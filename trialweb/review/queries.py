"""Questions about a scan or a value.

Free text can name an arm, an outcome, a size or a reader. So none passes between a reader and a site, or
between two blinded members, unless a coordinator words it or releases it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404
from django.utils import timezone

from analysis.errors import InputError
from trialweb.accounts.models import User
from trialweb.reads.models import Measurement
from trialweb.review.models.queries import Query, QueryMessage
from trialweb.review.query_sight import (
    RIGHT_TO,
    actions_for,
    check_in_sight,
    coordinates,
    owner_for,
    visible_queries,
)
from trialweb.scans.models import Scan
from trialweb.trials.changes import Change, membership_of, user_change
from trialweb.trials.models import Membership, Patient, Timepoint
from trialweb.trials.roles import Right
from trialweb.ultrasound.models import Recording

State, Party, About = Query.State, Query.Party, Query.About
Subject = Scan | Recording | Measurement | Timepoint | Patient

LONGEST_TEXT = 4000


class Correspondence(Change):
    """A query changes no clinical data, so it leaves the trial's results current."""

    def outdate_results(self) -> None:
        pass


def raise_query(actor: User, subject: Subject, *, text: str) -> Query:
    """A timepoint stands for its date, and a patient for theirs."""
    query = query_about(subject)
    with user_change(actor, Right.QUERY, query.patient) as change:
        member = membership_of(actor, change.trial_id)
        check_in_sight(member, query)
        _check_current(subject)
        query.raised_by, query.is_relayed = actor, not coordinates(member)
        vars(query).update(_asking(query, member))
        change = Correspondence(**vars(change))
        change.add("query raised", query)
        write(change, query, "raised", _worded(text), member, for_respondent=query.is_sent)
        return query


def send_query(actor: User, query: Query, *, text: str) -> None:
    """Put a draft, or a reader's question, to the site or the measurement's reader. Only `text` goes."""
    with _acting(actor, query, "send") as (change, member):
        write(change, query, "sent", _worded(text), member, for_respondent=True)
        change.edit("query sent", query, **_asking(query, member))


def answer_query(actor: User, query: Query, *, text: str) -> None:
    """The answer to a relayed query waits for a coordinator, whose own answer is what the asker gets."""
    with _acting(actor, query, "answer") as (change, member):
        is_final = coordinates(member) or not query.is_relayed
        for_asker = is_final and query.is_relayed
        for_respondent = query.party == query.respondent and not for_asker
        write(
            change,
            query,
            "answered",
            _worded(text),
            member,
            for_asker=for_asker,
            for_respondent=for_respondent,
        )
        if is_final:
            mark_answered(change, query)
        else:
            change.edit("query passed to a coordinator", query, party=Party.COORDINATOR)


def close_query(actor: User, query: Query, *, text: str = "") -> None:
    """`text` is a note for the trial's unblinded members. It is needed where there is no answer."""
    with _acting(actor, query, "close") as (change, member):
        if query.state == State.OPEN and not text.strip():
            raise InputError("Say why this query is closed without an answer.")
        write(change, query, "closed", text.strip() and _worded(text), member)
        end(change, query, State.CLOSED)


def reopen_query(actor: User, query: Query, *, text: str) -> None:
    with _acting(actor, query, "reopen") as (change, member):
        asking = _asking(query, member)
        is_sent = asking["party"] != Party.COORDINATOR
        write(change, query, "reopened", _worded(text), member, for_respondent=is_sent)
        change.edit("query reopened", query, **asking)


def discard_query(actor: User, query: Query, *, text: str) -> None:
    with _acting(actor, query, "discard") as (change, member):
        write(change, query, "discarded", _worded(text), member)
        end(change, query, State.DISCARDED)


ACTIONS = {
    "send": send_query,
    "answer": answer_query,
    "close": close_query,
    "reopen": reopen_query,
    "discard": discard_query,
}


def query_about(subject: Subject) -> Query:
    """Unsaved."""
    if isinstance(subject, Patient):
        return Query(about=About.PATIENT_DATES, patient=subject)
    if isinstance(subject, Timepoint):
        return Query(about=About.VISIT_DATE, patient=subject.patient, timepoint=subject)
    timepoint = subject.study.timepoint if isinstance(subject, Scan) else subject.timepoint
    about = str(subject._meta.model_name)
    return Query(about=about, patient=timepoint.patient, timepoint=timepoint, **{about: subject})


def find_subject(member: Membership, about: str, pk: int) -> Subject:
    """What does not exist and what is out of sight look alike."""
    models: dict[str, Any] = dict(zip(About, (Scan, Recording, Measurement, Timepoint, Patient), strict=True))
    subject: Subject | None = models[about].objects.filter(pk=pk).first() if about in models else None
    if subject is None:
        raise Http404
    check_in_sight(member, query_about(subject))
    return subject


def write(
    change: Change, query: Query, action: str, text: str, member: Membership | None = None, **audience: bool
) -> None:
    author = {"author": member.user, "role": member.role} if member else {}
    change.add(
        "query message written", QueryMessage(query=query, action=action, text=text, **author, **audience)
    )


def mark_answered(change: Change, query: Query) -> None:
    party = Party.ASKER if query.is_relayed else Party.COORDINATOR
    change.edit("query answered", query, state=State.ANSWERED, party=party)


def end(change: Change, query: Query, state: str, **values: Any) -> None:
    change.edit(f"query {state}", query, state=state, party="", ended_at=timezone.now(), **values)


@contextmanager
def _acting(actor: User, query: Query, action: str) -> Iterator[tuple[Change, Membership]]:
    with user_change(actor, RIGHT_TO[action], query.patient) as change:
        member = membership_of(actor, change.trial_id)
        if not visible_queries(member).filter(pk=query.pk).exists():
            raise Http404
        if action in ("send", "discard") and not coordinates(member):
            raise PermissionDenied(f"Only a coordinator or manager may {action} a query.")
        query.refresh_from_db()
        if action not in actions_for(member, query):
            turn = f", and waits for: {owner_for(member, query)}" if query.party else ""
            raise InputError(f"You cannot {action} this query. It is {_standing(query)}{turn}.")
        yield Correspondence(**vars(change)), member


def _standing(query: Query) -> str:
    return "a draft" if query.state == State.DRAFT else query.state


def _asking(query: Query, member: Membership) -> dict[str, Any]:
    party = query.respondent if coordinates(member) else Party.COORDINATOR
    is_sent = query.is_sent or party != Party.COORDINATOR
    return {"state": State.OPEN, "party": party, "is_sent": is_sent, "ended_at": None}


def _check_current(subject: Subject) -> None:
    row = subject.study if isinstance(subject, Scan) else subject
    if isinstance(row, Patient | Timepoint):
        return
    if type(row).objects.filter(pk=row.pk).exclude(superseded_at=None).exists():
        raise InputError(f"This {subject._meta.verbose_name} has since been replaced or withdrawn.")


def _worded(text: str) -> str:
    if not 0 < len(text.strip()) <= LONGEST_TEXT or "\0" in text:
        raise InputError(f"Write a message, in plain text of at most {LONGEST_TEXT:,} characters.")
    return text.strip()
