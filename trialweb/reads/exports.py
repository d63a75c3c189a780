"""The ZIP of one read at one timepoint. A worker makes it, and it is kept until the read changes."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import QuerySet
from django.http import FileResponse
from django.utils.text import slugify

from analysis.errors import InputError
from trialweb.jobs.models import Job, Queue, State
from trialweb.jobs.services import BACK_IN_THE_QUEUE, MAX_ATTEMPTS, JobKind, send_on_commit
from trialweb.reads.locks import kept_rows
from trialweb.reads.models import Mask, Measurement, OrganRegion, Read
from trialweb.scans.services import scans_at
from trialweb.trials.models import Timepoint

EXPORT_IMAGES = JobKind("export_images", Queue.LONG)


def file_of(job: Job) -> str:
    """Named by the hash of what it is made from."""
    return f"exports/{job.key}.zip"


def jobs_for(read_id: int, timepoint_id: int) -> QuerySet[Job]:
    of_kind = Job.objects.filter(kind=EXPORT_IMAGES.name)
    return of_kind.filter(arguments__read=read_id, arguments__timepoint=timepoint_id)


@dataclass(frozen=True)
class ImageExport:
    """The caller checks that its user may export, and may see the patient."""

    read: Read
    timepoint: Timepoint

    def job(self) -> Job | None:
        """The job for the read as it stands now, unless that has not been asked for."""
        inputs = self._inputs()
        job = next(
            (job for job in jobs_for(self.read.pk, self.timepoint.pk) if job.arguments == inputs), None
        )
        return None if job is None or _is_removed(job) else job

    @transaction.atomic
    def request(self) -> Job:
        inputs = self._inputs()
        if not inputs["scans"]:
            raise InputError(f"{self.timepoint} has no scans to export.")
        job = EXPORT_IMAGES.enqueue(self.read.patient, f"Export the images of {self.timepoint}", **inputs)
        if _is_removed(job):
            again = Job.objects.filter(pk=job.pk)
            fresh = {"last_attempt": job.attempt + MAX_ATTEMPTS, "message": "", "finished_at": None}
            again.filter(state=State.SUCCEEDED).update(**fresh, **BACK_IN_THE_QUEUE)
            send_on_commit(again)
            job.refresh_from_db()
        return job

    def download(self, job: Job) -> FileResponse:
        patient = self.read.patient
        name = slugify(f"{patient.code} {self.timepoint}{' simulated' if patient.trial.simulated else ''}")
        file = default_storage.open(file_of(job))
        return FileResponse(file, as_attachment=True, filename=f"{name or 'images'}.zip")

    def _inputs(self) -> dict[str, Any]:
        """Clinical rows are never overwritten, so their ids stand for their content."""
        scans = scans_at(self.timepoint)
        kept = partial(kept_rows, as_signed=self.read.patient.trial.central_review)
        measurements = Measurement.objects.filter(
            kept("lesion__read", "timepoint"), lesion__read=self.read, timepoint=self.timepoint
        )
        lesions = ("pk", "lesion__name", "lesion__organ", "lesion__role")
        masks = Mask.objects.filter(
            kept("measurement__lesion__read", "measurement__timepoint"), measurement__in=measurements
        )
        regions = OrganRegion.objects.filter(
            kept("read", "scan__study__timepoint"), read=self.read, scan__in=scans
        )
        return {
            "read": self.read.pk,
            "timepoint": self.timepoint.pk,
            "reader": self.read.name,
            "visit": self.timepoint.name,
            "simulated": self.read.patient.trial.simulated,
            "scans": [list(row) for row in scans.values_list("pk", "phase")],
            "measurements": [list(row) for row in measurements.order_by("lesion_id").values_list(*lesions)],
            "masks": sorted(masks.values_list("pk", flat=True)),
            "regions": sorted(regions.values_list("pk", flat=True)),
        }


def _is_removed(job: Job) -> bool:
    return job.state == State.SUCCEEDED and not default_storage.exists(file_of(job))
