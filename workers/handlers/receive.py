"""From a raw upload to a de-identified inbox entry for each of its studies."""

import hashlib
import uuid
from collections import Counter
from datetime import timedelta
from typing import IO, Any

from django.template.defaultfilters import pluralize

from trialweb.jobs.models import Job
from trialweb.provenance import library_versions
from trialweb.scans import inbox
from trialweb.scans.codes import Clue, Codes
from trialweb.scans.models import Entry
from trialweb.scans.pseudonyms import inbox_pseudonym, keyed_hash
from trialweb.storage import keep
from trialweb.trials.models import new_date_shift
from workers.handlers import Progress, StoreResults
from workers.staging import StagedSeries, StagedStudy, Upload, delete_upload_on_commit, staged

MOST_PROBLEMS = 10


def run(job: Job, progress: Progress) -> StoreResults:
    shift, codes = new_date_shift(), Codes(job.trial)
    with staged(job, progress, lambda source_id: inbox_pseudonym(job.trial, shift)) as upload:
        entries = [_entry(job, upload, study, shift, codes) for study in upload.studies.values()]

    def store_results() -> str:
        outcomes = Counter(inbox.add_entry(entry) for entry in entries)
        for entry in entries:
            if entry.pk is None:
                inbox.delete_files(entry)
        delete_upload_on_commit(job)
        counts = [
            f"{count} stud{pluralize(count, 'y,ies')} {outcome}." for outcome, count in outcomes.items()
        ]
        return " ".join([*counts, *upload.report.problems[:MOST_PROBLEMS]])

    return store_results


def _entry(job: Job, upload: Upload, study: StagedStudy, shift: int, codes: Codes) -> Entry:
    entry = Entry(
        trial=job.trial,
        created_by_id=job.arguments["user"],
        upload=job,
        token=uuid.uuid4().hex,
        uid=study.uid,
        source_patient=keyed_hash(job.trial, study.source_id),
        date_shift_days=shift,
        shifted_date=study.date and study.date + timedelta(shift),
        clues=_clues(job, study, codes),
        report=upload.report_of(study),
        versions=library_versions(),
    )
    entry.series = [_series(entry, upload, each, number) for number, each in enumerate(study.series)]
    if dicom := upload.dicom.get(study.uid):
        _keep(entry, "dicom.zip", dicom)
    return entry


def _series(entry: Entry, upload: Upload, series: StagedSeries, number: int) -> dict[str, Any]:
    masks = [
        {
            "digest": hashlib.sha256(mask.file.read()).hexdigest(),
            "file": _keep(entry, f"{number}-{index}.npz", mask.file),
            "fields": mask.fields,
        }
        for index, mask in enumerate(upload.masks.get(series.name, []))
    ]
    scan = series.fields | {"volume_file": _keep(entry, f"{number}.npy", series.voxels.file)}
    return {"scan": scan, "digest": series.voxels.digest, "masks": masks}


def _keep(entry: Entry, part: str, file: IO[bytes]) -> str:
    return keep(entry.file(part), file)


def _clues(job: Job, study: StagedStudy, codes: Codes) -> list[Clue]:
    sent = job.arguments["clues"]
    clues = [*codes.in_patient_id(study.source_id), *sent.get("", [])]
    for folders in sorted(study.folders):
        numbered = folders and folders[-1].startswith(inbox.NUMBERED_FOLDER)
        clues += (
            sent.get(folders[-1].removeprefix(inbox.NUMBERED_FOLDER), [])
            if numbered
            else codes.in_path(folders)
        )
    return list(dict.fromkeys(Clue(*clue) for clue in clues))
