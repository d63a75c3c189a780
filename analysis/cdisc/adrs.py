"""ADRS: each visit's derived call, and what follows from the calls."""

from collections.abc import Iterator

from analysis.cdisc.datasets import Row
from analysis.cdisc.sdtm import Sources
from analysis.cdisc.study import NO_SOURCE, Study, Timeline, flag, parameter
from analysis.patients.review import Review
from analysis.response import Category, VisitCall
from analysis.response.best import RESPONSES
from analysis.response.progression import calls_until

CallRows = dict[str, dict[str, int]]
"""The ASEQ of one read's visit calls, by criteria and visit."""

_GROUP = "Tumor Response"
_VALUES = {category: float(number) for number, category in enumerate(Category, start=1)}
_NO_VISIT: Row = (None,) * 5
_IMMUNE_PROGRESSION = {"iUPD": ("UPD", "Unconfirmed Progression"), "iCPD": ("CPD", "Confirmed Progression")}


class ResponseRows:
    """The rows of one patient, read after read."""

    def __init__(self, study: Study, timeline: Timeline) -> None:
        self._study, self._timeline = study, timeline
        self.rows: list[Row] = []

    def add(self, review: Review, sources: Sources, sums: dict[tuple[str, str], int]) -> CallRows:
        cited: CallRows = {}
        for criteria in self._study.criteria_of(review):
            cited[criteria] = self._add_calls(review, criteria, sources, sums)
            days = {call.visit: call.day for call in review.assessment(criteria).visits}
            for code, title, visit, value, text in _summaries(review, criteria):
                timing, source = (
                    (_NO_VISIT, NO_SOURCE)
                    if visit is None
                    else (
                        self._timeline.analysed(visit, days[visit]),
                        ("ADRS", "AVALC", cited[criteria][visit]),
                    )
                )
                named = parameter(review, _GROUP, code, title, criteria)
                self._append(review, (*named, *timing, value, text, "Y", None, *source))
        self._add_death(review)
        return cited

    def _add_calls(
        self, review: Review, criteria: str, sources: Sources, sums: dict[tuple[str, str], int]
    ) -> dict[str, int]:
        named = parameter(review, _GROUP, "OVR", "Overall Response", criteria)
        usable = {call.visit for call in _after_start(review, criteria, until_new_therapy=True)}
        until_progression = {call.visit for call in review.window(criteria).calls}
        cited = {}
        for call in review.assessment(criteria).visits:
            key = call.visit, criteria
            source: Row = ("ADTR", "AVAL", sums[key]) if key in sums else NO_SOURCE
            is_as_recorded = (
                call.overruled
                or call.computed
                or (review.basis(criteria) != "lesions" and call.sum_mm is None)
            )
            if is_as_recorded and key in sources.calls:
                source = "RS", "RSSTRESC", sources.calls[key]
            timing = self._timeline.analysed(call.visit, call.day)
            flags = flag(call.visit in usable), flag(call.visit in until_progression)
            self._append(review, (*named, *timing, _VALUES[call.category], call.response, *flags, *source))
            cited[call.visit] = len(self.rows)
        return cited

    def _add_death(self, review: Review) -> None:
        patient = review.patient
        survival, when = patient.durations.get("os"), patient.dates.get("death")
        timing, source = _NO_VISIT, NO_SOURCE
        if when:
            day = review.calendar.day_of(when)
            imputed = "death" in patient.imputed
            study_day = None if day is None else self._timeline.dated(day, imputed=imputed)[2]
            timing = None, None, when, "D" if imputed else None, study_day
            source = "ADSL", "DTHDT", None
        answer = _yes_or_no(bool(when or (survival and survival.event)))
        named = parameter(review, "Reference Event", "DEATH", "Death")
        self._append(review, (*named, *timing, *answer, "Y", None, *source))

    def _append(self, review: Review, values: Row) -> None:
        self.rows.append((self._study.identifier, review.patient.code, len(self.rows) + 1, *values))


def _after_start(review: Review, criteria: str, *, until_new_therapy: bool) -> list[VisitCall]:
    calls, subject = review.judged(criteria).calls, review.subject
    if not subject.dated:
        return calls
    start, end = review.protocol.start_of(subject), subject.new_therapy if until_new_therapy else None
    return [call for call in calls_until(calls, end) if start is None or call.day > start]


def _summaries(review: Review, criteria: str) -> Iterator[tuple[str, str, str | None, float, str]]:
    """The code, the title, the visit that shows it, AVAL and AVALC."""
    assessment, judged, window = review.assessment(criteria), review.judged(criteria), review.window(criteria)
    for code, title, best, first in (
        ("", "", assessment.best_response, window.first_response()),
        ("C", "Confirmed ", assessment.confirmed_best_response, window.first_confirmed_response()),
    ):
        yield f"{code}BOR", f"Best {title}Overall Response", best.visit, _VALUES[best.category], best.response
        visit = first.visit if first and best.category in RESPONSES else None
        yield f"{code}RSP", f"{title}Response", visit, *_yes_or_no(visit is not None)
    usable = _after_start(review, criteria, until_new_therapy=review.protocol.censor_new_therapy)
    run = judged.criteria.find_progression(usable, judged.protocol)
    yield "PD", "Disease Progression", run.opening.visit if run else None, *_yes_or_no(bool(run))
    for response, (code, title) in _IMMUNE_PROGRESSION.items():
        if response in judged.criteria.responses:
            visit = next((call.visit for call in usable if call.response == response), None)
            yield code, title, visit, *_yes_or_no(visit is not None)
    if evaluable := [call for call in assessment.visits if call.category != Category.NE]:
        last = evaluable[-1]
        yield "LSTA", "Last Disease Assessment", last.visit, _VALUES[last.category], last.response


def _yes_or_no(value: bool) -> tuple[float, str]:
    return float(value), "Y" if value else "N"
