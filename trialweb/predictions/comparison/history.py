"""One patient's early calls, each as it was known at its visit, and what became of them."""

from contextlib import suppress
from functools import partial

from msgspec import Struct

from analysis import response
from analysis.errors import InputError
from analysis.patients.outcomes import ENDPOINT_TITLES, OUTCOMES
from analysis.patients.records import Covariate
from analysis.response.assessment import Standing
from trialweb.predictions.visits import check_read
from trialweb.reads.cases import Case
from trialweb.reads.digests import Digest, Dossier
from trialweb.trials.models import Timepoint, Trial

RECIST = "RECIST1.1"
# Each call is judged afresh from the visits up to its own, so the cost grows with the square of this.
EARLY_VISITS = 6


class Seen(Struct, array_like=True, gc=False):
    pk: int
    name: str
    # From treatment start. None where the visit cannot be placed in time.
    day: int | None
    # For each of `rivals`; "" where the read gives those criteria nothing to judge.
    calls: tuple[str, ...]
    size_change_percent: float | None
    # What is still to be read, or "".
    unread: str
    # By endpoint, for those derived from the calls.
    standings: dict[str, Standing]


class End(Struct, array_like=True, gc=False):
    days: float
    event: bool
    # On the axis of the visits' days, or of a landmark given in their place.
    day: float
    # Given by the trial. A derived end may be back-dated, so it says nothing of what was known at a visit.
    recorded: bool


class History(Struct, array_like=True, gc=False):
    pk: int
    code: str
    site: str
    arm: str
    visits: list[Seen]
    # By endpoint.
    ends: dict[str, End]
    # By outcome, where it is known.
    labels: dict[str, bool]
    # By outcome: why it does not arise.
    not_asked: dict[str, str]
    # By outcome: the day from which a visit is too late to predict it.
    known_on: dict[str, int | None]
    new_therapy: int | None
    # Only where the visits are undated, since one of them may then be the landmark.
    covariates: dict[str, Covariate]


def rivals(trial: Trial) -> list[str]:
    """The trial's criteria, and the two that the recipes' papers set their models against."""
    wanted = {RECIST, "irRECIST", trial.pfs_criteria, *trial.criteria}
    return [name for name in response.CRITERIA if name in wanted]


def _history(most: int | None, dossier: Dossier) -> History:
    case, review = dossier.case, dossier.case.review
    follow_ups = [each for each in case.timepoints if each.is_follow_up][:most]
    return History(
        case.patient.pk,
        case.patient.code,
        case.record.site,
        case.patient.arm,
        [_seen(case, each) for each in follow_ups],
        {name: end for name in ENDPOINT_TITLES if (end := _end(case, name))},
        {name: label for name, each in OUTCOMES.items() if (label := each.of(review)[0]) is not None},
        {name: why for name, each in OUTCOMES.items() if (why := each.not_asked(review))},
        {name: each.known_on(review) for name, each in OUTCOMES.items()},
        review.subject.new_therapy,
        {} if case.calendar.has_start else case.covariates,
    )


def _seen(case: Case, visit: Timepoint) -> Seen:
    names, calls, unread = rivals(case.trial), {}, ""
    try:
        check_read(case, visit)
    except InputError as lack:
        unread = str(lack)
    for name in names:
        # A visit that these criteria have no record of.
        with suppress(InputError):
            calls[name] = case.review.call_as_of(visit.name, name)
    change = calls[RECIST].change_from_baseline_percent if RECIST in calls else None
    return Seen(
        visit.pk,
        visit.name,
        case.day(visit) if case.calendar.has_start else None,
        tuple(calls[name].response if name in calls else "" for name in names),
        None if change is None else float(change),
        unread,
        {name: own for name in ENDPOINT_TITLES if (own := case.review.standing_as_of(case.day(visit), name))},
    )


def _end(case: Case, name: str) -> End | None:
    endpoint = (
        case.review.time_to_progression_after_treatment if name == "ttp" else case.review.endpoint(name)
    )
    if endpoint is None:
        return None
    # A derived duration counts its first day too. A recorded one is taken as elapsed time.
    day = case.end_day(endpoint, name) if case.calendar.has_start else endpoint.days - (not endpoint.recorded)
    return End(endpoint.days, endpoint.event, day, endpoint.recorded)


HISTORY: Digest[History] = Digest("early calls", History, partial(_history, EARLY_VISITS))
WHOLE_HISTORY: Digest[History] = Digest("all calls", History, partial(_history, None), on_request=True)
