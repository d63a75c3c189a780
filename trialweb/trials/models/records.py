"""A patient's dates, outcomes, covariates and visits."""

from collections.abc import Iterable
from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.db.models.functions import Lower

from analysis.patients.chronology import MAX_DAYS
from analysis.patients.records import (
    DATED_DURATIONS,
    DURATIONS,
    MILESTONES,
    Duration,
    PatientRecord,
    VisitKind,
    VisitRecord,
    When,
)
from trialweb.trials.fields import ExactField
from trialweb.trials.models.patients import Patient
from trialweb.trials.models.versioned import CURRENT, Versioned


def duration_field() -> "models.FloatField[Any, float | None]":
    return models.FloatField(
        null=True, blank=True, validators=[MinValueValidator(0), MaxValueValidator(MAX_DAYS)]
    )


def _parts(duration: str) -> tuple[str, ...]:
    return ("days", "event", "end") if duration in DATED_DURATIONS else ("days", "event")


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
    # Where the days were counted from an imported date, and are counted again if the start is corrected.
    pfs_end = models.DateField(null=True, blank=True)
    ttp_end = models.DateField(null=True, blank=True)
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
            for part in _parts(name):
                values[f"{name}_{part}"] = getattr(duration, part) if duration else None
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
                name: Duration(*(getattr(self, f"{name}_{part}") for part in _parts(name)))
                for name in DURATIONS
                if getattr(self, f"{name}_days") is not None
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
