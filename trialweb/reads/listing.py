"""What lists that span a trial show of each patient."""

from typing import Self

from django.urls import reverse
from msgspec import Struct

from analysis.response import Best, Endpoint, VisitCall
from trialweb.reads.digests import Digest, Dossier
from trialweb.trials.models import Patient


class Named(Struct, array_like=True, gc=False, frozen=True):
    """Stands in for a Patient in a link, at a small part of the cost."""

    pk: int
    code: str
    url: str

    @classmethod
    def of(cls, patient: Patient) -> Self:
        return cls(patient.pk, patient.code, reverse("patient", args=[patient.trial_id, patient.pk]))

    def __str__(self) -> str:
        return self.code

    def get_absolute_url(self) -> str:
        return self.url


class Chip(Struct, array_like=True, gc=False):
    response: str
    category: str
    visit: str | None
    why: str

    @classmethod
    def of(cls, call: VisitCall | Best) -> Self:
        return cls(call.response, call.category.value, call.visit, call.why)


class Line(Struct, array_like=True, gc=False):
    patient: Named
    site: str
    arm: str
    calls: list[Chip]
    # Why there are no calls.
    lack: str
    # For each of the trial's criteria.
    best: list[Chip | None]
    pfs: Endpoint | None
    progression_free: bool | None
    in_adjudication: bool


def _line(dossier: Dossier) -> Line:
    case = dossier.case
    if case.read is None and dossier.reads:
        lack = "no read accepted"
    else:
        lack = "baseline only" if case.baseline else "none" if case.recorded_calls else "not read yet"
    return Line(
        Named.of(case.patient),
        case.record.site,
        case.patient.arm,
        [Chip.of(call) for call in case.review.assessment(case.trial.pfs_criteria).visits],
        lack,
        [Chip.of(each.best_response) if each.visits else None for each in case.assessments.values()],
        case.pfs if case.has_outcome else None,
        case.progression_free,
        bool(case.read and case.read.in_adjudication),
    )


LINES: Digest[Line] = Digest("patient list", Line, _line)
