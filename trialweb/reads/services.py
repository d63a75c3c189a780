"""What a reader records."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from decimal import Decimal
from typing import Any

from django.db import transaction

from analysis.errors import InputError
from analysis.response import ALLOWED_STATUSES, CRITERIA, Role, Status, find_criteria
from analysis.response.checks import MAX_LESIONS
from trialweb.accounts.models import User
from trialweb.reads.acceptance import accept_only, start_read
from trialweb.reads.cases import load_case, load_cases
from trialweb.reads.extraction import request_background
from trialweb.reads.lines import Line, check_scan, drawn_size, lies_on, line_length
from trialweb.reads.locks import check_unlocked
from trialweb.reads.masks import carry_mask, request_mask, segmenter_of
from trialweb.reads.models import Lesion, Mask, Measurement, Read, RecordedCall
from trialweb.scans.models import Scan
from trialweb.trials.changes import Change, membership_of, user_change
from trialweb.trials.horizon import reader_change
from trialweb.trials.models import CURRENT, Patient, Timepoint
from trialweb.trials.roles import Right

NAME_PREFIXES = {Role.TARGET: "T", Role.NON_TARGET: "NT", Role.NEW: "N"}
BASELINE_STATUSES: dict[Role, tuple[Status, ...]] = {
    Role.TARGET: (Status.MEASURED,),
    Role.NON_TARGET: (Status.MEASURED, Status.PRESENT),
}
LARGEST_SIZE_MM = 1000
DENSITIES_HU = (-1024, 3071)


@dataclass(frozen=True)
class Observation:
    """A status alone, a typed size, or axes drawn on a scan (two LPS points each)."""

    status: Status = Status.MEASURED
    size_mm: Decimal | None = None
    scan: Scan | None = None
    long_axis: Line | None = None
    short_axis: Line | None = None
    # Typed beside either kind of size.
    viable_mm: Decimal | None = None
    mean_hu: Decimal | None = None
    # A drawn viable diameter takes the place of a typed one.
    viable_scan: Scan | None = None
    viable_axis: Line | None = None


def roles_to_add(timepoint: Timepoint) -> list[Role]:
    """A scan before the baseline only looks back at the baseline's lesions."""
    if timepoint.is_baseline:
        return [Role.TARGET, Role.NON_TARGET]
    return [Role.NEW] if timepoint.is_follow_up else []


def add_lesion(
    actor: User,
    timepoint: Timepoint,
    *,
    role: Role,
    organ: str,
    nodal: bool,
    observation: Observation,
    segmenter: str = "",
    reason: str = "",
) -> Measurement:
    with reader_change(actor, timepoint, reason) as change:
        if role not in roles_to_add(timepoint):
            raise InputError("Targets and non-targets are chosen at baseline; anything found later is new.")
        if observation.status in (Status.ABSENT, Status.NOT_EVALUATED):
            raise InputError("A lesion is added at a timepoint where it can be seen.")
        read = own_read(change, actor, timepoint.patient)
        if read.lesions.filter(CURRENT).count() >= MAX_LESIONS:
            raise InputError(f"A read can have at most {MAX_LESIONS} lesions.")
        _check_not_marked(read, timepoint, observation)
        # Withdrawn lesions count too, so that a name in the audit trail means one lesion.
        name = f"{NAME_PREFIXES[role]}{read.lesions.filter(role=role).count() + 1}"
        lesion = Lesion(read=read, name=name, role=role, organ=organ, nodal=nodal)
        change.replace("lesion added", None, lesion)
        return _record(change, lesion, timepoint, observation, None, segmenter=segmenter)


def record_finding(
    actor: User,
    lesion: Lesion,
    timepoint: Timepoint,
    observation: Observation,
    *,
    replaces: int | None = None,
    segmenter: str = "",
    reason: str = "",
) -> Measurement:
    """`replaces` is the measurement that the reader saw, so that another tab's work is not overwritten."""
    with reader_change(actor, timepoint, reason) as change:
        check_own(actor, lesion)
        old = lesion.measurements.filter(CURRENT, timepoint=timepoint).first()
        if (old.pk if old else None) != replaces:
            raise InputError(changed_elsewhere(str(lesion)))
        if not reason and is_before_first_sighting(lesion, timepoint):
            raise InputError(
                f"{lesion} was first seen later. Give a reason, as this moves progression earlier."
            )
        _check_not_marked(lesion.read, timepoint, observation, lesion)
        return _record(change, lesion, timepoint, observation, old, segmenter=segmenter)


def amend_finding(
    actor: User, measurement: Measurement, *, reason: str, keep_mask: bool = False, **changes: Any
) -> Measurement:
    """Change fields of its Observation. Moved lines get a new mask, unless the reader has worked on it."""
    lesion, timepoint = measurement.lesion, measurement.timepoint
    with reader_change(actor, timepoint, reason) as change:
        check_own(actor, lesion)
        if not lesion.measurements.filter(CURRENT, pk=measurement.pk).exists():
            raise InputError(changed_elsewhere(str(lesion)))
        seen = Observation(**{each.name: getattr(measurement, each.name) for each in fields(Observation)})
        mask = measurement.masks.filter(CURRENT).first()
        is_moved = "long_axis" in changes or "short_axis" in changes
        if is_moved and not measurement.scan:
            raise InputError(f"The size of {lesion} was not drawn, so it has no line to move.")
        if changes.get("viable_mm", measurement.viable_mm) != measurement.viable_mm:
            # A typed size takes the place of the line, unless a new line comes with it.
            changes = {"viable_axis": None, "viable_scan": None} | changes
        kept = mask if mask and (keep_mask or mask.is_readers or not is_moved) else None
        seen, segmenter = replace(seen, **changes), segmenter_of(measurement, mask)
        return _record(change, lesion, timepoint, seen, measurement, kept, segmenter=segmenter)


def changed_elsewhere(what: str) -> str:
    return f"{what} was changed elsewhere since this page loaded, so this was not saved. Reload to see how."


def clear_finding(actor: User, measurement: Measurement, *, reason: str) -> None:
    with reader_change(actor, measurement.timepoint, reason) as change:
        check_own(actor, measurement.lesion)
        check_unlocked(measurement.lesion.read_id, measurement.timepoint)
        change.withdraw("finding cleared", measurement)
        request_background(measurement)


def withdraw_lesion(actor: User, lesion: Lesion, *, reason: str) -> None:
    with user_change(actor, Right.READ, lesion.read.patient, reason) as change:
        check_own(actor, lesion)
        withdraw_with_findings(change, lesion)


def withdraw_with_findings(change: Change, lesion: Lesion) -> None:
    for measurement in lesion.measurements.filter(CURRENT):
        check_unlocked(lesion.read_id, measurement.timepoint)
        change.withdraw("finding cleared", measurement)
        request_background(measurement)
    change.withdraw("lesion withdrawn", lesion)


def record_own_call(
    actor: User, timepoint: Timepoint, *, criteria: str, response: str, reason: str
) -> RecordedCall:
    with reader_change(actor, timepoint, reason) as change:
        if not timepoint.is_follow_up:
            raise InputError(f"Response is called at follow-up timepoints, not at {timepoint.kind}.")
        if response not in find_criteria(criteria).responses:
            raise InputError(f"{response} is not a call of {criteria}.")
        read = own_read(change, actor, timepoint.patient)
        check_unlocked(read.pk, timepoint)
        old = read.recorded_calls.filter(CURRENT, timepoint=timepoint, criteria=criteria).first()
        call = RecordedCall(
            read=read, timepoint=timepoint, criteria=criteria, response=response, reason=reason
        )
        return change.replace("own call recorded", old, call)


def accept_read(actor: User, read: Read, *, reason: str) -> None:
    with user_change(actor, Right.MANAGE, read.patient, reason) as change:
        if read.patient.reads.filter(patient__trial__central_review=True).exclude(reader=None).exists():
            raise InputError(
                "In a central review the first reader's read counts, or the adjudicator's choice."
            )
        accept_only(change, read.patient, read)


@contextmanager
def keeping_reads_possible(actor: User, patient: Patient) -> Iterator[None]:
    """Undoes a change of dates that contradicts the scan dates of single lesions, which imports bring."""
    with transaction.atomic():
        yield
        try:
            _assess_every_read(patient)
        except InputError:
            if not membership_of(actor, patient.trial_id).is_limited:
                raise
            # The cause names a lesion and its dates.
            raise InputError("This contradicts what is on record. Ask the trial's coordinator.") from None


def _assess_every_read(patient: Patient) -> None:
    patients = Patient.objects.filter(pk=patient.pk)
    for case in load_cases(patient.trial, patients, Read.objects.all(), drafts=True):
        for criteria in CRITERIA:
            case.review.assessment(criteria)


def own_read(change: Change, reader: User, patient: Patient) -> Read:
    return patient.reads.filter(reader=reader).first() or start_read(change, reader, patient)


def check_own(reader: User, lesion: Lesion) -> None:
    if lesion.read.reader_id != reader.pk:
        raise InputError(f"{lesion} belongs to another reader's read.")
    if not Lesion.objects.filter(CURRENT, pk=lesion.pk).exists():
        raise InputError(f"{lesion} has been withdrawn.")


def is_before_first_sighting(lesion: Lesion, timepoint: Timepoint) -> bool:
    if lesion.role != Role.NEW:
        return False
    case = load_case(timepoint.patient, Read.objects.filter(pk=lesion.read_id))
    seen = [case.day(each) for each in case.timepoints if case.finding(lesion, each)]
    return bool(seen) and case.day(timepoint) < min(seen)


def _check_not_marked(
    read: Read, timepoint: Timepoint, seen: Observation, lesion: Lesion | None = None
) -> None:
    """A line over another lesion would put that one in the sum twice."""
    if not (seen.scan and seen.long_axis):
        return
    for other in timepoint.measurements.filter(CURRENT, lesion__read=read).exclude(lesion=lesion):
        if lies_on(seen.long_axis, other):
            raise InputError(
                f"This line lies on {other.lesion}. To redraw it, choose {other.lesion} as the lesion."
            )


def _record(
    change: Change,
    lesion: Lesion,
    timepoint: Timepoint,
    seen: Observation,
    old: Measurement | None,
    mask: Mask | None = None,
    *,
    segmenter: str,
) -> Measurement:
    check_unlocked(lesion.read_id, timepoint)
    _check_status(lesion, timepoint, seen.status)
    measurement = Measurement(lesion=lesion, timepoint=timepoint, status=seen.status)
    if seen.status == Status.MEASURED and seen.scan:
        measurement.size_mm = drawn_size(lesion, timepoint, seen.scan, seen.long_axis, seen.short_axis)
        measurement.scan = seen.scan
        if thickness := seen.scan.acquisition.get("slice_thickness_mm"):
            measurement.slice_thickness_mm = Decimal(f"{thickness:.6f}")
        measurement.long_axis, measurement.short_axis = seen.long_axis, seen.short_axis
    elif seen.status == Status.MEASURED:
        if seen.size_mm is None or not 0 < round(float(seen.size_mm), 6) <= LARGEST_SIZE_MM:
            raise InputError(
                f"A size is above 0 and at most {LARGEST_SIZE_MM} mm. A lesion that has gone is absent."
            )
        measurement.size_mm = seen.size_mm
    if seen.viable_scan and seen.viable_axis:
        check_scan(timepoint, seen.viable_scan)
        seen = replace(seen, viable_mm=line_length(seen.viable_scan, seen.viable_axis))
        measurement.viable_scan, measurement.viable_axis = seen.viable_scan, seen.viable_axis
    if seen.viable_mm is not None or seen.mean_hu is not None:
        _check_enhancement(lesion, measurement.size_mm, seen)
        measurement.viable_mm, measurement.mean_hu = seen.viable_mm, seen.mean_hu
    change.replace("finding recorded", old, measurement)
    if mask:
        carry_mask(change, mask, measurement)
    elif measurement.scan:
        request_mask(measurement, segmenter)
    if old and old.scan_id != measurement.scan_id:
        request_background(old)
    return measurement


def _check_enhancement(lesion: Lesion, size_mm: Decimal | None, seen: Observation) -> None:
    if size_mm is None or lesion.role != Role.TARGET:
        raise InputError("A viable diameter or a density belongs to a measured target.")
    if seen.viable_mm is not None and not 0 <= float(seen.viable_mm) <= float(size_mm):
        raise InputError(f"The viable diameter is from 0 to the lesion's size, {size_mm} mm.")
    lowest, highest = DENSITIES_HU
    if seen.mean_hu is not None and not lowest <= float(seen.mean_hu) <= highest:
        raise InputError(f"A density is from {lowest} to {highest} HU.")


def _check_status(lesion: Lesion, timepoint: Timepoint, status: Status) -> None:
    role = Role(lesion.role)
    if timepoint.patient_id != lesion.read.patient_id:
        raise InputError(f"{timepoint} belongs to another patient.")
    if status not in ALLOWED_STATUSES[role]:
        raise InputError(f"A {role} lesion cannot be recorded as {status}.")
    if role == Role.NEW and not timepoint.is_follow_up:
        raise InputError(f"A new lesion has no finding at {timepoint.kind}.")
    if not timepoint.is_baseline:
        return
    if status not in BASELINE_STATUSES.get(role, ()):
        raise InputError("At baseline a target is measured, and a non-target is measured or present.")
