"""A trial, its settings and its sites."""

import secrets
from copy import copy
from functools import lru_cache
from typing import Any, Self

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse

from analysis.response import CENSORING_RULES, CensoringRules, Protocol
from analysis.response.timetable import Timetable
from trialweb.accounts.models import User


def new_uid_key() -> str:
    return secrets.token_hex(32)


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
