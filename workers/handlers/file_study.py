"""From a confirmed inbox entry to a study at its timepoint."""

from datetime import timedelta
from zipfile import ZipFile, ZipInfo

from django.core.files.storage import default_storage
from django.db import transaction

from analysis.errors import InputError
from analysis.imaging.deidentify import Pseudonym, deidentify
from analysis.imaging.elements import parse
from analysis.imaging.pixels import Pixels
from trialweb.jobs.models import Job
from trialweb.review.drafts import follow_quality
from trialweb.scans.inbox import delete_files
from trialweb.scans.models import Entry, ImportedMask, Study
from trialweb.scans.pseudonyms import pseudonym_of
from trialweb.scans.services import add_masks, add_study, summary_of
from trialweb.storage import scratch_file, store
from trialweb.trials.models import Patient
from workers.handlers import Progress, StoreResults


class _KeepingUids(Pseudonym):
    """The inbox has already mapped them, with the same key."""

    def uid(self, original: str) -> str:
        return original


def run(job: Job, progress: Progress) -> StoreResults:
    entry, patient = _entry(job), job.patient
    assert patient
    scans, masks = entry.scans, []
    for scan, series, phase in zip(scans, entry.series, entry.phases or [""] * len(scans), strict=True):
        scan.volume_file, scan.phase = _stored(scan.volume_file, ".npy"), phase
        masks += [
            (scan, ImportedMask(file=_stored(mask["file"], ".npz"), **mask["fields"]))
            for mask in series["masks"]
        ]
    volumes = [each | {"patient_id": pseudonym_of(patient).patient_id} for each in entry.report["volumes"]]
    study = Study(
        created_by_id=job.arguments["user"],
        uid=entry.uid,
        source_patient=entry.source_patient,
        dicom_file=_dicom_of(entry, patient, progress),
        shifted_date=entry.date_in_files and entry.date_in_files + timedelta(patient.date_shift_days),
        report=entry.report | {"volumes": volumes},
        notes=entry.report["problems"],
        versions=entry.versions,
    )

    def store_results() -> str:
        timepoint = _entry(job).timepoint
        assert timepoint
        study.timepoint = timepoint
        summary = summary_of(len(add_study(study, scans, is_confirmed=True)), add_masks(timepoint, masks))
        follow_quality(timepoint.patient)
        Entry.objects.filter(pk=entry.pk).update(outcome="filed")
        transaction.on_commit(lambda: delete_files(entry), robust=True)
        return summary

    return store_results


def _entry(job: Job) -> Entry:
    entry = Entry.objects.open().filter(job=job).first()
    if entry is None:
        raise InputError("The study has since been discarded or confirmed again.")
    if entry.timepoint is None:
        raise InputError("The timepoint was removed before its study was stored.")
    return entry


def _stored(name: str, suffix: str) -> str:
    with default_storage.open(name) as file:
        return store(file, suffix)


def _dicom_of(entry: Entry, patient: Patient, progress: Progress) -> str:
    """The entry's files under the patient's own pseudonym and date shift."""
    if not default_storage.exists(entry.file("dicom.zip")):
        return ""
    own = pseudonym_of(patient)
    pseudonym = _KeepingUids(own.patient_id, own.uid_key, own.date_shift_days - entry.date_shift_days)
    with default_storage.open(entry.file("dicom.zip")) as waiting, scratch_file() as filed:
        with ZipFile(waiting) as source, ZipFile(filed, "w") as target:
            for number, name in enumerate(names := source.namelist()):
                progress(number / len(names), "Filing")
                file = parse(source.read(name))
                pixels = Pixels(file).image_only() if "PixelData" in file.elements else None
                target.writestr(ZipInfo(name), deidentify(file, pixels, pseudonym))
        return store(filed, ".zip")
