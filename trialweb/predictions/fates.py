"""What became of each patient, for every outcome that a model may predict."""

from functools import partial

from msgspec import Struct

from analysis.patients.outcomes import OUTCOMES
from trialweb.predictions.visits import time_after
from trialweb.reads.digests import Digest, Dossier
from trialweb.reads.listing import Named


class Fate(Struct, array_like=True, gc=False):
    patient: Named
    label: bool | None
    why: str
    # Days to the outcome's event, and whether it came: from each visit by id, and from the start under 0.
    times: dict[int, tuple[float, bool]]
    # From treatment start to each follow-up that can be placed in time, by id.
    days: dict[int, int]


def _fate(name: str, dossier: Dossier) -> Fate:
    case, outcome = dossier.case, OUTCOMES[name]
    visits = {0: None} | {each.pk: each for each in case.timepoints if each.is_follow_up}
    times = {key: time for key, visit in visits.items() if (time := time_after(case, outcome, visit))}
    days = {key: case.day(visit) for key, visit in visits.items() if visit and case.calendar.has_start}
    return Fate(Named.of(case.patient), *outcome.of(case.review), times, days)


FATES: dict[str, Digest[Fate]] = {
    name: Digest(f"fate: {name}", Fate, partial(_fate, name)) for name in OUTCOMES
}
