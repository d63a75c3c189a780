"""Runs one job: claim it, work outside any transaction under a lease, then commit."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import close_old_connections, connection

from analysis.errors import InputError
from trialweb.audit.routes import Route, arriving_by
from trialweb.jobs import leases
from trialweb.jobs.models import Job
from trialweb.jobs.outages import WAITING_FOR_ROOM, is_database_away, is_disk_full
from trialweb.storage import DamagedFile, StorageUnavailable
from workers.handlers import Progress

UNEXPECTED = "Something went wrong in the worker, and nothing was stored. The server's log has the details."
PROGRESS_SECONDS = 0.5

logger = logging.getLogger(__name__)


class LeaseLost(Exception):
    pass


def run_job(job_id: int) -> None:
    close_old_connections()
    job = leases.claim(job_id)
    if job is None:
        return
    named = {"job": job.pk, "kind": job.kind, "queue": job.queue, "attempt": job.attempt}
    logger.info("Job started", extra=named)
    start, outcome = time.monotonic(), "done"
    try:
        with arriving_by(Route.WORKER, f"job {job.pk}, {job.kind}"), _lease_kept(job) as progress:
            store_results = import_module(f"workers.handlers.{job.kind}").run(job, progress)
            # The database may have dropped this connection during a long job.
            close_old_connections()
            leases.succeed(job, store_results)
    except LeaseLost:
        outcome = "lease lost"
        logger.warning("Job %s was cancelled, or passed to another worker, while it ran here.", job.pk)
    except Exception as error:
        outcome = "refused" if isinstance(error, InputError) else "error"
        close_old_connections()
        _settle(job, error)
    logger.info(
        "Job ended", extra=named | {"outcome": outcome, "seconds": round(time.monotonic() - start, 3)}
    )


def _settle(job: Job, error: Exception) -> None:
    """If the database cannot take this either, the lease runs out and the job is tried again."""
    # First, since a full disk may come worded as a refusal, which would discard the job's upload.
    if is_disk_full(error):
        logger.error("The disk is full. Job %s waits for room.", job.pk)
        leases.postpone(job, WAITING_FOR_ROOM)
    elif isinstance(error, StorageUnavailable):
        leases.postpone(job, "Waiting for the file storage, which cannot be reached.")
    elif isinstance(error, DamagedFile):
        leases.fail(job, str(error), retryable=True)
    elif isinstance(error, InputError):
        leases.fail(job, str(error), retryable=False)
    elif is_database_away(error) and job.attempt < job.last_attempt:
        logger.error("Job %s lost the database, and will be tried again.", job.pk, exc_info=error)
    else:
        logger.error("Job %s (%s) failed.", job.pk, job.kind, exc_info=error)
        leases.fail(job, UNEXPECTED, retryable=True)


@contextmanager
def _lease_kept(job: Job) -> Iterator[Progress]:
    """A thread renews the lease and writes the latest progress, so a long library call keeps its job."""
    latest = (0.0, "")
    done, lost = threading.Event(), threading.Event()

    def progress(fraction: float, message: str) -> None:
        nonlocal latest
        if lost.is_set():
            raise LeaseLost
        latest = (fraction, message)

    def renew() -> None:
        written, written_at = latest, time.monotonic()
        while not done.wait(PROGRESS_SECONDS):
            if latest != written or time.monotonic() - written_at > settings.JOB_LEASE_SECONDS / 5:
                written, written_at = latest, time.monotonic()
                try:
                    if not leases.renew(job, *written):
                        lost.set()
                except DatabaseError:
                    logger.warning("Could not renew the lease of job %s.", job.pk)
                    connection.close()
        connection.close()

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield progress
    finally:
        done.set()
        renewer.join()
