"""The visit from which a patient's outcome may fairly be predicted."""

from analysis.errors import InputError
from analysis.patients.outcomes import ENDPOINT_TITLES, Outcome
from analysis.response.assessment import Standing
from trialweb.predictions.design import FIRST
from trialweb.reads.cases import Case
from trialweb.trials.models import Timepoint

# Days to a progression that was found later and back-dated to the visit or before. It precedes all others.
JUST_AFTER = 0.5


def early_visit(case: Case, outcome: Outcome, which: str = FIRST) -> Timepoint:
    """The first follow-up, or the one of that name. InputError says why the patient has none to use."""
    follow_ups = (each for each in case.timepoints if each.is_follow_up)
    visit = next(
        (each for each in follow_ups if which == FIRST or each.name.casefold() == which.casefold()), None
    )
    if visit is None:
        raise InputError(f"There is no {'follow-up after treatment start' if which == FIRST else which}.")
    horizon = outcome.known_on(case.review)
    if case.calendar.has_start:
        day, endpoint = case.day(visit), outcome.time_to_event(case.review)
        check_early(visit.name, day, horizon, case.trial.early_visit_days if which == FIRST else None)
        ended = case.end_day(endpoint, outcome.endpoint) if endpoint and endpoint.event else None
        standing = case.review.standing_as_of(day, outcome.endpoint)
        check_still_open(visit.name, day, outcome, ended, standing, case.review.subject.new_therapy)
    elif horizon is not None:
        dated = case.calendar.is_dated
        raise InputError("No treatment start date." if dated else "The visits have no dates or study days.")
    return visit


def check_read(case: Case, visit: Timepoint | None) -> None:
    """The criteria's calls on half a read would be an unfair match for the model."""
    for timepoint in filter(None, (case.baseline, visit)):
        if unread := case.unread_lesions(timepoint):
            raise InputError(f"{unread[0]} has no finding at {timepoint} yet.")


def time_after(case: Case, outcome: Outcome, visit: Timepoint | None) -> tuple[float, bool] | None:
    """The outcome's time to event, from the visit or else from the start. None unless at risk then."""
    endpoint = outcome.time_to_event(case.review)
    if endpoint is None or (visit and not case.calendar.has_start):
        return None
    if visit is None:
        return at_risk(endpoint.days, endpoint.event, None)
    day = case.day(visit)
    days = round(case.end_day(endpoint, outcome.endpoint)) - day
    return at_risk(days, endpoint.event, case.review.standing_as_of(day, outcome.endpoint))


def has_progressed(case: Case, outcome: Outcome, visit: Timepoint | None) -> bool:
    """For a patient whose outcome is progression: whether that was already known at the visit."""
    is_timed = visit is not None and case.calendar.has_start and outcome.endpoint in ("pfs", "ttp")
    return is_timed and time_after(case, outcome, visit) is None


def has_given_score(case: Case, visit: Timepoint | None) -> bool:
    """Whether the modified response score takes its last size from this visit or an earlier one."""
    last = next(each.visit for each in case.review.labels if each.name == "modified_responder")
    return bool(visit and last and case.calendar.day(case.record.visits[last]) <= case.day(visit))


def at_risk(days: float, event: bool, standing: Standing | None) -> tuple[float, bool] | None:
    """Where later scans can move the event, what was known at the visit decides who is followed from it."""
    if standing and standing.progressed:
        return None
    if days > 0:
        return days, event
    return (JUST_AFTER, True) if standing and event else None


def check_early(visit: str, day: int, horizon: int | None, latest: int | None) -> None:
    if latest is not None and day > latest:
        raise InputError(
            f"The first follow-up, {visit}, is {day} days after treatment start; the trial allows {latest}."
        )
    if horizon is not None and day >= horizon:
        raise InputError(
            f"{visit} is {day} days after treatment start, and the outcome is known at {horizon}."
        )


def check_still_open(
    visit: str,
    day: int,
    outcome: Outcome,
    ended: float | None,
    standing: Standing | None,
    therapy: int | None,
) -> None:
    """A scan made after the outcome, or under another treatment, predicts nothing about this one."""
    if standing:
        ended = standing.ended
    if ended is not None and ended + 1 < day:
        raise InputError(
            f"{ENDPOINT_TITLES[outcome.endpoint]} ends before {visit}, so there is nothing left to predict."
        )
    if therapy is not None and therapy < day:
        raise InputError(f"A new therapy began before {visit}.")
