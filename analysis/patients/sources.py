"""What a read has for a set of criteria to judge: lesions, sums alone, or calls alone."""

from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

from analysis.patients.records import VisitKind
from analysis.patients.subjects import Subjects
from analysis.response import Role, Subject, check_subject, criteria_label, find_criteria
from analysis.response.judging import Judged, judge
from analysis.response.progression import calls_through

Basis = Literal["lesions", "sums", "calls", ""]


class Source(NamedTuple):
    basis: Basis
    subject: Subject
    note: str = ""
    """Added to the reason of each call that comes from a sum."""


class Sources:
    def __init__(self, subjects: Subjects) -> None:
        self._subjects, self._read, self._visits = subjects, subjects.read, subjects.patient.visits
        self._chosen: dict[str, Source] = {}
        self._judged: dict[str, Judged] = {}

    @cached_property
    def lesions(self) -> Subject:
        subject = self._subjects.of_lesions()
        check_subject(subject)
        return subject

    def of(self, criteria: str) -> Source:
        if criteria not in self._chosen:
            source = self._choose(criteria)
            if source.basis in ("sums", "calls"):
                check_subject(source.subject)
            self._chosen[criteria] = source
        return self._chosen[criteria]

    def as_of(self, criteria: str, visit: str) -> Source:
        """What a later visit shows the sums to lack takes nothing from this one."""
        source = self.of(criteria)
        return source if source.basis else self._choose(criteria, visit)

    def judged(self, criteria: str) -> Judged:
        if criteria not in self._judged:
            subject = self.of(criteria).subject
            self._judged[criteria] = judge(subject, find_criteria(criteria), self._subjects.protocol)
        return self._judged[criteria]

    def has(self, size_field: str) -> bool:
        """Whether some target has such a size."""
        lesions = self._read.lesions
        return any(
            getattr(finding, size_field) is not None and name in lesions and lesions[name].role == Role.TARGET
            for (name, _), finding in self._read.findings.items()
        )

    def _choose(self, criteria: str, last_visit: str | None = None) -> Source:
        rules, read = find_criteria(criteria), self._read
        if read.searched:
            return Source("lesions", self.lesions)
        own = {visit: call for (visit, name), call in read.calls.items() if name == criteria}
        summed = {self._visits[visit].kind for visit, call in own.items() if call.sum_mm is not None}
        called = any(call.response for call in own.values())
        if self.has(rules.size_field) and (self.lesions.baseline or VisitKind.BASELINE not in summed):
            return Source("lesions", self.lesions)
        if VisitKind.BASELINE in summed or (summed and not called):
            return Source("sums", self._subjects.of_sums(criteria), "Only the sum was recorded.")
        # A sum under other criteria shows that there are targets, which these findings would leave out.
        is_whole = self.has("size_mm") or not any(call.sum_mm for call in read.calls.values())
        if read.findings and is_whole and (self.lesions.baseline or read.in_progress or not called):
            return Source("lesions", self.lesions)
        if called:
            return Source("calls", self._subjects.of_calls(criteria))
        if rules.sums_of and self._sums_tell_all(rules.sums_of, last_visit):
            note = f"This is the {criteria_label(rules.sums_of)} sum, which holds no new lesion."
            return Source("sums", self._subjects.of_sums(rules.sums_of, with_calls=False), note)
        return Source("", replace(self.lesions, lesions=(), baseline=None, follow_ups=()))

    def _sums_tell_all(self, criteria: str, last_visit: str | None) -> bool:
        """False where a recorded call shows that the reader saw something that the sums lack."""
        if self.of(criteria).basis != "sums":
            return False
        calls = self.judged(criteria).calls
        known = calls_through(calls, next((call for call in calls if call.visit == last_visit), None))
        return all(call.complete and call.sum_mm is not None and not call.overruled for call in known)
