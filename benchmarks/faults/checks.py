"""What must hold once the faults are over, and proof that each check can fail."""

import hashlib
import time
from collections import Counter
from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.models import Count, F

from benchmarks.faults.clients import Clients
from tests.system.handlers.probe import RESULT
from trialweb.audit.models import AuditEntry, Chain
from trialweb.audit.services import record
from trialweb.audit.verifying import trail_faults
from trialweb.jobs.leases import WORKER_LOST
from trialweb.jobs.models import Job, State
from trialweb.predictions.refresh import due_predictors
from trialweb.reads.models import FeatureSet, Mask, Measurement
from trialweb.scans.models import Scan
from trialweb.storage import store
from trialweb.trials.models import Trial
from workers.sweep import SWEEP_SECONDS

CRASHER = "always crashes"


def is_settled() -> bool:
    """With nothing left for the sweep to ask for, or stopping the workers could catch a job midway."""
    count = Job.objects.count()
    if Job.objects.unfinished().exists() or due_predictors().exists():
        return False
    time.sleep(2 * SWEEP_SECONDS)
    return Job.objects.count() == count


def problems(clients: Clients, probes: list[int]) -> list[str]:
    return [*_jobs(probes), *_acknowledged(clients), *_files(), *_trail(), *clients.surprises]


def _jobs(probes: list[int]) -> Iterator[str]:
    for job in Job.objects.exclude(state=State.SUCCEEDED).exclude(title=CRASHER):
        yield f"unfinished: job {job.pk} ({job.kind}) is {job.state}. {job.message}"
    for job in Job.objects.filter(title=CRASHER):
        if (job.state, job.message, job.attempt) != (State.FAILED, WORKER_LOST, job.last_attempt):
            yield f"hidden: the job that always crashes is {job.state} after {job.attempt} attempts"
    results = Counter(AuditEntry.objects.filter(action=RESULT).values_list("subject_id", flat=True))
    for pk in probes:
        if results[pk] != 1:
            yield f"{'doubled' if results[pk] else 'lost'}: probe {pk} has {results[pk]} results"


def _acknowledged(clients: Clients) -> Iterator[str]:
    scans = Counter(Scan.objects.values_list("study__timepoint", flat=True))
    for visit, count in clients.uploads.items():
        if scans[visit] != count:
            yield f"upload: timepoint {visit} has {scans[visit]} scans"
    sizes = dict(Measurement.objects.values_list("pk", "size_mm"))
    for pk, size in clients.measurements.items():
        if abs(float(sizes.get(pk) or 0) - size) > 1e-6:
            yield f"measurement: {pk} was acknowledged as {size} mm, and is {sizes.get(pk)}"
    for drawn in Measurement.objects.exclude(scan=None).annotate(count=Count("masks")).exclude(count=1):
        yield f"mask: measurement {drawn.pk} has {drawn.count} masks"
    for mask in Mask.objects.filter(feature_sets=None):
        yield f"features: mask {mask.pk} has none"
    for twice in FeatureSet.objects.values("mask", "name").annotate(count=Count("pk")).filter(count__gt=1):
        yield f"features: {twice}"


def _files() -> Iterator[str]:
    folder = Path(settings.DATA_DIR, "files")
    for path in folder.glob("??/*"):
        if not path.name.startswith(hashlib.sha256(path.read_bytes()).hexdigest()):
            yield f"half-written: {path.name}"
    named = [
        *(entry.after["file"] for entry in AuditEntry.objects.filter(action=RESULT)),
        *Scan.objects.values_list("volume_file", flat=True),
        *Scan.objects.values_list("study__dicom_file", flat=True),
        *Mask.objects.values_list("file", flat=True),
    ]
    yield from (f"missing: {name}" for name in named if not (folder / name).exists())


def _trail() -> Iterator[str]:
    return (f"trail: {fault}" for fault in trail_faults(Trial.objects.values_list("pk", flat=True)))


def blind_spots(clients: Clients, probes: list[int]) -> list[str]:
    """Does each kind of damage on purpose, and names those that go unnoticed. The data is spoilt after."""
    job = Job.objects.get(pk=probes[0])
    entry = AuditEntry.objects.filter(action=RESULT, subject_id=job.pk)[0]
    folder = Path(settings.DATA_DIR, "files")
    damage: dict[str, Callable[[], object]] = {
        "unfinished": lambda: Job.objects.filter(pk=job.pk).update(state=State.RUNNING),
        "hidden": lambda: Job.objects.filter(title=CRASHER).update(state=State.QUEUED),
        "doubled": lambda: record(None, RESULT, job, after=entry.after),
        "lost": lambda: probes.append(0),
        "upload": lambda: clients.uploads.update({0: 1}),
        "measurement": lambda: clients.measurements.update({0: 12}),
        "half-written": lambda: (folder / store(BytesIO(b"whole"), ".probe")).write_bytes(b"who"),
        "missing": (folder / entry.after["file"]).unlink,
        "trail": lambda: Chain.objects.update(length=F("length") + 1),
    }
    with transaction.atomic():
        for do in damage.values():
            do()
    noticed = {problem.partition(":")[0] for problem in problems(clients, probes)}
    return [f"blind: the check for '{kind}' noticed nothing" for kind in damage if kind not in noticed]
