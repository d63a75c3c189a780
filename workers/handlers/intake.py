"""From a raw upload at a timepoint to a de-identified study, its volumes and its masks."""

from datetime import timedelta

from analysis.errors import InputError
from analysis.imaging.intake import Target
from trialweb.accounts.models import User
from trialweb.jobs.models import Job
from trialweb.provenance import library_versions
from trialweb.review import replacements
from trialweb.review.drafts import follow_quality
from trialweb.scans.codes import Codes
from trialweb.scans.models import ImportedMask, Scan, Study
from trialweb.scans.pseudonyms import keyed_hash, pseudonym_of
from trialweb.scans.services import add_masks, add_study, refuse_if_elsewhere, scans_at, summary_of
from trialweb.storage import store
from trialweb.trials.changes import worker_change
from trialweb.trials.models import Timepoint
from workers.handlers import Progress, StoreResults
from workers.staging import StagedStudy, Upload, delete_upload_on_commit, staged


def run(job: Job, progress: Progress) -> StoreResults:
    timepoint = _timepoint(job)
    scans = {
        f"scan-{scan.pk}": scan for scan in scans_at(timepoint).exclude(study=job.arguments.get("replaces"))
    }
    existing = [
        Target(name, scan.geometry, scan.frame_of_reference_uid, scan.series_uid, scan.sop_instance_uids)
        for name, scan in scans.items()
    ]
    with staged(job, progress, lambda source_id: pseudonym_of(timepoint.patient), existing) as upload:
        _check(upload, timepoint)
        studies = []
        for each in upload.studies.values():
            own = {one.name: Scan(volume_file=one.voxels.store(), **one.fields) for one in each.series}
            studies.append((_study(job, upload, each, timepoint), list(own.values())))
            scans |= own
        masks = [
            (scans[name], ImportedMask(file=store(mask.file, ".npz"), **mask.fields))
            for name, found in upload.masks.items()
            for mask in found
        ]

    def store_results() -> str:
        current = _timepoint(job)
        for study, _ in studies:
            study.timepoint = current
        if "replaces" in job.arguments:
            volumes = _replace(job, studies, upload.report.problems)
        else:
            volumes = sum(len(add_study(study, its_scans)) for study, its_scans in studies)
        follow_quality(current.patient)
        delete_upload_on_commit(job)
        return " ".join([summary_of(volumes, add_masks(current, masks)), *upload.report.problems])

    return store_results


def _replace(job: Job, studies: list[tuple[Study, list[Scan]]], problems: list[str]) -> int:
    """A refusal undoes the whole transaction, so the earlier study stays."""
    old = Study.objects.get(pk=job.arguments["replaces"])
    with worker_change(old.timepoint.patient) as change:
        change.actor, change.reason = User.objects.get(pk=job.arguments["user"]), job.arguments["reason"]
        replacements.check_replaceable(old, change.reason)
        replacements.check_whole(problems)
        # First, so that a series which is in both is stored again as part of the new study.
        replacements.set_aside(change, old)
        stored = [scan for study, scans in studies for scan in add_study(study, scans, replacing=old)]
        before, after = (
            {(each.volume_file, each.geometry) for each in own} for own in (old.scans.all(), stored)
        )
        if not after or after == before:
            raise InputError("The replacement holds no scan that is new here, so the earlier study stays.")
        replacements.record_replacement(change, old, stored[0].study)
        return len(stored)


def _timepoint(job: Job) -> Timepoint:
    try:
        return Timepoint.objects.select_related("patient__trial").get(pk=job.arguments["timepoint"])
    except Timepoint.DoesNotExist:
        raise InputError("The timepoint was removed before its study was stored.") from None


def _check(upload: Upload, timepoint: Timepoint) -> None:
    """Each NIfTI or NRRD image is a study of its own, so several may be the phases of one visit."""
    advice = "Upload it on the Scans tab, which sorts them."
    if upload.report.patient_count > 1:
        raise InputError(f"This ZIP holds images of {upload.report.patient_count} patients. {advice}")
    if (count := len(upload.studies.keys() & upload.dicom.keys())) > 1:
        raise InputError(f"This ZIP holds {count} studies. {advice}")
    for study in upload.studies.values():
        refuse_if_elsewhere(timepoint, study.uid, {series.voxels.digest for series in study.series})


def _study(job: Job, upload: Upload, study: StagedStudy, timepoint: Timepoint) -> Study:
    report, dicom = upload.report_of(study), upload.dicom.get(study.uid)
    notes = list(report["problems"])
    if study.date and timepoint.date and study.date != timepoint.date:
        notes.append(
            "The date in the files is not this timepoint's. The site may have shifted it; check the study."
        )
    named = {clue.patient for clue in Codes(job.trial).in_patient_id(study.source_id) if clue.is_strong}
    if named and timepoint.patient_id not in named:
        notes.append("The patient ID in these files holds the code of another patient. Check whose it is.")
    return Study(
        created_by_id=job.arguments["user"],
        uid=study.uid,
        source_patient=keyed_hash(job.trial, study.source_id),
        dicom_file=store(dicom, ".zip") if dicom else "",
        shifted_date=study.date and study.date + timedelta(timepoint.patient.date_shift_days),
        report=report,
        notes=notes,
        versions=library_versions(),
    )
