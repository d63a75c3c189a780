"""ADTTE. CNSR is 0 for an event and 1 for a censored time."""

from collections.abc import Iterator

from analysis.cdisc.adrs import CallRows
from analysis.cdisc.datasets import Row
from analysis.cdisc.study import NO_SOURCE, Study, Timeline, parameter
from analysis.patients.review import Review
from analysis.response import Endpoint
from analysis.tables.sdtm.subjects import ADSL_DATES, RECORDED_DURATIONS

_BY_CRITERIA = {
    "pfs": ("PFS", "Progression-Free Survival"),
    "ttp": ("TTP", "Time to Progression"),
    "dor": ("RSD", "Duration of Response"),
    "confirmed_dor": ("CRSD", "Duration of Confirmed Response"),
}
_BY_DATES = {"os": ("OS", "Overall Survival"), "rfs": ("RFS", "Recurrence-Free Survival")}
_MILESTONES = {
    "death": "Death",
    "recurrence": "Recurrence",
    "last_alive": "Last Known Alive",
    "treatment_start": "Treatment Start",
    "randomisation": "Randomization",
}
_LAST_ASSESSMENT = "Last Tumor Assessment"


def endpoint_rows(study: Study, review: Review, timeline: Timeline, calls: CallRows, rows: list[Row]) -> None:
    """Append one read's rows."""
    for name, criteria in _wanted(review, calls):
        if endpoint := review.endpoint(name, criteria):
            code, title = (_BY_CRITERIA if criteria else _BY_DATES)[name]
            named = parameter(review, "Time to Event", code, f"{title} (days)", criteria)
            values = _Ending(review, timeline, calls, name, criteria, endpoint).values()
            rows.append((study.identifier, review.patient.code, len(rows) + 1, *named, *values))


def _wanted(review: Review, calls: CallRows) -> Iterator[tuple[str, str | None]]:
    """An unread patient keeps a PFS, as the analysis of everyone enrolled needs."""
    for criteria in dict.fromkeys((*calls, review.pfs_criteria)):
        yield from ((name, criteria) for name in _BY_CRITERIA)
    yield "os", None
    yield "rfs", None


class _Ending:
    def __init__(
        self,
        review: Review,
        timeline: Timeline,
        calls: CallRows,
        name: str,
        criteria: str | None,
        endpoint: Endpoint,
    ) -> None:
        self._review, self._timeline, self._name, self._endpoint = review, timeline, name, endpoint
        self._criteria = criteria or review.pfs_criteria
        self._cited = calls.get(self._criteria, {})
        self._origin = review.protocol.origin_of(name if endpoint.recorded else "pfs")

    def values(self) -> Row:
        """STARTDT to SRCSEQ."""
        endpoint = self._endpoint
        result = float(endpoint.days), int(not endpoint.event)
        if endpoint.recorded:
            source: Row = "ADSL", RECORDED_DURATIONS[self._name][0], None
            what = "Recorded Event" if endpoint.event else "Recorded Censoring"
            return *self._origin_date(), None, None, None, *result, what, None, *source
        start, end = self._origin_date(), self._end_day()
        if self._name not in RECORDED_DURATIONS:
            began = end - int(endpoint.days) + 1
            start = self._timeline.dated(began, imputed=self._is_imputed_visit(began))[:2]
        where, imputed, source = self._source(end)
        described = (where, None) if endpoint.event else (self._censoring(), where)
        return *start, *self._timeline.dated(end, imputed=imputed), *result, *described, *source

    def _origin_date(self) -> Row:
        patient = self._review.patient
        return patient.dates.get(self._origin), "D" if self._origin in patient.imputed else None

    def _end_day(self) -> int:
        """A response lasts until the derived PFS ends."""
        whole = self._endpoint
        if self._name not in RECORDED_DURATIONS:
            whole = self._review.assessment(self._criteria).pfs or whole
        return (self._day_of(self._origin) or 0) + int(whole.days) - 1

    def _source(self, end: int) -> tuple[str, bool, Row]:
        """What happened on the last day, whether its date is imputed, and the record of it."""
        endpoint, patient = self._endpoint, self._review.patient
        if endpoint.visit is None:
            for key in self._possible_milestones():
                if self._day_of(key) == end:
                    return _MILESTONES[key], key in patient.imputed, ("ADSL", ADSL_DATES[key], None)
            if endpoint.event:
                return _MILESTONES["death"], False, ("ADSL", RECORDED_DURATIONS["os"][0], None)
            if end == (self._day_of(self._origin) or 0):
                return _MILESTONES[self._origin], False, NO_SOURCE
        visits = self._review.assessment(self._criteria).visits if self._cited else ()
        visit = next((c.visit for c in visits if c.day == end and endpoint.visit in (None, c.visit)), None)
        source = NO_SOURCE if visit is None else ("ADRS", "ADT", self._cited[visit])
        what = "Disease Progression" if endpoint.event else _LAST_ASSESSMENT
        return what, self._is_imputed_visit(end), source

    def _possible_milestones(self) -> tuple[str, ...]:
        if self._endpoint.event:
            return ("recurrence", "death") if self._name == "rfs" else ("death",)
        return ("last_alive", self._origin) if self._name in _BY_DATES else (self._origin,)

    def _censoring(self) -> str:
        if self._endpoint.censored_by:
            return self._endpoint.censored_by.title()
        return "Alive" if self._name == "os" else "No Event"

    def _day_of(self, milestone: str) -> int | None:
        return self._review.calendar.day_of(self._review.patient.dates.get(milestone))

    def _is_imputed_visit(self, day: int) -> bool:
        visits = self._review.patient.visits.values()
        return any(visit.imputed and self._review.calendar.day(visit) == day for visit in visits)
