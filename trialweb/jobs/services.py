"""Asking for work."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.http import Http404
from django.utils import timezone

from analysis.errors import InputError
from trialweb.accounts.models import User
from trialweb.jobs import broker
from trialweb.jobs.models import Job, JobQuerySet, Queue, State
from trialweb.provenance import fingerprint
from trialweb.trials.changes import membership_of, user_change
from trialweb.trials.models import Patient, Trial
from trialweb.trials.roles import Right

MAX_ATTEMPTS = 3
FIRST_RESEND_SECONDS = 10
LONGEST_RESEND_SECONDS = 120
BACK_IN_THE_QUEUE = {"state": State.QUEUED, "progress": 0, "sends": 0, "resend_at": None, "ready_at": None}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class JobKind:
    """`name` is also the module in `workers.handlers` that does the work."""

    name: str
    queue: Queue

    # Or a sweep could find the job before the list of those it waits for.
    @transaction.atomic(savepoint=False)
    def enqueue(
        self, scope: Trial | Patient, title: str, *, after: Iterable[Job] = (), **arguments: Any
    ) -> Job:
        """Write the job in the caller's transaction. Workers hear of it once that commits."""
        trial_id, patient = (scope.pk, None) if isinstance(scope, Trial) else (scope.trial_id, scope)
        job, is_new = Job.objects.get_or_create(
            key=self._key(scope, arguments),
            defaults={
                "trial_id": trial_id,
                "patient": patient,
                "kind": self.name,
                "arguments": arguments,
                "title": title,
                "queue": self.queue,
                "last_attempt": MAX_ATTEMPTS,
            },
        )
        if is_new:
            job.waits_for.add(*after)
            send_on_commit(Job.objects.filter(pk=job.pk))
        return job

    def ensure(self, scope: Trial | Patient, title: str, **arguments: Any) -> None:
        """For a sweep, which asks for the same job every time and must not take the write lock for that."""
        if not Job.objects.filter(key=self._key(scope, arguments)).exists():
            self.enqueue(scope, title, **arguments)

    def _key(self, scope: Trial | Patient, arguments: dict[str, Any]) -> str:
        ids = (scope.pk, None) if isinstance(scope, Trial) else (scope.trial_id, scope.pk)
        return fingerprint([*ids, self.name, arguments])


def send(jobs: JobQuerySet) -> None:
    """Wake a worker for each of these that is ready, and note when to try again if none takes it."""
    for job in jobs.ready().order_by("id").only("queue", "sends", "ready_at"):
        if not _take_turn_to_send(job):
            continue
        try:
            broker.wake_worker(job.pk, job.queue)
        except Exception as error:
            # The error's own text may hold the broker's password.
            logger.warning("The broker is unreachable (%s); jobs will be sent later.", type(error).__name__)
            # The next sweep sends this one and the rest, which would each wait for the same timeout now.
            Job.objects.filter(pk=job.pk).update(sends=job.sends, resend_at=None)
            return


def first_resend_seconds() -> float:
    """A lost message is made good no later than a lost worker."""
    return float(min(FIRST_RESEND_SECONDS, settings.JOB_LEASE_SECONDS / 2))


def _take_turn_to_send(job: Job) -> bool:
    # Doubling keeps a long backlog from filling the broker with repeats.
    wait = min(first_resend_seconds() * 2 ** min(job.sends, 10), LONGEST_RESEND_SECONDS)
    now, unsent = timezone.now(), Job.objects.filter(pk=job.pk, sends=job.sends)
    resend_at = now + timedelta(seconds=wait)
    return bool(unsent.update(sends=job.sends + 1, resend_at=resend_at, ready_at=job.ready_at or now))


def send_on_commit(jobs: JobQuerySet) -> None:
    transaction.on_commit(lambda: send(jobs), robust=True)


def cancel(jobs: JobQuerySet) -> None:
    """A worker that holds one stops at its next report of progress, and stores nothing."""
    open_jobs = Job.objects.filter(pk__in=jobs.values("pk")).unfinished()
    open_jobs.update(state=State.CANCELLED, message="", finished_at=timezone.now())


def retry(actor: User, job: Job, *, in_sight: JobQuerySet | None = None) -> None:
    """A limited member can retry only what is `in_sight`: seeing a patient is not seeing all their jobs."""
    with user_change(actor, Right.RETRY, job.patient or job.trial) as change:
        is_in_sight = in_sight is not None and in_sight.filter(pk=job.pk).exists()
        if not is_in_sight and membership_of(actor, job.trial_id).is_limited:
            raise Http404
        job.refresh_from_db()
        if job.state != State.FAILED:
            raise InputError("Only a failed job can be retried.")
        if not job.retryable:
            raise InputError(f"Another attempt would end the same way. {job.message}")
        change.edit(
            "job retried",
            job,
            last_attempt=job.attempt + MAX_ATTEMPTS,
            message="",
            finished_at=None,
            **BACK_IN_THE_QUEUE,
        )
        job.followers.update(message="")
        send_on_commit(Job.objects.filter(pk=job.pk))
