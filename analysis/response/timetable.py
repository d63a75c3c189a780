"""The days on which a protocol wants scans. They count from the start of treatment, which is day 0."""

from dataclasses import dataclass

from analysis.errors import InputError
from analysis.response.protocol import Protocol

SHORTEST_INTERVAL_DAYS, LONGEST_INTERVAL_DAYS = 7, 730
MAX_CHANGES = 3


@dataclass(frozen=True)
class Timetable:
    """Scans are numbered from 1, and a late one never moves the next."""

    interval_days: int
    changes: tuple[tuple[int, int], ...] = ()
    """Each is the day of a scheduled scan, and the interval after it."""
    window_days: int = 7
    """Either side of each scan's day."""

    def __post_init__(self) -> None:
        if len(self.changes) > MAX_CHANGES:
            raise InputError(f"The interval between scans can change at most {MAX_CHANGES} times.")
        start, interval = 0, self.interval_days
        for day, following in self.changes:
            if not SHORTEST_INTERVAL_DAYS <= following <= LONGEST_INTERVAL_DAYS:
                raise InputError(
                    f"Scans must be {SHORTEST_INTERVAL_DAYS} to {LONGEST_INTERVAL_DAYS} days apart."
                )
            if day <= start or (day - start) % interval:
                near = start + max((day - start) // interval, 1) * interval
                raise InputError(
                    f"The interval can change only at a scheduled scan, and none is due {day} days into "
                    f"treatment. Choose another, such as {near} or {near + interval}."
                )
            start, interval = day, following

    def due(self, number: int) -> int:
        start, interval = 0, self.interval_days
        for day, following in self.changes:
            scans = (day - start) // interval
            if number <= scans:
                break
            number, start, interval = number - scans, day, following
        return start + number * interval

    def nearest(self, day: int) -> int:
        """The number of the scan nearest to `day`: the earlier of two, and 0 for the start."""
        passed, start, interval = 0, 0, self.interval_days
        for until, following in self.changes:
            if day <= until:
                break
            passed, start, interval = passed + (until - start) // interval, until, following
        return max(passed + (day - start + (interval - 1) // 2) // interval, 0)

    def nearest_due(self, day: int) -> int:
        return self.due(max(self.nearest(day), 1))

    def first_due_from(self, day: int) -> int:
        number = max(self.nearest(day), 1)
        return self.due(number + (self.due(number) < day))

    def longest_gap(self, day: int) -> int:
        """The most days from a scan on `day` to the next but one, with the first early and the last late."""
        number = self.nearest(day)
        return self.due(number + 2) - self.due(number) + 2 * self.window_days

    def __str__(self) -> str:
        later = "".join(
            f" until {name_of_day(day).lower()}, then every {_span(interval)}"
            for day, interval in self.changes
        )
        return f"Every {_span(self.interval_days)}{later}, ±{self.window_days} days"


@dataclass(frozen=True, kw_only=True)
class WideningProtocol(Protocol):
    """Its gap for missed visits grows with the interval between scans."""

    timetable: Timetable

    def gap_limit(self, day: int) -> int | None:
        return self.max_gap_days and self.timetable.longest_gap(day)


def name_of_day(day: int) -> str:
    return f"Study day {day + 1}" if day % 7 else f"Week {day // 7}"


def _span(days: int) -> str:
    return f"{days} days" if days % 7 or days == 7 else f"{days // 7} weeks"
