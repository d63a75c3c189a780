"""Each patient's scan schedule, as one member may see it, and the record of scans that were not done."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date

from django.db.models import Q, QuerySet
from django.utils import timezone

from analysis.errors import InputError
from analysis.patients.records import When
from analysis.patients.review import Review
from analysis.patients.schedule import History, Slot, State, history_of, plan, unscheduled
from analysis.response.timetable import Timetable
from trialweb.accounts.models import User
from trialweb.reads.cases import Case, load_case
from trialweb.review.models import ScanNotDone
from trialweb.scans.models import Study
from trialweb.trials.changes import membership_of, user_change
from trialweb.trials.models import CURRENT, Membership, Patient, Timepoint, Trial
from trialweb.trials.roles import Right
from trialweb.ultrasound.models import Recording

# A patient whose next scan is later than this is taken to have left follow-up, as all have in an old trial.
LAPSED_DAYS = 183
IMAGES = (Study, Recording)


@dataclass(frozen=True)
class Line:
    scan: str
    state: State
    # None for an unscheduled visit.
    slot: Slot | None = None
    due: When | None = None
    opens: When | None = None
    closes: When | None = None
    timepoint: str = ""
    seen: When | None = None
    reason: str = ""


@dataclass(frozen=True)
class Schedule:
    lines: list[Line]
    ended_by: str = ""
    ended: When | None = None


def follows_calls(member: Membership) -> bool:
    """A site would otherwise learn a central call from a scan that is no longer due, or newly so."""
    return not (member.is_limited and member.trial.central_review)


def history_in(case: Case, *, with_calls: bool) -> History | None:
    trial = case.trial
    # A recorded endpoint is closed to a site, as a central call is.
    review = case.review if with_calls else Review(replace(case.record, durations={}), None, trial.protocol)
    criteria = trial.schedule_criteria or trial.pfs_criteria
    return history_of(review, criteria, confirms_response=trial.confirms_response)


def schedule_of(member: Membership, patient: Patient) -> Schedule | None:
    """None without a timetable, or without a start to count from."""
    timetable = member.trial.timetable
    history = timetable and history_in(load_case(patient), with_calls=follows_calls(member))
    if not timetable or not history:
        return None
    patients = Patient.objects.filter(pk=patient.pk)
    reasons, lacking = reasons_not_done(patients), lacking_images(member.trial, patients)
    lines = list(lines_of(history, timetable, reasons[patient.pk], lacking[patient.pk], timezone.localdate()))
    stop = history.stop
    return Schedule(lines, stop.cause, history.when(stop.day)) if stop else Schedule(lines)


def lines_of(
    history: History,
    timetable: Timetable,
    reasons: Mapping[int, str],
    lacking: Collection[str],
    today: date | None = None,
) -> Iterator[Line]:
    day = (today - history.start).days if today and history.start else None
    slots = plan(history, timetable, reasons)
    if day is not None and slots and day - slots[-1].closes <= LAPSED_DAYS:
        slots = plan(history, timetable, reasons, until=day)
    lines = [
        (each.visit.day if each.visit else each.due, _line(history, each, each.state(day, lacking), reasons))
        for each in slots
    ]
    for visit in unscheduled(history, slots):
        state = State.NOT_SENT if visit.name in lacking else State.UNSCHEDULED
        lines.append(
            (visit.day, Line("Unscheduled", state, timepoint=visit.name, seen=history.when(visit.day)))
        )
    return (line for _, line in sorted(lines, key=lambda each: each[0]))


def _line(history: History, slot: Slot, state: State, reasons: Mapping[int, str]) -> Line:
    due, opens, closes = map(history.when, (slot.due, slot.opens, slot.closes))
    timepoint, seen = (slot.visit.name, history.when(slot.visit.day)) if slot.visit else ("", None)
    reason = reasons[slot.due] if slot.not_done else ""
    return Line(slot.name, state, slot, due, opens, closes, timepoint, seen, reason)


def reasons_not_done(patients: QuerySet[Patient]) -> defaultdict[int, dict[int, str]]:
    """By patient, then by the day that the scan was due."""
    reasons: defaultdict[int, dict[int, str]] = defaultdict(dict)
    rows = ScanNotDone.objects.filter(CURRENT, patient__in=patients)
    for patient, day, reason in rows.values_list("patient", "due_day", "reason"):
        reasons[patient][day] = reason
    return reasons


def uses_images(trial: Trial) -> bool:
    return any(each.objects.filter(timepoint__patient__trial=trial).exists() for each in IMAGES)


def lacking_images(trial: Trial, patients: QuerySet[Patient]) -> defaultdict[int, set[str]]:
    """By patient, the names of visits with none. A trial that has never had images lacks none."""
    lacking: defaultdict[int, set[str]] = defaultdict(set)
    if uses_images(trial):
        has_none = [~Q(pk__in=each.objects.filter(CURRENT).values("timepoint")) for each in IMAGES]
        visits = Timepoint.objects.filter(*has_none, patient__in=patients)
        for patient, name in visits.values_list("patient", "name"):
            lacking[patient].add(name)
    return lacking


def slot_due(member: Membership, patient: Patient, due_day: int) -> Slot:
    """The scan that was due on that day, unless it took place."""
    schedule = schedule_of(member, patient)
    for line in schedule.lines if schedule else ():
        if line.slot and line.slot.due == due_day and line.slot.visit is None:
            return line.slot
    raise InputError(f"{patient} has no outstanding scan that is due {due_day} days into treatment.")


def record_not_done(actor: User, patient: Patient, due_day: int, *, reason: str) -> ScanNotDone:
    with user_change(actor, Right.ENTER, patient, reason) as change:
        if not reason.strip():
            raise InputError("Give the reason why the scan was not done.")
        if slot_due(membership_of(actor, patient.trial_id), patient, due_day).not_done:
            raise InputError("This scan is already recorded as not done.")
        row = ScanNotDone(patient=patient, due_day=due_day, reason=reason)
        return change.replace("scan not done", None, row)


def expect_again(actor: User, patient: Patient, due_day: int, *, reason: str) -> None:
    with user_change(actor, Right.ENTER, patient, reason) as change:
        if not slot_due(membership_of(actor, patient.trial_id), patient, due_day).not_done:
            raise InputError("This scan is not recorded as not done.")
        change.withdraw("scan expected again", patient.scans_not_done.get(CURRENT, due_day=due_day))
