"""A cheap job that stores one file and one audit entry, and misbehaves as its `act` says."""

import os
import shutil
import signal
import time
from io import BytesIO

from django.conf import settings

from tests.server import wait_until
from trialweb.audit.services import record
from trialweb.jobs import leases
from trialweb.jobs.models import Job
from trialweb.storage import store

RESULT = "probe result"


def run(job, progress):
    act = job.arguments["act"]
    if act == "always crashes":
        os.kill(os.getpid(), signal.SIGKILL)
    if act == "writes to a full disk" and job.attempt == 1:
        wait_until(lambda: not shutil.disk_usage(settings.DATA_DIR).free, 60, "a full disk")
        store(BytesIO(bytes(8 << 20)), ".probe")
    name = store(BytesIO(job.key.encode() * 100), ".probe")
    if act == "outlives its lease" and job.attempt == 1:
        outlive_lease(job)

    def store_results():
        record(None, RESULT, job, after={"file": name, "attempt": job.attempt})
        if act == "dies while storing" and job.attempt == 1:
            os.kill(os.getpid(), signal.SIGKILL)

    return store_results


def outlive_lease(job):
    """As a worker that was frozen: it comes back with a result once another has claimed the job."""
    own, deadline = Job.objects.filter(pk=job.pk, attempt=1), time.monotonic() + 20
    while own.exists() and time.monotonic() < deadline:
        own.update(lease_until=job.created_at)
        leases.recover()
        time.sleep(0.2)
