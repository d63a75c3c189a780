from typing import Self

from django.db import models
from django.db.models import Exists, Min, OuterRef, Q
from django.utils import timezone

from trialweb.accounts.models import User
from trialweb.trials.models import SEES_ARM, Membership, Patient, Trial


class Queue(models.TextChoices):
    # A reader is waiting for these, so one worker takes nothing else.
    SHORT = "short"
    LONG = "long"


class State(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded", "Done"
    FAILED = "failed"
    CANCELLED = "cancelled"


class JobQuerySet(models.QuerySet["Job"]):
    def visible_to(self, user: User) -> Self:
        of_visible_patient = Q(patient__in=Patient.objects.visible_to(user))
        # An import that fails may quote a row, arm and all.
        with_arms = Membership.objects.filter(SEES_ARM, user=user).values("trial")
        jobs = self.filter(~Q(kind="import_tables") | Q(trial__in=with_arms))
        return jobs.filter(Q(patient=None) | of_visible_patient, trial__in=Trial.objects.visible_to(user))

    def unfinished(self) -> Self:
        return self.filter(state__in=[State.QUEUED, State.RUNNING])

    def ready(self) -> Self:
        """Queued, with every job that it waits for done."""
        awaited = Job.objects.filter(followers=OuterRef("pk")).exclude(state=State.SUCCEEDED)
        return self.filter(~Exists(awaited), state=State.QUEUED)

    def queue_age(self) -> float:
        """The longest that a ready job has been waiting for a worker, in seconds."""
        oldest = self.filter(state=State.QUEUED).aggregate(oldest=Min("ready_at"))["oldest"]
        return (timezone.now() - oldest).total_seconds() if oldest else 0


class Job(models.Model):
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="jobs")
    patient = models.ForeignKey(Patient, models.PROTECT, null=True, related_name="jobs")
    kind = models.CharField(max_length=40)
    arguments = models.JSONField()
    # The hash of trial, patient, kind and arguments: the same work is the same job.
    key = models.CharField(max_length=64, unique=True, editable=False)
    title = models.TextField()
    queue = models.CharField(max_length=10, choices=Queue)
    waits_for = models.ManyToManyField("self", symmetrical=False, related_name="followers")

    state = models.CharField(max_length=10, choices=State, default=State.QUEUED)
    progress = models.FloatField(default=0)
    message = models.TextField(blank=True)
    # False when the input itself was refused, so that another attempt would end the same way.
    retryable = models.BooleanField(default=True)
    # Only ever grows, so that a worker which lost its lease can never match again.
    attempt = models.PositiveIntegerField(default=0)
    last_attempt = models.PositiveIntegerField()
    lease_until = models.DateTimeField(null=True)
    sends = models.PositiveIntegerField(default=0)
    resend_at = models.DateTimeField(null=True)

    created_at = models.DateTimeField(auto_now_add=True)
    # Since when nothing but a worker has been missing.
    ready_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    objects = JobQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["state", "trial"])]

    def __str__(self) -> str:
        return self.title

    @property
    def percent(self) -> int:
        return int(100 * self.progress)

    @property
    def seconds(self) -> float | None:
        if not (self.started_at and self.finished_at):
            return None
        return (self.finished_at - self.started_at).total_seconds()
