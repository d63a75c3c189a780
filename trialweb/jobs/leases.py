"""A job's life in a worker. Each step is one conditional update, so a repeated message does nothing."""

from collections.abc import Callable
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from trialweb.jobs.models import Job, JobQuerySet, State
from trialweb.jobs.services import BACK_IN_THE_QUEUE, first_resend_seconds, send, send_on_commit
from trialweb.trials.changes import lock_trial

WORKER_LOST = (
    "The worker stopped during each attempt at this job. It may have run out of memory, "
    "or the server was shut down."
)


def claim(job_id: int) -> Job | None:
    with transaction.atomic():
        won = (
            Job.objects.filter(pk=job_id)
            .ready()
            .update(
                state=State.RUNNING,
                attempt=F("attempt") + 1,
                lease_until=_lease_end(),
                started_at=timezone.now(),
                progress=0,
                message="",
            )
        )
        return Job.objects.select_related("trial", "patient").get(pk=job_id) if won else None


def renew(job: Job, progress: float, message: str) -> bool:
    """False once the job has been given to another worker."""
    return bool(_held(job).update(lease_until=_lease_end(), progress=progress, message=message))


def succeed(job: Job, store_results: Callable[[], str | None]) -> None:
    """Commit the results, their follow-up jobs and the success together, or none of them."""
    with transaction.atomic():
        lock_trial(job.trial_id)
        if _held(job).update(state=State.SUCCEEDED, progress=1, message="", finished_at=timezone.now()):
            if message := store_results():
                Job.objects.filter(pk=job.pk).update(message=message)
            send_on_commit(Job.objects.filter(waits_for=job))


def fail(job: Job, message: str, *, retryable: bool) -> None:
    with transaction.atomic():
        now = timezone.now()
        if _held(job).update(state=State.FAILED, message=message, retryable=retryable, finished_at=now):
            job.followers.update(message=f"Waiting for a job that failed: {job.title}.")


def postpone(job: Job, message: str) -> None:
    """Hand the job back for a while. This attempt does not count against it."""
    later = {"resend_at": timezone.now() + timedelta(seconds=first_resend_seconds())}
    _held(job).update(message=message, last_attempt=F("last_attempt") + 1, **BACK_IN_THE_QUEUE | later)


def recover() -> None:
    """Requeue jobs whose worker has gone, and send again those that no worker has taken."""
    now = timezone.now()
    for job in Job.objects.filter(state=State.RUNNING, lease_until__lt=now):
        if job.attempt >= job.last_attempt:
            fail(job, WORKER_LOST, retryable=True)
        else:
            still_expired = _held(job).filter(lease_until__lt=now)
            still_expired.update(message="Its worker stopped; trying again.", **BACK_IN_THE_QUEUE)
    send(Job.objects.filter(Q(resend_at=None) | Q(resend_at__lt=now)))


def _held(job: Job) -> JobQuerySet:
    return Job.objects.filter(pk=job.pk, state=State.RUNNING, attempt=job.attempt)


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.JOB_LEASE_SECONDS)
