"""One patient under one set of criteria, cut down to what a trial's response plots and rates need."""

from collections.abc import Sequence

from msgspec import Struct

from analysis.patients.records import DURATIONS, VisitKind
from analysis.patients.review import Review
from analysis.response import VisitCall

# Why a patient has no bar in a waterfall.
GAPS = {
    "unread": "no follow-up has been read",
    "unjudged": "the read holds nothing that these criteria can judge",
    "calls": "only calls are recorded",
    "no-baseline": "no complete target sum at baseline",
    "outside": "no visit after the start and before a new therapy",
    "incomplete": "no complete sum up to progression",
}


class Time(Struct, array_like=True, gc=False, frozen=True):
    days: float
    event: bool
    recorded: bool


class Trajectory(Struct, array_like=True, gc=False, frozen=True):
    """Days count as endpoints do: the protocol's origin is day 1. Changes are percentages of the baseline."""

    code: str
    arm: str
    best: str
    confirmed_best: str
    best_change: float | None
    best_change_visit: str | None
    gap: str
    """A key of GAPS, or "" where there is a best change."""
    new_lesion: bool
    """Among the visits that the best change is chosen from."""
    visits: tuple[str, ...]
    days: tuple[int, ...]
    """Empty where the visits cannot be counted from the origin."""
    calls: tuple[str, ...]
    changes: tuple[float | None, ...]
    times: dict[str, Time]
    """By the keys of DURATIONS."""
    new_therapy_day: int | None
    recurred: bool
    in_adjudication: bool
    """Another read may yet take the place of this one."""

    def response(self, confirmed: bool) -> str:
        return self.confirmed_best if confirmed else self.best

    @property
    def is_untimed(self) -> bool:
        return bool(self.visits) and not self.days


def trajectory(review: Review, criteria: str, *, in_adjudication: bool = False) -> Trajectory:
    assessment, window = review.assessment(criteria), review.window(criteria)
    calls, start = assessment.visits, window.start
    summed = (call for call in window.calls if call.change_from_baseline_percent is not None)
    lowest = min(summed, key=lambda call: call.change_from_baseline_percent or 0, default=None)
    counted = {call.visit for call in window.calls}
    follow_ups = review.judged(criteria).course.follow_ups
    return Trajectory(
        code=review.patient.code,
        arm=review.patient.arm,
        best=assessment.best_response.response,
        confirmed_best=assessment.confirmed_best_response.response,
        best_change=_change(lowest) if lowest else None,
        best_change_visit=lowest.visit if lowest else None,
        gap="" if lowest else _gap(review, criteria, window.calls),
        new_lesion=any(new.definite for each in follow_ups if each.name in counted for new in each.new),
        visits=tuple(call.visit for call in calls),
        days=() if start is None else tuple(_day(call.day, start) for call in calls),
        calls=tuple(call.response for call in calls),
        changes=tuple(map(_change, calls)),
        times={name: time for name in DURATIONS if (time := _time(review, name, criteria))},
        new_therapy_day=_therapy_day(review),
        recurred="recurrence" in review.patient.dates,
        in_adjudication=in_adjudication,
    )


def _time(review: Review, name: str, criteria: str) -> Time | None:
    if not (endpoint := review.endpoint(name, criteria)):
        return None
    days, dates = endpoint.days, review.patient.dates
    own, common = (dates.get(review.protocol.origin_of(each)) for each in (name, "pfs"))
    # A recorded time to progression counts from treatment, and shares its curve with derived ones.
    if endpoint.recorded and own and common:
        days += (own - common).days
    return Time(days, endpoint.event, endpoint.recorded)


def _day(day: int, start: int) -> int:
    """There is no day 0."""
    return day - start + (day >= start)


def _therapy_day(review: Review) -> int | None:
    subject = review.subject
    start = review.protocol.start_of(subject) if subject.dated else None
    return None if start is None or subject.new_therapy is None else _day(subject.new_therapy, start)


def _change(call: VisitCall) -> float | None:
    change = call.change_from_baseline_percent
    return None if change is None else float(change)


def _gap(review: Review, criteria: str, counted: Sequence[VisitCall]) -> str:
    assessment = review.assessment(criteria)
    if not assessment.visits:
        visits = review.patient.visits
        is_read = any(visits[name].kind == VisitKind.FOLLOW_UP for name, _ in review.read.calls)
        return "unjudged" if is_read and not review.basis(criteria) else "unread"
    if review.basis(criteria) == "calls":
        return "calls"
    if not assessment.baseline_sum_mm:
        return "no-baseline"
    return "incomplete" if counted else "outside"
