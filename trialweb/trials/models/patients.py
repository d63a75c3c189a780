"""Patients, and who may see each."""

import secrets
from typing import Self

from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Lower
from django.urls import reverse

from trialweb.accounts.models import User
from trialweb.trials.models.members import BLINDED, Membership
from trialweb.trials.models.trials import Site, Trial
from trialweb.trials.models.versioned import CURRENT, Versioned
from trialweb.trials.prebuilt import Among
from trialweb.trials.roles import Role


def new_date_shift() -> int:
    return -(365 + secrets.randbelow(3285))


class PatientQuerySet(models.QuerySet["Patient"]):
    def visible_to(self, user: User) -> Self:
        """Everything clinical is reached through this filter."""
        return self.filter(Among(_visible_to, user.pk))


def _visible_to(user_id: int) -> PatientQuerySet:
    adjudicator, judging = Q(role=Role.ADJUDICATOR), Q(seat=Seat.ADJUDICATOR)
    assigned = Assignment.objects.filter(CURRENT, user=user_id, patient=OuterRef(OuterRef("pk")))
    # A seat counts only in the role that it was given for, or a reader could go on to see both reads.
    seated = (adjudicator & Exists(assigned.filter(judging))) | (
        ~adjudicator & Exists(assigned.exclude(judging))
    )
    at_site = Q(site=OuterRef("site")) | (Q(site=None) & ~Q(role=Role.SITE))
    memberships = Membership.objects.filter(user=user_id, trial=OuterRef("trial"))
    return Patient.objects.filter(Exists(memberships.filter(at_site, ~BLINDED | seated)))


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
