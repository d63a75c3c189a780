"""Where a reader's recorded call differs from the computed one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from analysis.patients.causes import Cause, likely_cause
from analysis.patients.records import PatientRecord
from analysis.patients.review import Review
from analysis.response import CRITERIA, Protocol, VisitCall
from analysis.response.wording import sentences

_MEASURED = ("lesions", "sums")


@dataclass(frozen=True, slots=True)
class Discrepancy:
    reader: str
    computed_from: str
    """The reader whose measurements gave the computed call."""
    criteria: str
    visit: str
    recorded: str
    computed: VisitCall
    cause: Cause
    why: str


class Comparison(NamedTuple):
    compared: int
    differing: list[Discrepancy]


def discrepancies(patient: PatientRecord, protocol: Protocol) -> Comparison:
    """A reader with calls alone is compared with the accepted read. Uncheckable calls are not counted."""
    compared, differing = 0, []
    reviews = {reader: Review(patient, reader, protocol) for reader in sorted(patient.reads)}
    accepted = None if patient.accepted is None else reviews.get(patient.accepted)
    for reader, own in reviews.items():
        used = {criteria for (_, criteria), call in own.read.calls.items() if call.response}
        for criteria in (name for name in CRITERIA if name in used):
            review = own if own.basis(criteria) in _MEASURED else accepted
            if review is None or review.basis(criteria) not in _MEASURED:
                continue
            for recorded, call, earlier in _pairs(own, review, criteria):
                compared += 1
                computed = call.overruled if review is own and call.overruled else call
                if recorded != computed.response:
                    cause, guess = likely_cause(review, criteria, call, recorded, earlier)
                    why = sentences(computed.why, guess)
                    source = review.reader or ""
                    differing.append(
                        Discrepancy(reader, source, criteria, call.visit, recorded, computed, cause, why)
                    )
    return Comparison(compared, differing)


def _pairs(own: Review, review: Review, criteria: str) -> Iterator[tuple[str, VisitCall, frozenset[str]]]:
    """Each recorded call, the computed one, and the calls that the reader had recorded before it."""
    earlier: frozenset[str] = frozenset()
    for call in review.assessment(criteria).visits:
        record = own.read.calls.get((call.visit, criteria))
        if record and record.response:
            is_computed = review.basis(criteria) == "lesions" or call.sum_mm is not None or call.carried_from
            if is_computed and not review.unread_lesions(call.visit):
                yield record.response, call.computed or call, earlier
            earlier |= {record.response}
