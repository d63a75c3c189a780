"""One patient's scans against the protocol's timetable. Days count from treatment start, which is 0."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum
from itertools import count
from typing import NamedTuple

from analysis.patients.records import VisitKind, When
from analysis.patients.review import Review
from analysis.response import Category, VisitCall, find_criteria
from analysis.response.timetable import Timetable, name_of_day

# iRECIST repeats the scan 4 to 8 weeks after unconfirmed progression.
LATEST_IMMUNE_CONFIRMATION_DAYS = 56


class State(StrEnum):
    DONE = "done"
    NOT_SENT = "not sent"
    UNSCHEDULED = "unscheduled"
    NOT_DONE = "not done"
    EXPECTED = "expected"
    DUE = "due"
    OVERDUE = "overdue"
    MISSED = "missed"


class Seen(NamedTuple):
    day: int
    name: str


class Stop(NamedTuple):
    day: int
    cause: str


class Confirmation(NamedTuple):
    of: str
    opens: int
    # None where the next scheduled scan will do.
    closes: int | None


class History(NamedTuple):
    """What a schedule needs of a patient. None of it depends on today's date."""

    start: date | None
    visits: tuple[Seen, ...]
    stop: Stop | None = None
    confirmations: tuple[Confirmation, ...] = ()

    def when(self, day: int) -> When:
        """A study day, where the start has no date."""
        return self.start + timedelta(day) if self.start else day + (day >= 0)


@dataclass(frozen=True, slots=True)
class Slot:
    """A scan that the protocol wants, with the visit that met it if any did."""

    due: int
    opens: int
    closes: int
    confirms: str = ""
    visit: Seen | None = None
    not_done: bool = False
    # A later visit took place, or the schedule has ended.
    is_passed: bool = False

    @property
    def name(self) -> str:
        return f"Confirmation of {self.confirms}" if self.confirms else name_of_day(self.due)

    @property
    def is_open(self) -> bool:
        return self.visit is None and not self.not_done

    @property
    def days_outside_window(self) -> int:
        """Negative when early."""
        return self.visit.day - min(max(self.visit.day, self.opens), self.closes) if self.visit else 0

    def state(self, today: int | None = None, lacking_images: Collection[str] = ()) -> State:
        if self.visit:
            return State.NOT_SENT if self.visit.name in lacking_images else State.DONE
        if self.not_done:
            return State.NOT_DONE
        if self.is_passed:
            return State.MISSED
        if today is None or today < self.opens:
            return State.EXPECTED
        return State.DUE if today <= self.closes else State.OVERDUE


def history_of(review: Review, criteria: str, *, confirms_response: bool) -> History | None:
    """None where visits cannot be counted from a start that is known to the day."""
    patient, calendar = review.patient, review.calendar
    if not calendar.has_start or "treatment_start" in patient.imputed:
        return None
    follow_ups = (visit for visit in patient.visits.values() if visit.kind == VisitKind.FOLLOW_UP)
    visits = sorted(Seen(calendar.day(visit), visit.name) for visit in follow_ups)
    days = {visit.name: visit.day for visit in visits}
    calls = review.judged(criteria).calls if review.reader is not None else []
    run = find_criteria(criteria).find_progression(calls, review.protocol)
    stops = list(_recorded_stops(review))
    if run and run.closing:
        stops.append(Stop(days[run.closing.visit], "progression"))
    confirmations = []
    response = next((call for call in calls if call.category in (Category.CR, Category.PR)), None)
    if response and confirms_response:
        opens = days[response.visit] + review.protocol.confirm_days
        confirmations.append(Confirmation(response.response, opens, None))
    for call in _unconfirmed_progressions(review, criteria, calls):
        day, least = days[call.visit], review.protocol.confirm_pd_days
        closes = day + max(least, LATEST_IMMUNE_CONFIRMATION_DAYS)
        confirmations.append(Confirmation(call.response, day + least, closes))
    return History(calendar.treatment_start, tuple(visits), min(stops, default=None), tuple(confirmations))


def _recorded_stops(review: Review) -> Iterator[Stop]:
    patient = review.patient
    for name in ("recurrence", "death", "withdrawal"):
        if (day := review.calendar.day_of(patient.dates.get(name))) is not None:
            yield Stop(day, name)
    origin = review.calendar.day_of(patient.dates.get(review.protocol.origin_of())) or 0
    causes = {
        "pfs": "progression or death",
        "ttp": "progression",
        "os": "death",
        "rfs": "recurrence or death",
    }
    for name, duration in patient.durations.items():
        if duration.event:
            yield Stop((0 if name == "ttp" else origin) + round(duration.days) - 1, causes[name])


def _unconfirmed_progressions(
    review: Review, criteria: str, calls: Sequence[VisitCall]
) -> Iterator[VisitCall]:
    """Each call that left progression in doubt, other than one too early to settle the last."""
    find, settles_from = find_criteria(criteria).find_progression, 0
    for index, call in enumerate(calls):
        if call.category == Category.PD and (run := find(calls[: index + 1], review.protocol)):
            if run.closing:
                return
            if call.day >= settles_from:
                settles_from = call.day + review.protocol.confirm_pd_days
                yield call


def plan(
    history: History, timetable: Timetable, not_done: Collection[int] = (), until: int = 0
) -> list[Slot]:
    """Every scan wanted so far and the next, earliest first. `not_done` are due days; `until` adds more."""
    stop = history.stop
    visits = [visit for visit in history.visits if stop is None or visit.day <= stop.day]
    last_seen = visits[-1].day if visits else 0

    def slot(due: int, opens: int, closes: int, confirms: str, visit: Seen | None) -> Slot:
        excused = visit is None and due in not_done
        return Slot(due, opens, closes, confirms, visit, excused, bool(stop) or last_seen > closes)

    slots = []
    for wanted in history.confirmations:
        visit = next((each for each in visits if each.day >= wanted.opens), None)
        slots.append(slot(*_confirmation_days(wanted, timetable), wanted.of, visit))
    # One scan serves both purposes, so it is asked for once.
    covered = {each.due for each in slots if each.visit is None}
    matched, window = _match(visits, timetable), timetable.window_days
    for due in map(timetable.due, count(1)):
        scheduled = slot(due, due - window, due + window, "", matched.get(due))
        if scheduled.visit or due not in covered:
            slots.append(scheduled)
        if scheduled.is_open and due > max(last_seen, stop.day if stop else until):
            break
    wanted_still = (each for each in slots if not each.is_open or stop is None or each.closes < stop.day)
    return sorted(wanted_still, key=lambda each: (each.visit.day if each.visit else each.due, each.confirms))


def unscheduled(history: History, slots: Sequence[Slot]) -> list[Seen]:
    used = {each.visit for each in slots}
    return [visit for visit in history.visits if visit not in used]


def _confirmation_days(wanted: Confirmation, timetable: Timetable) -> tuple[int, int, int]:
    """When it is due, and its window. A scheduled scan that can serve gives the day."""
    due, window = timetable.first_due_from(wanted.opens), timetable.window_days
    if wanted.closes is not None and due > wanted.closes:
        return wanted.opens, wanted.opens, wanted.closes
    return due, max(wanted.opens, due - window), min(due + window, wanted.closes or due + window)


def _match(visits: Sequence[Seen], timetable: Timetable) -> dict[int, Seen]:
    """By due day. A late visit is still that scan, but one far ahead of it leaves the scan to be done."""
    matched: dict[int, Seen] = {}
    for visit in visits:
        due = timetable.nearest_due(visit.day)
        rival = matched.get(due)
        is_nearer = rival is None or abs(visit.day - due) < abs(rival.day - due)
        if is_nearer and visit.day >= due - 2 * timetable.window_days:
            matched[due] = visit
    return matched
