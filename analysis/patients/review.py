"""Everything that follows from one reader's part of a patient's record."""

from dataclasses import replace
from functools import cached_property

from analysis import response
from analysis.errors import InputError
from analysis.patients.calendar import Calendar
from analysis.patients.caveats import Caveats
from analysis.patients.labels import (
    Burden,
    Label,
    breast_labels,
    chemoembolization_label,
    immunotherapy_labels,
)
from analysis.patients.records import PatientRecord, ReadRecord
from analysis.patients.sources import Basis, Sources
from analysis.patients.subjects import Subjects
from analysis.patients.unfinished import settled, unread_lesions
from analysis.response import Assessment, Endpoint, Fragility, Protocol, Subject, Visit, VisitCall
from analysis.response.assessment import Standing, conclude, counted_window, standing_as_of
from analysis.response.best import Window
from analysis.response.fragility import fragile_calls
from analysis.response.judging import Judged, judge
from analysis.response.progression import calls_until

_FROM_CALLS = {
    "pfs": "pfs",
    "ttp": "time_to_progression",
    "dor": "duration_of_response",
    "confirmed_dor": "confirmed_duration_of_response",
}
_FROM_DATES = {
    "os": (response.overall_survival, ("death", "last_alive")),
    "rfs": (response.recurrence_free_survival, ("death", "last_alive", "recurrence")),
}
ENDPOINTS = (*_FROM_CALLS, *_FROM_DATES)


class Review:
    """Each result is worked out when first asked for, and kept, so the record must not change afterwards.

    Its dates must have passed `check_chronology`. Contradictory findings raise InputError.
    """

    def __init__(
        self, patient: PatientRecord, reader: str | None, protocol: Protocol, pfs_criteria: str = "RECIST1.1"
    ) -> None:
        self.patient, self.reader, self.protocol, self.pfs_criteria = patient, reader, protocol, pfs_criteria
        self.read = (None if reader is None else patient.reads.get(reader)) or ReadRecord()
        self._assessments: dict[str, Assessment] = {}
        self._fragility: dict[str, dict[str, Fragility]] = {}
        self._standings: dict[tuple[int, str], Standing] = {}
        self._survivals: dict[str, Endpoint | None] = {}

    @cached_property
    def calendar(self) -> Calendar:
        return Calendar.of(self.patient)

    @property
    def subject(self) -> Subject:
        return self._sources.lesions

    def basis(self, criteria: str) -> Basis:
        return self._sources.of(criteria).basis

    def judged(self, criteria: str) -> Judged:
        """The calls beside the lesions that they were made from."""
        return self._sources.judged(criteria)

    def assessment(self, criteria: str) -> Assessment:
        """Derived only: recorded durations are in `endpoint`."""
        if criteria not in self._assessments:
            self._assessments[criteria] = self._assess(criteria)
        return self._assessments[criteria]

    def window(self, criteria: str) -> Window:
        return counted_window(self._sources.of(criteria).subject, self.judged(criteria))

    def call_as_of(self, visit: str, criteria: str) -> VisitCall:
        """The call as it was known at that visit, so with nothing back-dated to it."""
        source = self._sources.as_of(criteria, visit)
        call = response.assess_as_of(source.subject, visit, criteria, self.protocol)
        return self._caveats.on_call(call, source.note)

    def standing_as_of(self, day: int, endpoint: str) -> Standing | None:
        """For "pfs", or "ttp" after treatment. None unless the endpoint is derived from the calls."""
        if endpoint not in ("pfs", "ttp") or endpoint in self.patient.durations:
            return None
        if (day, endpoint) not in self._standings:
            review, criteria = (self._liver, "mRECIST") if endpoint == "ttp" else (self, self.pfs_criteria)
            subject = review._sources.of(criteria).subject
            seen = {name: own for name, own in self._visit_days.items() if own <= day}
            self._standings[day, endpoint] = standing_as_of(subject, seen, criteria, review.protocol)
        return self._standings[day, endpoint]

    def endpoint(self, name: str, criteria: str | None = None) -> Endpoint | None:
        """One of `ENDPOINTS`. A recorded duration stands in, but not for criteria other than the trial's."""
        if name not in ENDPOINTS:
            raise InputError(f"There is no endpoint named {name!r}. Choose from {', '.join(ENDPOINTS)}.")
        criteria = criteria or self.pfs_criteria
        duration = self.patient.durations.get(name)
        if duration and (name in _FROM_DATES or criteria == self.pfs_criteria):
            days = int(duration.days) if duration.days % 1 == 0 else duration.days
            why = "As recorded by the trial, not derived from the scans."
            return Endpoint(days, duration.event, None, why, recorded=True)
        if name in _FROM_DATES:
            if name not in self._survivals:
                derive, milestones = _FROM_DATES[name]
                derived = derive(self._subjects.of_dates(), self.protocol)
                self._survivals[name] = self._caveats.on_endpoint(derived, *milestones)
            return self._survivals[name]
        endpoint: Endpoint | None = getattr(self.assessment(criteria), _FROM_CALLS[name])
        return endpoint

    @property
    def progression_free(self) -> bool | None:
        """At the landmark. None when the patient was censored earlier."""
        return response.progression_free_at(self.endpoint("pfs"), self.protocol.landmark_days)

    def unread_lesions(self, visit: str) -> list[str]:
        return self._unread.get(visit, [])

    @cached_property
    def warnings(self) -> list[str]:
        """Departures from the rules for choosing targets. Sums and calls alone cannot show any."""
        if self.subject.baseline is None or all(self.basis(name) != "lesions" for name in response.CRITERIA):
            return []
        in_use = {self.pfs_criteria, *(criteria for _, criteria in self.read.calls)}
        rules = map(response.find_criteria, response.CRITERIA)
        own = (each for each in rules if each.name in in_use or self._sources.has(each.size_field))
        warnings = response.baseline_warnings(self.subject, self.protocol)
        return warnings + [warning for each in own for warning in each.warnings(self.subject)]

    def fragility(self, criteria: str) -> dict[str, Fragility]:
        """By visit, for those whose call 1 mm on one lesion would change."""
        if criteria not in self._fragility:
            subject = self._sources.of(criteria).subject
            judged = self.judged(criteria)
            if subject.overrides:
                # No millimetre moves an override, so it is the computed calls that are tried.
                subject = replace(subject, overrides=())
                judged = judge(subject, judged.criteria, self.protocol)
            self._fragility[criteria] = fragile_calls(subject, judged)
        return self._fragility[criteria]

    @cached_property
    def labels(self) -> list[Label]:
        """Every label, whatever the disease: which of them apply is for the caller to know."""
        course, baseline = self.judged("irRECIST").course, None
        if course.baseline and course.baseline_sum_mm:
            day = course.baseline.day if course.dated else None
            baseline = Burden(course.baseline.name, day, course.baseline_sum_mm)
        earlier = self._subjects.burden_before_baseline(("irRECIST", "RECIST1.1"))
        calls = self._on_treatment("irRECIST")
        return [
            *immunotherapy_labels(earlier, baseline, calls, self.protocol.hyper_rule),
            chemoembolization_label(self.time_to_progression_after_treatment),
            *breast_labels(self.patient, self.assessment("RECIST1.1"), self._on_treatment("RECIST1.1")),
        ]

    @cached_property
    def time_to_progression_after_treatment(self) -> Endpoint | None:
        """Chemoembolization's: by mRECIST, always from treatment, and stopping at a change of treatment."""
        return self._liver.endpoint("ttp", "mRECIST")

    @property
    def _liver(self) -> "Review":
        protocol = replace(self.protocol, origin="treatment-start", censor_new_therapy=True)
        same = protocol == self.protocol and "ttp" not in self.patient.durations
        return self if same else Review(self.patient, self.reader, protocol, "mRECIST")

    @cached_property
    def _visit_days(self) -> dict[str, int]:
        """A call's own day is that of its scans, which can fall either side of its visit's."""
        return {name: self.calendar.day(visit) for name, visit in self.patient.visits.items()}

    @cached_property
    def _subjects(self) -> Subjects:
        return Subjects(self.patient, self.read, self.calendar, self.protocol)

    @cached_property
    def _sources(self) -> Sources:
        return Sources(self._subjects)

    @cached_property
    def _caveats(self) -> Caveats:
        return Caveats(self._subjects)

    @cached_property
    def _unread(self) -> dict[str, list[str]]:
        if not self.read.in_progress:
            return {}
        return unread_lesions(self._subjects.of_lesions(with_unread_visits=True))

    @cached_property
    def _waiting(self) -> Visit | None:
        """The first visit that is still to be read."""
        unsigned = (each for each in self._subjects.on_study if each.name not in self.read.signed)
        searched = self.read.searched
        unread = (
            each
            for each in unsigned
            if self.unread_lesions(each.name) or (searched and each.name not in searched)
        )
        visit = next(unread, None)
        return Visit(visit.name, self.calendar.day(visit), ()) if visit else None

    def _on_treatment(self, criteria: str) -> list[VisitCall]:
        """The calls up to any new therapy, and short of any visit still to be read."""
        calls = calls_until(self.judged(criteria).calls, self._sources.of(criteria).subject.new_therapy)
        waiting = self._waiting
        return [call for call in calls if not waiting or self._visit_days[call.visit] < waiting.day]

    def _assess(self, criteria: str) -> Assessment:
        source = self._sources.of(criteria)
        found = conclude(source.subject, self.judged(criteria))
        if not source.basis and self.read.calls:
            why = f"The reader recorded nothing that {response.criteria_label(criteria)} can judge."
            best = replace(found.best_response, why=why)
            return Assessment(criteria, None, (), best, best, None)
        if self._waiting and source.basis in ("lesions", ""):
            lacking = self.unread_lesions(self._waiting.name)
            found = settled(found, source.subject, self.protocol, self._waiting, lacking)
        return self._caveats.on_assessment(found, source.note)
