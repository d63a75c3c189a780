"""Whose study an inbox entry is, and of which visit. Derived on demand, as confirmations add evidence."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from django.db.models import Prefetch

from analysis.errors import InputError
from analysis.patients.calendar import Calendar
from analysis.patients.records import When
from trialweb.accounts.models import User
from trialweb.scans.codes import Clue
from trialweb.scans.inbox import confirm, doubt_about, placed_near
from trialweb.scans.models import Entry, Study
from trialweb.trials.models import CURRENT, Course, Patient, Timepoint

NEAR_DAYS = 7


@dataclass(frozen=True)
class Proposal:
    patient: Patient | None = None
    timepoint: Timepoint | None = None
    evidence: list[str] = field(default_factory=list)
    is_sure: bool = False
    # Where a new visit would lie, if none of the patient's fits.
    when: When | None = None
    doubt: str = ""


class _Records:
    """What bears on some waiting entries of one trial, in a fixed number of queries."""

    def __init__(self, user: User, entries: Sequence[Entry], chosen: Patient | None) -> None:
        self.with_id: dict[str, set[int]] = defaultdict(set)
        for each in placed_near(entries, ()):
            if each.is_stored:
                self.with_id[each.source_patient].add(each.patient)
        named = {Clue(*clue).patient for entry in entries for clue in entry.clues}
        named = named.union(*self.with_id.values(), [chosen.pk] if chosen else [])
        self.placed = placed_near(entries, named)
        courses = Prefetch("courses", Course.objects.filter(CURRENT))
        patients = Patient.objects.visible_to(user).select_related("trial", "site")
        self.visible = patients.prefetch_related("timepoints", courses).in_bulk(named)
        self.studies: dict[int, list[Study]] = defaultdict(list)
        studies = Study.objects.filter(CURRENT, timepoint__patient__in=self.visible).order_by("pk")
        for study in studies.select_related("timepoint").defer("report", "versions"):
            self.studies[study.timepoint.patient_id].append(study)


def propose(user: User, entry: Entry, patient: Patient | None = None) -> Proposal:
    """With `patient`, the user has chosen whose study it is."""
    return propose_each(user, [entry], patient)[0]


def propose_each(user: User, entries: Sequence[Entry], patient: Patient | None = None) -> list[Proposal]:
    """For entries of one trial, each as if it were the only one."""
    waiting = [entry for entry in entries if entry.state == "waiting"]
    records = _Records(user, waiting, patient) if waiting else None
    return [
        _propose(entry, records, patient)
        if records and entry.state == "waiting"
        else Proposal(entry.timepoint.patient if entry.timepoint else None, entry.timepoint)
        for entry in entries
    ]


def _propose(entry: Entry, records: _Records, patient: Patient | None) -> Proposal:
    whose = _propose_patient(entry, records)
    if patient and patient != whose.patient:
        whose = Proposal(patient)
    if whose.patient is None:
        return whose
    visit = _propose_visit(entry, records.visible[whose.patient.pk], records.studies[whose.patient.pk])
    doubt, evidence = doubt_about(entry, whose.patient, records.placed), whose.evidence + visit.evidence
    is_taken = visit.timepoint and any(
        each.timepoint == visit.timepoint.pk and each.uid != entry.uid for each in records.placed
    )
    if is_taken:
        evidence.append(f"{visit.timepoint} already has another study.")
    is_sure = whose.is_sure and visit.is_sure and not (doubt or is_taken)
    return replace(visit, patient=whose.patient, evidence=evidence, is_sure=is_sure, doubt=doubt)


def confirm_if_sure(user: User, entry: Entry, proposal: Proposal) -> bool:
    """One that is refused after all is left waiting, and confirming it alone gives the reason."""
    if not (proposal.is_sure and proposal.timepoint):
        return False
    try:
        confirm(user, entry, proposal.timepoint)
    except InputError:
        return False
    return True


def _propose_patient(entry: Entry, records: _Records) -> Proposal:
    found = [(clue, f"The code {{}} is in {clue.place}.") for clue in (Clue(*each) for each in entry.clues)]
    for pk in records.with_id[entry.source_patient]:
        found.append((Clue(pk, "", True), "An earlier study of {} has the same patient ID."))
    strong = [each for each in found if each[0].is_strong]
    found = strong or found
    named = {clue.patient for clue, _ in found}
    visible = {pk: records.visible[pk] for pk in named if pk in records.visible}
    evidence = [text.format(visible[clue.patient]) for clue, text in found if clue.patient in visible]
    if not visible:
        return Proposal(evidence=["No patient code or known patient ID was found."])
    if len(named) > 1:
        return Proposal(evidence=["The evidence points to more than one patient.", *evidence[:4]])
    if not strong:
        evidence.append("That could be a coincidence.")
    return Proposal(visible[named.pop()], evidence=evidence, is_sure=bool(strong))


def _propose_visit(entry: Entry, patient: Patient, studies: list[Study]) -> Proposal:
    timepoints, (course,) = list(patient.timepoints.all()), patient.courses.all()
    calendar = Calendar.of(course.to_record(timepoints))
    if part := next((study for study in studies if study.uid == entry.uid), None):
        evidence = [f"Other series of this study are at {part.timepoint}."]
        return Proposal(timepoint=part.timepoint, evidence=evidence, is_sure=True)
    if entry.date_in_files is None or not calendar.is_dated:
        free = [each for each in timepoints if each not in {study.timepoint for study in studies}]
        if len(free) == 1:
            return Proposal(timepoint=free[0], evidence=[f"{free[0]} is the only visit without a study."])
        return Proposal(evidence=["There is no date to find the visit by."])
    day, basis = _expected_day(entry, entry.date_in_files, patient, calendar, studies)
    if day is None:
        return Proposal(evidence=["The patient's visits have study days, and no dates to compare with."])
    distance = {each: abs(calendar.day(each.record) - day) for each in timepoints}
    nearest = min(distance, key=distance.__getitem__, default=None)
    if nearest is None or distance[nearest] > NEAR_DAYS:
        return Proposal(evidence=[f"{basis} matches no visit."], when=calendar.when(day))
    off = distance[nearest]
    fit = f"is {off} day{'s' if off > 1 else ''} from {nearest}" if off else f"matches {nearest}"
    return Proposal(timepoint=nearest, evidence=[f"{basis} {fit}."], is_sure=not off, when=calendar.when(day))


def _expected_day(
    entry: Entry, in_files: date, patient: Patient, calendar: Calendar, studies: list[Study]
) -> tuple[int | None, str]:
    """By the date in the files, unless the patient's other studies show that the site shifts its dates."""
    by_date = calendar.day_of(in_files)
    intervals = {
        study.timepoint: (in_files - study.shifted_date).days + patient.date_shift_days
        for study in studies
        if study.shifted_date and study.source_patient == entry.source_patient
    }
    days = {each: calendar.day(each.record) + interval for each, interval in intervals.items()}
    if not days or (by_date is not None and any(abs(day - by_date) <= NEAR_DAYS for day in days.values())):
        return by_date, "The date in the files"
    anchor = min(intervals, key=lambda each: abs(intervals[each]))
    return days[anchor], f"The interval of {abs(intervals[anchor])} days from the study at {anchor}"
