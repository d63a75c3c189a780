"""A patient's current rows under one read, with the Review that derives calls and endpoints from them.

Calls are derived whenever they are needed, so they can never disagree with the measurements.
In a central review a case holds either a reader's drafts, or only what they have signed, as they signed it.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property, partial

from django.db.models import Q, QuerySet

from analysis import response
from analysis.patients.calendar import Calendar
from analysis.patients.records import Covariate, PatientRecord, ReadRecord
from analysis.patients.review import Review
from analysis.response.records import Override
from trialweb.accounts.models import User
from trialweb.reads.locks import kept_rows
from trialweb.reads.models import Lesion, Mask, Measurement, Read, RecordedCall, Reopening, Signature
from trialweb.reads.signed import with_signatures
from trialweb.scans.models import Scan
from trialweb.trials.models import CURRENT, Course, Covariates, Patient, Timepoint, Trial

# Nothing that is derived needs these, and parsing them for every row is slow.
BOOKKEEPING = ("created_at", "created_by", "superseded_at")


@dataclass
class Case:
    trial: Trial
    patient: Patient
    course: Course
    timepoints: list[Timepoint]
    covariates: dict[str, Covariate]
    read: Read | None = None
    lesions: list[Lesion] = field(default_factory=list)
    # By (lesion id, timepoint id).
    measurements: dict[tuple[int, int], Measurement] = field(default_factory=dict)
    # By measurement id.
    masks: dict[int, Mask] = field(default_factory=dict)
    # By (timepoint id, criteria).
    recorded_calls: dict[tuple[int, str], RecordedCall] = field(default_factory=dict)
    # Ids of the timepoints that a clinical cut-off falls within. Their imported features are not yet known.
    partial_timepoints: frozenset[int] = frozenset()
    # Whether it holds only what counts in a central review.
    as_signed: bool = False
    # Every signature, the oldest first.
    versions: list[Signature] = field(default_factory=list)
    # These are by timepoint id.
    signatures: dict[int, Signature] = field(default_factory=dict)
    amendments: dict[int, Reopening] = field(default_factory=dict)
    # Why a visit needs signing again. Only a case as signed knows.
    flags: dict[int, list[str]] = field(default_factory=dict)
    # Signed calls that stand in place of the computed ones.
    overrides: tuple[Override, ...] = ()

    @property
    def needs_signing(self) -> bool:
        """An imported read has no signatures, and counts as it is."""
        return bool(self.trial.central_review and self.read and self.read.reader_id)

    @cached_property
    def signed(self) -> "Case":
        """The same read, as it counts."""
        if self.as_signed or not (self.read and self.needs_signing):
            return self
        return signed_case(self.read)

    def kept(self, timepoint: str) -> Q:
        """Picks this case's rows from a table of a read's work, given the path to their visit."""
        return kept_rows("read", timepoint, as_signed=self.as_signed)

    def shown_to(self, user: User) -> "Case":
        """Drafts are for their reader alone."""
        return self if self.read and self.read.reader_id == user.pk else self.signed

    @property
    def reader(self) -> str | None:
        return self.read.key if self.read else None

    @cached_property
    def record(self) -> PatientRecord:
        record = self.course.to_record(self.timepoints)
        record.covariates = self.covariates
        if self.read and self.reader is not None:
            record.reads[self.reader] = self._read_record(self.read)
            record.accepted = self.reader if self.read.accepted else None
        return record

    @cached_property
    def review(self) -> Review:
        return Review(self.record, self.reader, self.trial.protocol, self.trial.pfs_criteria)

    @property
    def calendar(self) -> Calendar:
        return self.review.calendar

    def day(self, timepoint: Timepoint) -> int:
        return self.calendar.day(self.record.visits[timepoint.name])

    def study_day(self, timepoint: Timepoint) -> int | None:
        return self.calendar.study_day(self.day(timepoint))

    def finding(self, lesion: Lesion, timepoint: Timepoint) -> Measurement | None:
        return self.measurements.get((lesion.pk, timepoint.pk))

    def mask(self, measurement: Measurement | None) -> Mask | None:
        return self.masks.get(measurement.pk) if measurement else None

    @cached_property
    def read_timepoints(self) -> list[Timepoint]:
        """Those with a finding. One that nobody has read yet is not a visit called NE."""
        with_findings = {timepoint_id for _, timepoint_id in self.measurements}
        return [timepoint for timepoint in self.timepoints if timepoint.pk in with_findings]

    def unread_lesions(self, timepoint: Timepoint) -> list[str]:
        return self.review.unread_lesions(timepoint.name)

    @property
    def baseline(self) -> Timepoint | None:
        return next((timepoint for timepoint in self.read_timepoints if timepoint.is_baseline), None)

    @property
    def targets(self) -> list[Lesion]:
        return [lesion for lesion in self.lesions if lesion.role == response.Role.TARGET]

    @property
    def assessments(self) -> dict[str, response.Assessment]:
        return {name: self.review.assessment(name) for name in self.trial.criteria}

    def call(self, timepoint: Timepoint, criteria: str) -> response.VisitCall | None:
        calls = self.review.assessment(criteria).visits
        return next((call for call in calls if call.visit == timepoint.name), None)

    @property
    def pfs_is_recorded(self) -> bool:
        return self.course.pfs_days is not None

    @property
    def has_outcome(self) -> bool:
        """False while nothing is read or recorded, when PFS is by rule one day, censored."""
        return self.pfs_is_recorded or bool(self.review.basis(self.trial.pfs_criteria))

    @cached_property
    def pfs(self) -> response.Endpoint | None:
        return self.review.endpoint("pfs")

    def end_day(self, endpoint: response.Endpoint, name: str) -> float:
        """On the calendar's axis, whose 0 is not the day that endpoints count from in every protocol."""
        from_treatment = name == "ttp"
        origin = None if from_treatment else self.trial.protocol.start_of(self.review.subject)
        return (origin or 0) + endpoint.days - 1

    @property
    def progression_free(self) -> bool | None:
        """At six months. None when the patient was censored earlier."""
        return self.review.progression_free

    def _searched(self) -> frozenset[str]:
        """After a baseline signed as free of disease: the signed visits, and among drafts the next one."""
        signed = [each for each in self.timepoints if each.pk in self.signatures]
        is_clear = any(
            self.signatures[each.pk].content.get("no_disease") for each in signed if each.is_baseline
        )
        if not is_clear or any(each.role != response.Role.NEW for each in self.lesions):
            return frozenset()
        waiting = [each for each in self.timepoints if each.is_follow_up and each not in signed]
        return frozenset(each.name for each in signed + ([] if self.as_signed else waiting[:1]))

    def _read_record(self, read: Read) -> ReadRecord:
        lesions = {lesion.pk: lesion.name for lesion in self.lesions}
        visits = {timepoint.pk: timepoint.name for timepoint in self.timepoints}
        return ReadRecord(
            lesions={lesion.name: lesion.record for lesion in self.lesions},
            findings={
                (lesions[lesion], visits[visit]): measurement.record
                for (lesion, visit), measurement in self.measurements.items()
                if visit in visits
            },
            calls={
                (visits[visit], criteria): call.record
                for (visit, criteria), call in self.recorded_calls.items()
                if visit in visits
            },
            in_progress=read.reader_id is not None,
            overrides=self.overrides,
            searched=self._searched(),
            signed={
                visits[visit]: {criteria: call["signed"] for criteria, call in signature.calls.items()}
                for visit, signature in self.signatures.items()
                if self.as_signed and visit in visits
            },
        )


def load_cases(
    trial: Trial, patients: QuerySet[Patient], reads: QuerySet[Read] | None = None, *, drafts: bool = False
) -> list[Case]:
    """In a fixed number of queries, a case for each of `reads`, and one for each patient with none of them.

    By default these are the accepted reads, which gives one case per patient. In a central review they are as
    signed, unless `drafts` are asked for.
    """
    patients = patients.filter(trial=trial)
    reads = (Read.objects.filter(accepted=True) if reads is None else reads).filter(patient__in=patients)
    courses = Course.objects.filter(CURRENT, patient__in=patients).select_related("patient__site")
    # Fetched first, so that every patient here has their timepoints among those fetched next.
    ordered = list(courses.order_by("patient__code"))
    timepoints, chosen = defaultdict(list), defaultdict(list)
    for timepoint in Timepoint.objects.filter(patient__in=patients):
        timepoints[timepoint.patient_id].append(timepoint)
    for each in reads.select_related("reader"):
        chosen[each.patient_id].append(each)
    covariates = dict(
        Covariates.objects.filter(CURRENT, patient__in=patients).values_list("patient", "values")
    )
    cases: list[Case] = []
    for course in ordered:
        key = course.patient_id
        if trial.hides_arms:
            course.patient.arm = ""
        visits = _in_order(course, timepoints[key])
        own: list[Read | None] = [*chosen[key]] or [None]
        cases += [Case(trial, course.patient, course, visits, covariates.get(key, {}), read) for read in own]
    as_signed = trial.central_review and not drafts
    _fill_reads({case.read.pk: case for case in cases if case.read}, reads, as_signed)
    return with_signatures(cases, patients, reads, as_signed=as_signed) if trial.central_review else cases


def load_case(patient: Patient, reads: QuerySet[Read] | None = None) -> Case:
    """The accepted read as it counts, or else the one in `reads`, with its drafts: see `Case.shown_to`."""
    patients = Patient.objects.filter(pk=patient.pk)
    return load_cases(patient.trial, patients, reads, drafts=reads is not None)[0]


def signed_case(read: Read) -> Case:
    patients = Patient.objects.filter(pk=read.patient_id)
    return load_cases(read.patient.trial, patients, Read.objects.filter(pk=read.pk))[0]


def _in_order(course: Course, timepoints: list[Timepoint]) -> list[Timepoint]:
    calendar = Calendar.of(course.to_record(timepoints))
    return sorted(timepoints, key=lambda timepoint: calendar.day(timepoint.record))


def _fill_reads(by_read: dict[int, Case], reads: QuerySet[Read], as_signed: bool) -> None:
    kept = partial(kept_rows, as_signed=as_signed)
    # Rows added between two of these queries have no case yet, and are passed over.
    by_lesion: dict[int, Case] = {}
    # An open amendment may have withdrawn a lesion that is still signed.
    lesions = CURRENT | Q(read__reader__isnull=False) if as_signed else CURRENT
    for lesion in Lesion.objects.filter(lesions, read__in=reads).defer(*BOOKKEEPING):
        if case := by_read.get(lesion.read_id):
            case.lesions.append(lesion)
            by_lesion[lesion.pk] = case
    by_measurement: dict[int, Case] = {}
    measurements = Measurement.objects.filter(kept("lesion__read", "timepoint"), lesion__read__in=reads)
    # Not prefetched: Django asks for each scan in its own OR clause, and SQLite allows under 1,000.
    scans = Scan.objects.filter(pk__in=measurements.values("scan")).in_bulk()
    for measurement in measurements.defer(*BOOKKEEPING):
        if case := by_lesion.get(measurement.lesion_id):
            case.measurements[measurement.lesion_id, measurement.timepoint_id] = measurement
            by_measurement[measurement.pk] = case
            if measurement.scan_id in scans:
                measurement.scan = scans[measurement.scan_id]
    masks = Mask.objects.filter(kept("measurement__lesion__read", "measurement__timepoint"))
    for mask in masks.filter(measurement__in=measurements).defer("versions"):
        if case := by_measurement.get(mask.measurement_id):
            case.masks[mask.measurement_id] = mask
    for call in RecordedCall.objects.filter(kept("read", "timepoint"), read__in=reads).defer(*BOOKKEEPING):
        if case := by_read.get(call.read_id):
            case.recorded_calls[call.timepoint_id, call.criteria] = call
