"""The rows of a trial that one member may see. docs/reference/central-review.md gives the rules."""

import hmac
from collections import defaultdict
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from django.apps import apps
from django.db.models import BigIntegerField, Exists, F, Model, OuterRef, Q, QuerySet
from django.db.models.fields.json import KT
from django.db.models.functions import Cast
from django.db.models.lookups import In

from trialweb.audit.models import AuditEntry
from trialweb.jobs.activity import Activity, activity
from trialweb.jobs.models import Job, JobQuerySet
from trialweb.reads.cases import Case, load_case
from trialweb.reads.locks import counting
from trialweb.reads.models import Lesion, Measurement, Read
from trialweb.scans.models import Scan
from trialweb.trials.horizon import READERS_SEATS, timepoints_open_to
from trialweb.trials.models import CURRENT, Assignment, Course, Membership, Patient, Timepoint
from trialweb.trials.prebuilt import Among
from trialweb.trials.roles import Role

Row = TypeVar("Row", bound=Model)

# By model, the lookups that lead to its timepoint and to its read. Some models are a later app's.
WAYS: dict[str, tuple[str | None, str | None]] = {
    "Study": ("timepoint", None),
    "Scan": ("study__timepoint", None),
    "ImportedMask": ("scan__study__timepoint", None),
    "Recording": ("timepoint", None),
    "Lesion": (None, "read"),
    "Measurement": ("timepoint", "lesion__read"),
    "RecordedCall": ("timepoint", "read"),
    "Signature": ("timepoint", "read"),
    "Mask": ("measurement__timepoint", "measurement__lesion__read"),
    "OrganRegion": ("scan__study__timepoint", "read"),
    "Proposal": ("scan__study__timepoint", "read"),
    "Outline": ("recording__timepoint", "read"),
    "Spectra": ("outline__recording__timepoint", "outline__read"),
}
SEARCHES = ("track", "cascade")


class Sight:
    def __init__(self, membership: Membership) -> None:
        self.membership, self.user, self.trial = membership, membership.user, membership.trial
        self.patients = Patient.objects.visible_to(self.user).filter(trial=self.trial)
        self.is_adjudicator = membership.role == Role.ADJUDICATOR

    @cached_property
    def timepoints(self) -> QuerySet[Timepoint]:
        return timepoints_open_to(self.membership)

    @cached_property
    def reads(self) -> QuerySet[Read]:
        reads = Read.objects.filter(patient__in=self.patients)
        if self.is_adjudicator:
            seated = Assignment.last_held().filter(seat__in=READERS_SEATS, patient=OuterRef("patient"))
            has_visit = Exists(self.timepoints.filter(patient=OuterRef("patient")))
            return reads.filter(Exists(seated.filter(user=OuterRef("reader"))), has_visit)
        if self.membership.is_blinded:
            return reads.filter(reader=self.user)
        return reads.none() if self.membership.is_limited else reads

    @cached_property
    def jobs(self) -> JobQuerySet:
        jobs = Job.objects.visible_to(self.user).filter(trial=self.trial)
        if self.is_adjudicator:
            return jobs.none()
        if self.membership.is_blinded:
            return jobs.alias(scan_id=_argument("scan")).filter(self._is_readers_job())
        is_upload = Q(kind__in=["intake", "file_study"]) | Q(kind="receive", arguments__user=self.user.pk)
        return jobs.filter(is_upload) if self.membership.is_limited else jobs

    def rows(self, model: type[Row], patient: int | None = None) -> QuerySet[Row]:
        """A model that is not in `WAYS` has a `patient`, and is closed to limited members."""
        if model is Patient:
            return self.patients if patient is None else self.patients.filter(pk=patient)  # type: ignore[return-value]
        if model in (Timepoint, Read):
            whole: QuerySet[Any] = self.timepoints if model is Timepoint else self.reads
            return whole if patient is None else whole.filter(patient=patient)
        to_timepoint, to_read = WAYS.get(model.__name__, (None, None))
        to_patient = f"{way}__patient" if (way := to_timepoint or to_read) else "patient"
        rows = model._default_manager.filter(**{} if patient is None else {to_patient: patient})
        if not self.membership.is_limited:
            return rows.filter(**{f"{to_patient}__in": self.patients})
        if not way or self._is_closed(model):
            return rows.none()
        if to_read:
            rows = rows.filter(self._is_open_read(to_read))
        if self.is_adjudicator and to_read and to_timepoint:
            rows = rows.filter(self._is_as_signed(model, to_read, to_timepoint))
        if to_timepoint:
            is_open = Exists(self.timepoints.filter(pk=OuterRef(to_timepoint)))
            return rows.filter(self._is_standing(model), is_open)
        # A lesion that was first seen at a later visit would tell of that visit.
        return rows.filter(Exists(self.rows(Measurement).filter(lesion=OuterRef("pk"))))

    def name_of(self, read: Read) -> str:
        """An adjudicator's order is keyed, so that neither seats nor who began first give it away."""
        if not self.is_adjudicator:
            return read.name
        letters = dict(zip(self._seated_reads.get(read.patient_id, ()), "AB", strict=False))
        return f"Read {letters[read.pk]}" if read.pk in letters else "An earlier read"

    def reads_of(self, patient: Patient) -> list[Read]:
        """In the order of their names."""
        return sorted(self.reads.filter(patient=patient), key=self.name_of)

    def case(self, patient: Patient, read: Read | None) -> Case:
        """Of a read that came from `reads`. Drafts are for their reader alone."""
        reads = Read.objects.filter(pk=read.pk) if read else Read.objects.none()
        return self.cut(load_case(patient, reads).shown_to(self.user))

    def cut(self, case: Case) -> Case:
        """A blinded member's has no arm, outcome or later visit, so nothing derived can tell of one."""
        if not self.membership.is_blinded:
            return case
        visits = dict(self.timepoints.filter(patient=case.patient).values_list("pk", "name"))
        lesions = set(self.rows(Lesion, case.patient.pk).values_list("pk", flat=True))
        measurements = {key: each for key, each in case.measurements.items() if key[1] in visits}
        patient = copy(case.patient)
        patient.arm, patient.site = "", None
        return replace(
            case,
            patient=patient,
            course=Course(patient=patient, treatment_start=case.course.treatment_start),
            covariates={},
            timepoints=[each for each in case.timepoints if each.pk in visits],
            lesions=[each for each in case.lesions if each.pk in lesions],
            measurements=measurements,
            masks={each.pk: case.masks[each.pk] for each in measurements.values() if each.pk in case.masks},
            recorded_calls={key: each for key, each in case.recorded_calls.items() if key[0] in visits},
            overrides=tuple(each for each in case.overrides if each.visit in visits.values()),
            signatures={key: each for key, each in case.signatures.items() if key in visits},
            amendments={key: each for key, each in case.amendments.items() if key in visits},
            flags={key: each for key, each in case.flags.items() if key in visits},
        )

    def activity(self) -> Activity:
        """The trial's revision moves with everyone's work, so a limited member's stamp follows their own."""
        if not self.membership.is_limited:
            return activity(self.trial.revision, self.jobs)
        return activity(AuditEntry.objects.filter(actor=self.user, trial_id=self.trial.pk).count(), self.jobs)

    @cached_property
    def _seated_reads(self) -> dict[int, list[int]]:
        """By patient, in the keyed order."""
        seats = Assignment.last_held().filter(seat__in=READERS_SEATS, patient__trial=self.trial)
        pairs = seats.filter(patient__reads__reader=F("user")).values_list("patient", "patient__reads")
        key, reads = self.trial.uid_key.encode(), defaultdict(list)
        for patient, read in sorted(pairs, key=lambda pair: hmac.digest(key, b"read %d" % pair[1], "sha256")):
            reads[patient].append(read)
        return reads

    def _is_closed(self, model: type[Model]) -> bool:
        """An uploaded mask is the site's opinion, and a proposal is no part of a signed read."""
        if model.__name__ == "ImportedMask":
            return self.membership.is_blinded
        return model.__name__ == "Proposal" and self.is_adjudicator

    def _is_as_signed(self, model: type[Model], to_read: str, to_timepoint: str) -> Q:
        if model.__name__ == "Spectra":
            outlines = self.rows(apps.get_model("ultrasound", "Outline"))
            return Q(Exists(outlines.filter(pk=OuterRef("outline"))))
        return Q() if model.__name__ == "Signature" else counting(to_read, to_timepoint)

    def _is_standing(self, model: type[Model]) -> Q:
        """A study is often withdrawn for being another visit's. One that a read in sight used stays."""
        if not self.membership.is_blinded:
            return Q()
        if model is Scan:
            drawn = Measurement.objects.filter(Q(scan=OuterRef("pk")) | Q(viable_scan=OuterRef("pk")))
            return Q(study__superseded_at=None) | Q(Exists(drawn.filter(self._is_open_read("lesion__read"))))
        return CURRENT if model.__name__ in ("Study", "Recording") else Q()

    def _is_open_read(self, way: str) -> Q:
        """Whose it is. Whether its patient is in sight is left to the caller, who asks that only once."""
        if not self.is_adjudicator:
            return Q(**{f"{way}__reader": self.user}) if self.membership.is_blinded else Q(pk=None)
        seats = Assignment.last_held().filter(seat__in=READERS_SEATS)
        return Q(Exists(seats.filter(patient=OuterRef(f"{way}__patient"), user=OuterRef(f"{way}__reader"))))

    def _is_readers_job(self) -> Q:
        """Most follow from what the reader drew. Only a search is made ahead of them, on a later scan."""
        scans = Scan.objects.filter(Exists(self.timepoints.filter(pk=OuterRef("study__timepoint"))))
        is_on_open_scan = Exists(scans.filter(pk=OuterRef("scan_id")))
        return Q(Among(_jobs_for, self.user.pk)) & (~Q(kind__in=SEARCHES) | Q(is_on_open_scan))


def _jobs_for(reader_id: int) -> JobQuerySet:
    reads = Read.objects.filter(reader=reader_id)
    return Job.objects.filter(
        Q(kind="segment") & _names("measurement", reads, "lesions__measurements")
        | Q(kind="features") & _names("mask", reads, "lesions__measurements__masks")
        | Q(kind="background_features") & _names("region", reads, "regions")
        | Q(kind="ultrasound_maps") & _names("outline", reads, "outlines")
        | Q(kind__in=SEARCHES) & _names("read", reads, "pk")
    )


def _argument(name: str) -> Cast:
    return Cast(KT(f"arguments__{name}"), BigIntegerField())


def _names(argument: str, rows: QuerySet[Any], key: str) -> Q:
    """Whether this argument of a job is the id of one of these rows."""
    return Q(In(_argument(argument), rows.order_by().values(key).query))
