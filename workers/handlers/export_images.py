"""One read's images, masks and measurements at one timepoint, as a ZIP."""

from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import TemporaryFile

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage

from analysis.imaging.deidentify import Pseudonym
from analysis.imaging.export import ExportedScan, Finding, Heading, Line, Outline, write_export
from trialweb.jobs.models import Job, State
from trialweb.reads.exports import file_of, jobs_for
from trialweb.reads.models import Mask, Measurement, OrganRegion
from trialweb.scans.models import Scan
from trialweb.scans.voxels import load_region, load_volume
from trialweb.storage import local_copy
from workers.handlers import Progress, StoreResults


def run(job: Job, progress: Progress) -> StoreResults:
    given, scratch = job.arguments, settings.FILE_UPLOAD_TEMP_DIR
    phases = dict(given["scans"])
    rows = Scan.objects.filter(pk__in=phases).select_related("study")
    heading = Heading(given["reader"], given["visit"], given["simulated"])
    with ExitStack() as copies, TemporaryFile(dir=scratch) as file:
        scans = {scan.pk: _exported(scan, at, phases[scan.pk], copies) for at, scan in enumerate(rows, 1)}
        findings = [*_lesions(job, scans), *_organs(job, scans)]
        limits = write_export(
            file, list(scans.values()), findings, heading, scratch=scratch, progress=progress
        )
        default_storage.save(file_of(job), File(file))
    # Each holds a whole study, and can be made again.
    for outdated in jobs_for(given["read"], given["timepoint"]).filter(state=State.SUCCEEDED, pk__lt=job.pk):
        default_storage.delete(file_of(outdated))
    return lambda: " ".join(limits)


def _exported(scan: Scan, number: int, phase: str, copies: ExitStack) -> ExportedScan:
    dicom = copies.enter_context(local_copy(scan.study.dicom_file)) if scan.study.dicom_file else None
    name = f"scan-{number}-{phase}" if phase else f"scan-{number}"
    return ExportedScan(name, load_volume(scan), scan.series_uid, dicom)


def _lesions(job: Job, scans: dict[int, ExportedScan]) -> Iterator[Finding]:
    masks = {mask.measurement_id: mask for mask in Mask.objects.filter(pk__in=job.arguments["masks"])}
    for measurement_id, name, organ, role in job.arguments["measurements"]:
        found = Measurement.objects.get(pk=measurement_id)
        mask, scan = masks.get(found.pk), scans.get(found.scan_id or 0)
        sizes = {"recorded size": found.size_mm, "recorded viable size": found.viable_mm}
        recorded = [f"{title} {value} mm" for title, value in sizes.items() if value is not None]
        yield Finding(
            name,
            _tracking_uid(job, f"lesion {found.lesion_id}"),
            organ,
            outline=_outline(scan, mask) if mask and scan else None,
            lines=[
                Line(kind, scans[on.pk], ends) for kind, (on, ends) in found.drawn.items() if on.pk in scans
            ],
            remark="; ".join([role, found.status, *recorded]),
        )


def _organs(job: Job, scans: dict[int, ExportedScan]) -> Iterator[Finding]:
    for region in OrganRegion.objects.filter(pk__in=job.arguments["regions"]).order_by("pk"):
        yield Finding(
            region.organ,
            _tracking_uid(job, f"{region.organ} of read {region.read_id}"),
            region.organ,
            is_lesion=False,
            outline=_outline(scans[region.scan_id], region),
            remark="reference region",
        )


def _outline(scan: ExportedScan, mask: Mask | OrganRegion) -> Outline:
    is_readers = mask.method in (Mask.CORRECTED, Mask.UPLOADED)
    return Outline(scan, load_region(mask.file), "" if is_readers else mask.method)


def _tracking_uid(job: Job, subject: str) -> str:
    """The same at every timepoint, and in no other trial or installation."""
    return Pseudonym("", bytes.fromhex(job.trial.uid_key), 0).uid(subject)
