"""What the reader of a reason should know about the dates behind it."""

from dataclasses import replace

from analysis.patients.records import MILESTONES, VisitKind
from analysis.patients.subjects import Subjects
from analysis.response import Assessment, Endpoint, VisitCall
from analysis.response.wording import listed, sentences


class Caveats:
    def __init__(self, subjects: Subjects) -> None:
        self._patient, self._dated = subjects.patient, subjects.calendar.is_dated
        self._origin = subjects.protocol.origin_of()
        self._imputed = [
            visit.name for visit in subjects.on_study if visit.imputed and visit.kind == VisitKind.FOLLOW_UP
        ]
        survival = self._patient.durations.get("os")
        self._dies_by_duration = bool(survival and survival.event) and "death" not in self._patient.dates

    def on_assessment(self, found: Assessment, sum_note: str) -> Assessment:
        if sum_note or self._imputed:
            found = replace(found, visits=tuple(self.on_call(call, sum_note) for call in found.visits))
        if self._dated and not (self._patient.imputed or self._imputed or self._dies_by_duration):
            return found
        note = self._imputation("new_therapy") if self._dated else self._no_dates()
        best, confirmed, both = found.best_response, found.confirmed_best_response, ("new_therapy", "death")
        return replace(
            found,
            best_response=replace(best, why=sentences(best.why, note)),
            confirmed_best_response=replace(confirmed, why=sentences(confirmed.why, note)),
            pfs=self.on_endpoint(found.pfs, *both),
            time_to_progression=self.on_endpoint(found.time_to_progression, "new_therapy"),
            duration_of_response=self.on_endpoint(found.duration_of_response, *both),
            confirmed_duration_of_response=self.on_endpoint(found.confirmed_duration_of_response, *both),
        )

    def on_call(self, call: VisitCall, sum_note: str) -> VisitCall:
        note = sum_note if call.sum_mm is not None and not call.overruled else ""
        imputed = "The day of the month is imputed." if call.visit in self._imputed else ""
        return replace(call, why=sentences(call.why, note, imputed))

    def on_endpoint(self, endpoint: Endpoint | None, *milestones: str) -> Endpoint | None:
        """`milestones` are the dates that it rests on, besides the start and the visits."""
        if endpoint is None:
            return None
        death = ""
        if "death" in milestones and self._dies_by_duration and "death" in endpoint.why:
            death = "Death is placed by the recorded overall survival."
        return replace(endpoint, why=sentences(endpoint.why, death, self._imputation(*milestones)))

    def _imputation(self, *milestones: str) -> str:
        names = [
            MILESTONES[name].lower() for name in (self._origin, *milestones) if name in self._patient.imputed
        ]
        names += self._imputed
        return f"The day of the month is imputed for {listed(names)}." if names else ""

    def _no_dates(self) -> str:
        therapy = "Any of them may be after the new therapy." if "new_therapy" in self._patient.dates else ""
        return sentences("The visits have no dates, so no time to progression can be derived.", therapy)
