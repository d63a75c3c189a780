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
    try:
        with arriving_by(Route.WORKER, f"job {job.pk}, {job.kind}"), _lease_kept(job) as progress:
            store_results = import_module(f"workers.handlers.{job.kind}").run(job, progress)
            # The database may have dropped this connection during a long job.
            close_old_connections()
            leases.succeed(job, store_results)
    except LeaseLost:
        logger.warning("Job %s was cancelled, or passed to another worker, while it ran here.", job.pk)
    except InputError as error:
        leases.fail(job, str(error), retryable=False)
    except Exception:
        logger.exception("Job %s (%s) failed.", job.pk, job.kind)
        close_old_connections()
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
