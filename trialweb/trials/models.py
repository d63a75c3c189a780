import secrets
from collections.abc import Iterable
from copy import copy
from dataclasses import astuple
from functools import lru_cache
from typing import Any, Self

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Lower
from django.urls import reverse
from django.utils import timezone

from analysis.errors import InputError
from analysis.patients.chronology import MAX_DAYS
from analysis.patients.records import (
    DURATIONS,
    MILESTONES,
    Duration,
    PatientRecord,
    VisitKind,
    VisitRecord,
    When,
)
from analysis.response import CENSORING_RULES, CensoringRules, Protocol
from analysis.response.timetable import Timetable
from trialweb.accounts.models import Secret, User
from trialweb.audit.models import WriteOnce
from trialweb.trials.fields import ExactField
from trialweb.trials.roles import RIGHTS, Right, Role

CURRENT = Q(superseded_at=None)


class Versioned(WriteOnce):
    """A clinical record or result. A correction is a new row, and the old one is marked superseded."""

    created_at = models.DateTimeField(auto_now_add=True)
    # Empty when a worker made the row.
    created_by = models.ForeignKey(User, models.PROTECT, null=True, editable=False, related_name="+")
    superseded_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        abstract = True

    def supersede(self) -> None:
        now = timezone.now()
        if not type(self)._default_manager.filter(CURRENT, pk=self.pk).update(superseded_at=now):
            raise InputError(f"This {self._meta.verbose_name} has already been replaced or withdrawn.")
        self.superseded_at = now


def new_uid_key() -> str:
    return secrets.token_hex(32)


def new_date_shift() -> int:
    return -(365 + secrets.randbelow(3285))


def default_criteria() -> list[str]:
    return ["RECIST1.1", "irRECIST"]


def default_adjudicated() -> list[str]:
    return ["progression", "best-response"]


class TrialQuerySet(models.QuerySet["Trial"]):
    def visible_to(self, user: User) -> Self:
        return self.filter(memberships__user=user)


class Trial(models.Model):
    name = models.CharField(max_length=120)
    simulated = models.BooleanField(default=False)
    scan_interval_days = models.PositiveSmallIntegerField(
        "days between scheduled scans",
        null=True,
        blank=True,
        validators=[MinValueValidator(7), MaxValueValidator(730)],
        help_text="Counted from treatment start. "
        "Without a schedule, no scan falls due and no event is censored for missed scans.",
    )
    # Pairs of a scheduled scan's day, and the interval after it.
    scan_interval_changes = models.JSONField(default=list, blank=True)
    scan_window_days = models.PositiveSmallIntegerField(default=7, validators=[MaxValueValidator(90)])
    # The criteria whose progression ends a patient's scans. Empty for those that define progression.
    schedule_criteria = models.CharField(max_length=20, blank=True)
    confirms_response = models.BooleanField(default=True)
    early_visit_days = models.PositiveSmallIntegerField(
        "latest early visit, in days after treatment starts",
        default=91,
        validators=[MinValueValidator(7), MaxValueValidator(150)],
        help_text="Predictions use the first follow-up, provided it falls within this many days.",
    )
    # The names of the criteria that the trial's pages and tables show.
    criteria = models.JSONField(default=default_criteria)
    # Those fields of Protocol that the trial sets otherwise than by default.
    protocol_choices = models.JSONField(default=dict, blank=True)
    pfs_criteria = models.CharField("criteria that define progression", max_length=20, default="RECIST1.1")
    censoring_rules = models.CharField(max_length=20, default="fda")
    # Readers are assigned, blinded, and sign each visit.
    central_review = models.BooleanField(default=False)
    readers_per_patient = models.PositiveSmallIntegerField(default=1, choices=[(1, "One"), (2, "Two")])
    # What two readers must agree on, or a third person decides.
    adjudicated = models.JSONField(default=default_adjudicated)
    # Those who held an unblinded role while it had patients, and so can never be blinded in it.
    unblinded = models.ManyToManyField(User, related_name="+", editable=False)
    # One key per trial maps DICOM UIDs, so the same study is recognised under any of its patients.
    uid_key = models.CharField(max_length=64, default=new_uid_key, editable=False)
    # Counts changes to clinical data; a result made at an earlier revision may be stale.
    revision = models.BigIntegerField(default=0, editable=False)

    objects = TrialQuerySet.as_manager()

    # Set on the copy that a member without the arm is handed. Its cases and digests then have no arms.
    hides_arms = False

    class Meta:
        ordering = ["name", "id"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("home", args=[self.pk])

    def as_seen(self, *, with_arms: bool) -> Self:
        seen = copy(self)
        seen.hides_arms = not with_arms
        return seen

    @property
    def censoring(self) -> CensoringRules:
        return CENSORING_RULES[self.censoring_rules]

    @property
    def timetable(self) -> Timetable | None:
        if self.scan_interval_days is None:
            return None
        changes = tuple(map(tuple, self.scan_interval_changes))
        return Timetable(self.scan_interval_days, changes, self.scan_window_days)

    @property
    def protocol(self) -> Protocol:
        return _protocol(self.censoring, self.timetable, **self.protocol_choices)


@lru_cache(maxsize=64, typed=True)
def _protocol(rules: CensoringRules, timetable: Timetable | None, **choices: Any) -> Protocol:
    """Kept, because checking a protocol takes longer than most of the uses made of it for each patient."""
    return rules.applied_to(Protocol(**choices), timetable)


class Site(models.Model):
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="sites")
    name = models.CharField(max_length=80)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint("trial", Lower("name"), name="one_site_per_name")]

    def __str__(self) -> str:
        return self.name


# `Membership.is_blinded` and `.sees_arm`, as filters.
BLINDED = Q(role=Role.ADJUDICATOR) | Q(role=Role.READER, trial__central_review=True)
SEES_ARM = (Q(arm_access=True) | Q(arm_access=None, trial__central_review=False)) & ~BLINDED


class Membership(models.Model):
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="memberships")
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    role = models.CharField(max_length=20, choices=Role)
    site = models.ForeignKey(Site, models.PROTECT, null=True, blank=True)
    # Null leaves it to the trial: arms are hidden in a central review, and shown otherwise.
    arm_access = models.BooleanField(null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint("trial", "user", name="one_membership_per_user")]

    def __str__(self) -> str:
        return str(self.user)

    def has(self, right: Right) -> bool:
        if self.trial.central_review and right in (Right.READ, Right.ADJUDICATE) and not self.is_blinded:
            return False
        return right in RIGHTS[self.role]

    @property
    def is_blinded(self) -> bool:
        return self.role == Role.ADJUDICATOR or (self.role == Role.READER and self.trial.central_review)

    @property
    def is_limited(self) -> bool:
        """Such a member gets only the pages and routes that say they are fit for one."""
        return self.is_blinded or self.role == Role.SITE

    @property
    def sees_arm(self) -> bool:
        if self.is_blinded:
            return False
        return not self.trial.central_review if self.arm_access is None else self.arm_access


class Invitation(Secret):
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="invitations")
    role = models.CharField(max_length=20, choices=Role)
    site = models.ForeignKey(Site, models.PROTECT, null=True, blank=True)
    arm_access = models.BooleanField(null=True, blank=True)

    def __str__(self) -> str:
        return f"invitation as {self.role}"


class PatientQuerySet(models.QuerySet["Patient"]):
    def visible_to(self, user: User) -> Self:
        """Everything clinical is reached through this filter."""
        return self.filter(_is_visible_to(user.pk))


@lru_cache(maxsize=1024)
def _is_visible_to(user_id: int) -> Exists:
    """The question is kept, never its answer: Django takes longer to build it than the database to run it."""
    adjudicator, judging = Q(role=Role.ADJUDICATOR), Q(seat=Seat.ADJUDICATOR)
    assigned = Assignment.objects.filter(CURRENT, user=user_id, patient=OuterRef(OuterRef("pk")))
    # A seat counts only in the role that it was given for, or a reader could go on to see both reads.
    seated = (adjudicator & Exists(assigned.filter(judging))) | (
        ~adjudicator & Exists(assigned.exclude(judging))
    )
    at_site = Q(site=OuterRef("site")) | (Q(site=None) & ~Q(role=Role.SITE))
    memberships = Membership.objects.filter(user=user_id, trial=OuterRef("trial"))
    return Exists(memberships.filter(at_site, ~BLINDED | seated))


class Patient(models.Model):
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="patients")
    code = models.CharField(max_length=64)
    site = models.ForeignKey(Site, models.PROTECT, null=True, blank=True)
    arm = models.CharField(max_length=80, blank=True)
    # Added to every date in the patient's stored DICOM files, which keeps the intervals between them.
    date_shift_days = models.IntegerField(default=new_date_shift, editable=False)
    # Counts changes to this patient's rows.
    revision = models.BigIntegerField(default=0, editable=False)

    objects = PatientQuerySet.as_manager()

    class Meta:
        ordering = ["code"]
        constraints = [models.UniqueConstraint("trial", Lower("code"), name="one_patient_per_code")]

    def __str__(self) -> str:
        return self.code

    def get_absolute_url(self) -> str:
        return reverse("patient", args=[self.trial_id, self.pk])


class Seat(models.TextChoices):
    FIRST = "first", "First reader"
    SECOND = "second", "Second reader"
    ADJUDICATOR = "adjudicator"


class Assignment(Versioned):
    """A blinded member sees a patient only through one of these."""

    patient = models.ForeignKey(Patient, models.PROTECT, related_name="assignments")
    user = models.ForeignKey(User, models.PROTECT, related_name="assignments")
    seat = models.CharField(max_length=12, choices=Seat)

    class Meta:
        constraints = [
            models.UniqueConstraint("patient", "seat", condition=CURRENT, name="one_member_per_seat"),
            models.UniqueConstraint("patient", "user", condition=CURRENT, name="one_seat_per_member"),
        ]

    def __str__(self) -> str:
        return f"{self.get_seat_display().lower()} of {self.patient}"

    @classmethod
    def last_held(cls) -> "models.QuerySet[Self]":
        """Each seat's latest, even if it has ended: a reader who leaves does not take their read along."""
        later = cls.objects.filter(patient=OuterRef("patient"), seat=OuterRef("seat"), pk__gt=OuterRef("pk"))
        return cls.objects.filter(~Exists(later))


def duration_field() -> "models.FloatField[Any, float | None]":
    return models.FloatField(
        null=True, blank=True, validators=[MinValueValidator(0), MaxValueValidator(MAX_DAYS)]
    )


class Course(Versioned):
    """A patient's treatment and outcomes."""

    patient = models.ForeignKey(Patient, models.PROTECT, related_name="courses")
    randomisation = models.DateField(null=True, blank=True)
    treatment_start = models.DateField(null=True, blank=True)
    new_therapy = models.DateField("new anticancer therapy", null=True, blank=True)
    recurrence = models.DateField(null=True, blank=True)
    withdrawal = models.DateField(null=True, blank=True)
    death = models.DateField(null=True, blank=True)
    last_alive = models.DateField("last known alive", null=True, blank=True)
    # The names of those dates for which the source gave only a year and month.
    imputed = models.JSONField(default=list, blank=True)
    # Endpoints as the trial recorded them elsewhere; they take the place of the derived ones.
    pfs_days = duration_field()
    pfs_event = models.BooleanField(null=True, blank=True)
    ttp_days = duration_field()
    ttp_event = models.BooleanField(null=True, blank=True)
    os_days = duration_field()
    os_event = models.BooleanField(null=True, blank=True)
    rfs_days = duration_field()
    rfs_event = models.BooleanField(null=True, blank=True)
    complete_pathology = models.BooleanField(null=True, blank=True)
    initial_mm = ExactField()
    residual_mm = ExactField()

    class Meta:
        constraints = [models.UniqueConstraint("patient", condition=CURRENT, name="one_current_course")]

    def __str__(self) -> str:
        return f"dates of {self.patient}"

    @staticmethod
    def values_of(record: PatientRecord) -> dict[str, Any]:
        values: dict[str, Any] = {name: record.dates.get(name) for name in MILESTONES}
        for name in DURATIONS:
            duration = record.durations.get(name)
            values[f"{name}_days"], values[f"{name}_event"] = astuple(duration) if duration else (None, None)
        pathology = {
            name: getattr(record, name) for name in ("complete_pathology", "initial_mm", "residual_mm")
        }
        return values | pathology | {"imputed": sorted(record.imputed)}

    def to_record(self, timepoints: Iterable["Timepoint"]) -> PatientRecord:
        """The patient's record, so far without covariates, features or reads."""
        patient = self.patient
        return PatientRecord(
            code=patient.code,
            site=patient.site.name if patient.site else "",
            arm=patient.arm,
            dates={name: when for name in MILESTONES if (when := getattr(self, name))},
            imputed=frozenset(self.imputed),
            durations={
                name: Duration(days, getattr(self, f"{name}_event"))
                for name in DURATIONS
                if (days := getattr(self, f"{name}_days")) is not None
            },
            complete_pathology=self.complete_pathology,
            initial_mm=self.initial_mm,
            residual_mm=self.residual_mm,
            visits={timepoint.name: timepoint.record for timepoint in timepoints},
        )


class Covariates(Versioned):
    patient = models.ForeignKey(Patient, models.PROTECT, related_name="covariates")
    # Name to text or number.
    values = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint("patient", condition=CURRENT, name="one_current_covariates")]

    def __str__(self) -> str:
        return f"covariates of {self.patient}"


class Dated(models.Model):
    """Placed by a true date or, where the trial has no dates, by a study day. Never by an invented date."""

    date = models.DateField(null=True, blank=True)
    study_day = models.IntegerField(
        null=True, blank=True, validators=[MinValueValidator(-MAX_DAYS), MaxValueValidator(MAX_DAYS)]
    )

    class Meta:
        abstract = True

    @property
    def when(self) -> When | None:
        return self.date or self.study_day

    @staticmethod
    def placed(when: When | None) -> dict[str, Any]:
        return (
            {"date": None, "study_day": when} if isinstance(when, int) else {"date": when, "study_day": None}
        )


class Timepoint(Dated):
    """A visit. An imported one may have neither date nor study day, and only a place in the sequence."""

    patient = models.ForeignKey(Patient, models.PROTECT, related_name="timepoints")
    name = models.CharField(max_length=60)
    kind = models.CharField(
        max_length=12,
        choices=[(kind.value, kind.value) for kind in VisitKind],
        default=VisitKind.FOLLOW_UP.value,
    )
    sequence = models.IntegerField(default=0)
    # The source gave only a year and month.
    imputed = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint("patient", Lower("name"), name="one_timepoint_per_name"),
            models.UniqueConstraint(
                "patient", condition=Q(kind=VisitKind.BASELINE.value), name="one_baseline"
            ),
            models.CheckConstraint(condition=Q(date=None) | Q(study_day=None), name="date_or_study_day"),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def is_baseline(self) -> bool:
        return self.kind == VisitKind.BASELINE

    @property
    def is_follow_up(self) -> bool:
        return self.kind == VisitKind.FOLLOW_UP

    @property
    def record(self) -> VisitRecord:
        return VisitRecord(self.name, VisitKind(self.kind), self.when, self.sequence, self.imputed)

    @classmethod
    def values_of(cls, visit: VisitRecord) -> dict[str, Any]:
        named = {"name": visit.name, "kind": visit.kind.value}
        return named | cls.placed(visit.when) | {"sequence": visit.sequence, "imputed": visit.imputed}
