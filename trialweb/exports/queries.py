"""Queries, without their messages, since free text may name an arm."""

from collections.abc import Iterator

from django.db.models import Count, Min, Q

from trialweb.exports.table import PATIENT, Row, Selection, Table, boolean, day, integer
from trialweb.review.models import Query


def queries(selection: Selection) -> Iterator[Row]:
    rows = Query.objects.filter(patient__trial=selection.trial).annotate(
        answered_at=Min("messages__created_at", filter=Q(messages__action="answered")),
        reopened=Count("messages", filter=Q(messages__action="reopened")),
    )
    for query in rows.select_related("timepoint").order_by("pk"):
        if selection.has_timepoint(query.patient_id, query.timepoint_id):
            yield {
                "patient": selection.members[query.patient_id].code,
                "query": query.pk,
                "timepoint": query.timepoint and query.timepoint.name,
                "about": query.about,
                "from_qc": query.raised_by_id is None,
                "state": query.state,
                "waiting_for": query.party or None,
                "raised_on": query.created_at.date(),
                "answered_on": query.answered_at and query.answered_at.date(),
                "ended_on": query.ended_at and query.ended_at.date(),
                "reopened": query.reopened,
            }


TABLES = (
    Table(
        "queries",
        "One row per query, without its messages.",
        PATIENT
        | {
            "query": integer("The query's number."),
            "timepoint": "The timepoint's name. Empty for a query about the patient's dates.",
            "about": "scan, recording, measurement, visit-date or patient-dates.",
            "from_qc": boolean("True where a failure of quality control drafted it."),
            "state": "draft, open, answered, closed or discarded.",
            "waiting_for": "site, coordinator, reader or asker. Empty once it is over.",
            "raised_on": day("When it was raised or drafted, in UTC."),
            "answered_on": day("When it was first answered."),
            "ended_on": day("When it was closed or discarded."),
            "reopened": integer("How many times it was reopened."),
        },
        queries,
    ),
)
