"""From one reader's part of a patient's record to what the response rules take."""

from collections import defaultdict
from dataclasses import replace

from analysis.patients.calendar import Calendar
from analysis.patients.labels import Burden
from analysis.patients.records import PatientRecord, ReadRecord, VisitKind, VisitRecord, When
from analysis.response import Finding, Lesion, Protocol, Role, Status, Subject, Visit, find_criteria
from analysis.response.course import read_course
from analysis.response.records import WHOLE_SUM, Recorded


class Subjects:
    """A visit with nothing recorded by the reader is left out: it is not a visit called NE."""

    def __init__(
        self, patient: PatientRecord, read: ReadRecord, calendar: Calendar, protocol: Protocol
    ) -> None:
        self.patient, self.read, self.calendar, self.protocol = patient, read, calendar, protocol
        in_order = sorted(patient.visits.values(), key=calendar.day)
        self._earlier = [visit for visit in in_order if visit.kind == VisitKind.PRE_BASELINE]
        self.on_study = [visit for visit in in_order if visit.kind != VisitKind.PRE_BASELINE]
        self.findings: dict[str, list[Finding]] = defaultdict(list)
        for (lesion, visit), each in read.findings.items():
            self.findings[visit].append(
                Finding(
                    lesion,
                    each.status,
                    each.size_mm,
                    self._day(each.when),
                    each.slice_thickness_mm,
                    viable_mm=each.viable_mm,
                    mean_hu=each.mean_hu,
                )
            )

    def of_lesions(self, *, with_unread_visits: bool = False) -> Subject:
        """In a finished read, a follow-up with a call but no findings took place, with nothing evaluated."""
        finished = self.findings and not self.read.in_progress
        called = {visit for (visit, _), call in self.read.calls.items() if finished and call.response}
        visits = [
            Visit(visit.name, self.calendar.day(visit), tuple(self.findings.get(visit.name, ())))
            for visit in self.on_study
            if with_unread_visits
            or visit.name in self.findings
            or visit.name in self.read.searched
            or (visit.name in called and visit.kind == VisitKind.FOLLOW_UP)
        ]
        return self._subject(tuple(self.read.lesions.values()), visits)

    def of_sums(self, criteria: str, *, with_calls: bool = True) -> Subject:
        """The sum is the only target. Findings of other disease still count."""
        others = {name: each for name, each in self.read.lesions.items() if each.role != Role.TARGET}
        visits = []
        for visit in self.on_study:
            findings = [each for each in self.findings.get(visit.name, ()) if each.lesion in others]
            call = self.read.calls.get((visit.name, criteria))
            if call and call.sum_mm is not None:
                findings.append(Finding(WHOLE_SUM, Status.MEASURED, call.sum_mm))
            made = self._visit(visit, criteria, tuple(findings))
            if findings or (made.recorded and with_calls):
                visits.append(made if with_calls else replace(made, recorded=None))
        return self._subject((Lesion(WHOLE_SUM, Role.TARGET), *others.values()), visits)

    def of_calls(self, criteria: str) -> Subject:
        visits = (self._visit(visit, criteria, ()) for visit in self.on_study)
        return self._subject((), [visit for visit in visits if visit.recorded])

    def of_dates(self) -> Subject:
        """For survival. A visit shows the patient alive, read or not, unless no lesion was evaluated."""
        if not self.calendar.is_dated:
            return self._with_milestones(Subject((), None, (), 0 if self.calendar.treatment_start else None))
        subject = self.of_lesions()
        called = {visit for visit, _ in self.read.calls}
        # Findings have days of their own, which the subject holds.
        visits = (each for each in self.on_study if each.name in called or each.name not in self.findings)
        seen = map(self.calendar.day, visits)
        alive = max((day for day in (*seen, subject.last_alive) if day is not None), default=None)
        return subject if subject.death is not None else replace(subject, last_alive=alive)

    def burden_before_baseline(self, criteria: tuple[str, ...]) -> Burden | None:
        """At the latest earlier scan with every target measured, or a sum under one of the criteria."""
        targets = {name: each for name, each in self.read.lesions.items() if each.role == Role.TARGET}
        for visit in reversed(self._earlier):
            findings = tuple(each for each in self.findings.get(visit.name, ()) if each.lesion in targets)
            scan = Visit(visit.name, self.calendar.day(visit), findings)
            sums = [read_course(Subject(tuple(targets.values()), scan, (), None)).baseline_sum_mm]
            sums += [call.sum_mm for name in criteria if (call := self.read.calls.get((visit.name, name)))]
            if (total := next((each for each in sums if each is not None), None)) is not None:
                return Burden(visit.name, scan.span()[1] if self.calendar.is_dated else None, total)
        return None

    def _visit(self, visit: VisitRecord, criteria: str, findings: tuple[Finding, ...]) -> Visit:
        call = self.read.calls.get((visit.name, criteria))
        day = self._day(call.when) if call else None
        category = find_criteria(criteria).responses.get(call.response) if call else None
        recorded = (
            Recorded(call.response, category)
            if call and category and visit.kind == VisitKind.FOLLOW_UP
            else None
        )
        return Visit(visit.name, self.calendar.day(visit) if day is None else day, findings, recorded)

    def _day(self, when: When | None) -> int | None:
        return self.calendar.day_of(when) if when is not None and self.calendar.is_dated else None

    def _subject(self, lesions: tuple[Lesion, ...], visits: list[Visit]) -> Subject:
        has_baseline = bool(visits) and self.patient.visits[visits[0].name].kind == VisitKind.BASELINE
        subject = Subject(
            lesions,
            visits[0] if has_baseline else None,
            tuple(visits[has_baseline:]),
            0 if self.calendar.has_start else None,
            dated=self.calendar.is_dated,
            overrides=self.read.overrides,
            disease_free=bool(self.read.searched),
        )
        return self._with_milestones(subject) if subject.dated else subject

    def _with_milestones(self, subject: Subject) -> Subject:
        days = {name: self.calendar.day_of(when) for name, when in self.patient.dates.items()}
        subject = replace(
            subject,
            death=days.get("death"),
            new_therapy=days.get("new_therapy"),
            last_alive=days.get("last_alive"),
            randomisation=days.get("randomisation"),
            recurrence=days.get("recurrence"),
        )
        survival, start = self.patient.durations.get("os"), self.protocol.start_of(subject)
        if subject.death is not None or start is None or not (survival and survival.event):
            return subject
        # A duration in whole months can fall a little short of the last thing known to have happened.
        alive = [*days.values(), subject.start, *(visit.span()[1] for visit in subject.visits())]
        death = max(start + round(survival.days) - 1, *(day for day in alive if day is not None))
        return replace(subject, death=death)
