"""Every signed version of a central review's visits."""

from collections.abc import Iterator

from trialweb.exports.table import (
    PATIENT,
    READ,
    TIMEPOINT,
    ReadTable,
    Row,
    boolean,
    integer,
    read_values,
    timepoint_values,
)
from trialweb.reads.cases import Case
from trialweb.reads.states import visit_states


def signatures(case: Case) -> Iterator[Row]:
    states = visit_states(case)
    for timepoint in case.timepoints:
        for each in (each for each in case.versions if each.timepoint_id == timepoint.pk):
            yield {
                **read_values(case),
                **timepoint_values(case, timepoint),
                "version": each.version,
                "state": "superseded" if each.superseded_at else states[timepoint.pk].value,
                "signer": each.signer_name,
                "signed_at": each.created_at.isoformat(timespec="seconds"),
                "meaning": each.meaning,
                "reason": each.reason,
                "content_hash": each.content_hash,
                "intact": each.is_intact,
            }


TABLES = (
    ReadTable(
        "signatures",
        "One row per signed version of a visit, in a central review.",
        {
            **PATIENT,
            **READ,
            **TIMEPOINT,
            "version": integer("From 1."),
            "state": "signed, amending, sign-again, or superseded by a later version.",
            "signer": "The signer's full name when they signed.",
            "signed_at": "The time in UTC, in ISO 8601.",
            "meaning": "What the signer stated.",
            "reason": "Why there is a new version. Empty for the first.",
            "content_hash": "The SHA-256 of what was signed.",
            "intact": boolean("True if the stored content still has that hash."),
        },
        signatures,
    ),
)
