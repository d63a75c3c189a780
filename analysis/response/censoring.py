"""Where progression-free time ends, and which rule, if any, censored it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from analysis.response.definition import Criteria
from analysis.response.progression import Progression, calls_until
from analysis.response.protocol import Protocol
from analysis.response.results import Category, CensoredBy, Endpoint, VisitCall
from analysis.response.wording import days


class End(NamedTuple):
    day: int
    event: bool
    visit: str | None
    why: str
    censored_by: str = ""

    def since(self, day: int) -> Endpoint:
        # Visits whose scans overlap can date a progression before the response that it ends.
        return Endpoint(max(self.day - day, 0) + 1, self.event, self.visit, self.why, self.censored_by)


class _Event(NamedTuple):
    day: int
    visit: str | None
    what: str
    earlier: Sequence[VisitCall]


@dataclass(frozen=True, kw_only=True)
class FollowUp:
    """A patient's calls from the start day on."""

    calls: Sequence[VisitCall]
    start: int
    treatment_start: int | None
    new_therapy: int | None
    has_baseline: bool
    criteria: Criteria
    protocol: Protocol

    def end(self, death: int | None) -> End:
        """The first rule that matches. Time to progression passes no death."""
        if not self.has_baseline:
            why = "Censored at the start, because no lesion was evaluated at baseline."
            return End(self.start, False, None, why, "" if death is None else CensoredBy.NO_BASELINE)
        therapy = self.new_therapy if self.protocol.censor_new_therapy else None
        calls = calls_until(self.calls, therapy)
        run = self.criteria.find_progression(calls, self.protocol)
        event = self._event(calls, run, death)
        if therapy is not None and (event is None or therapy < event.day):
            lost = event or self._event(
                self.calls, self.criteria.find_progression(self.calls, self.protocol), None
            )
            why = f"a new therapy began {days(therapy - self.start)} after the start"
            why += f", before {lost.what}" if lost else ""
            return self._censor(
                calls, why, CensoredBy.NEW_THERAPY if lost else CensoredBy.UNCONFIRMED if run else ""
            )
        if event:
            return self._unless_after_gap(event)
        if run:
            return self._censor(
                calls, f"progression at {run.opening.visit} is unconfirmed", CensoredBy.UNCONFIRMED
            )
        return self._censor(calls, "no progression has been seen", "")

    def _event(self, calls: Sequence[VisitCall], run: Progression | None, death: int | None) -> _Event | None:
        # No scan follows death, so a progression is never the later of the two.
        if run and (run.closing or self.protocol.open_run == "event"):
            return _Event(
                run.opening.day, run.opening.visit, _describe(run), calls[: calls.index(run.opening)]
            )
        return None if death is None else _Event(death, None, "death", calls)

    def _unless_after_gap(self, event: _Event) -> End:
        earlier = calls_until(event.earlier, event.day)
        last = _last_adequate(earlier)
        seen = last.day if last else self.start
        into_treatment = seen - (self.start if self.treatment_start is None else self.treatment_start)
        gap, limit = event.day - seen, self.protocol.gap_limit(into_treatment)
        if limit is not None and gap > limit:
            why = f"{event.what} came {days(gap)} later, past the limit of {days(limit)} for missed visits"
            return self._censor(earlier, why, CensoredBy.MISSED_VISITS)
        return End(
            event.day,
            True,
            event.visit,
            f"The event is {event.what}, {days(event.day - self.start)} after the start.",
        )

    def _censor(self, calls: Sequence[VisitCall], reason: str, rule: str) -> End:
        last = _last_adequate(calls)
        if last is None:
            return End(
                self.start,
                False,
                None,
                f"Censored at the start, with no evaluable visit to use: {reason}.",
                rule,
            )
        where = (
            f"{last.visit}, the last evaluable visit to use, {days(last.day - self.start)} after the start"
        )
        return End(last.day, False, last.visit, f"Censored at {where}: {reason}.", rule)


def _last_adequate(calls: Sequence[VisitCall]) -> VisitCall | None:
    adequate = (call for call in reversed(calls) if call.category != Category.NE)
    return max(adequate, key=lambda call: call.day, default=None)


def _describe(run: Progression) -> str:
    what = f"progression at {run.opening.visit}"
    if run.opening.overruled:
        what = f"the {what} that the reader recorded, which the sum alone does not show"
    if run.closing is None:
        return f"{what} (neither confirmed nor cancelled)"
    if run.closing is run.opening:
        return what
    return f"{what} (confirmed {days(run.closing.day - run.opening.day)} later at {run.closing.visit})"
