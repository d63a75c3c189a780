"""Changes to studies and scans."""

from collections.abc import Iterator

from django.db.models import Q, QuerySet
from django.template.defaultfilters import pluralize

from analysis.errors import InputError
from trialweb.accounts.models import User
from trialweb.scans.models import ImportedMask, Scan, Study
from trialweb.storage import hash_of
from trialweb.trials.changes import user_change, worker_change
from trialweb.trials.models import CURRENT, Timepoint
from trialweb.trials.roles import Right


def scans_at(timepoint: Timepoint) -> QuerySet[Scan]:
    return Scan.objects.filter(study__timepoint=timepoint, study__superseded_at=None)


def add_study(
    study: Study, scans: list[Scan], *, is_confirmed: bool = False, replacing: Study | None = None
) -> list[Scan]:
    """Keep the scans that the timepoint does not have yet, and return them.

    `is_confirmed` says that someone has already answered any doubt about whose study it is.
    """
    with worker_change(study.timepoint.patient) as change:
        refuse_if_elsewhere(study.timepoint, study.uid, {hash_of(scan.volume_file) for scan in scans})
        known = {(scan.volume_file, scan.geometry) for scan in scans_at(study.timepoint)}
        new_scans = [scan for scan in scans if (scan.volume_file, scan.geometry) not in known]
        if new_scans:
            study.notes = [*([] if is_confirmed else _doubts(study, replacing)), *study.notes]
            change.add("study stored", study)
        for scan in new_scans:
            scan.study = study
            change.add("scan stored", scan)
        return new_scans


def add_masks(timepoint: Timepoint, masks: list[tuple[Scan, ImportedMask]]) -> int:
    """Keep each mask that the timepoint's copy of its scan does not have yet, and count them."""
    with worker_change(timepoint.patient) as change:
        stored, count = {(scan.volume_file, scan.geometry): scan for scan in scans_at(timepoint)}, 0
        for scan, mask in masks:
            if (scan.volume_file, scan.geometry) not in stored:
                raise InputError("The study was withdrawn before its masks were stored.")
            mask.scan = stored[scan.volume_file, scan.geometry]
            if not mask.scan.imported_masks.filter(file=mask.file).exists():
                change.add("mask uploaded", mask)
                count += 1
        return count


def summary_of(volumes: int, masks: int) -> str:
    parts = [
        f"{count} {noun}{pluralize(count)}" for count, noun in ((volumes, "volume"), (masks, "mask")) if count
    ]
    return f"Stored {' and '.join(parts)}." if parts else "Already stored here; nothing changed."


def withdraw_study(actor: User, study: Study, *, reason: str) -> None:
    with user_change(actor, Right.ENTER, study.timepoint.patient, reason) as change:
        measured = Q(measurements__isnull=False, measurements__superseded_at=None)
        viable = Q(viable_measurements__isnull=False, viable_measurements__superseded_at=None)
        if study.scans.filter(measured | viable).exists():
            raise InputError(
                "Lesions are measured on this study. Its reader must clear those findings first. "
                "If there is a better one, replace the study instead."
            )
        # A region that a worker made is nobody's work.
        if study.scans.filter(regions__created_by__isnull=False, regions__superseded_at=None).exists():
            raise InputError("An organ is outlined on this study. Its reader must clear that region first.")
        change.withdraw("study withdrawn", study)


def refuse_if_elsewhere(timepoint: Timepoint, uid: str, volume_hashes: set[str]) -> None:
    """Voxels are compared as well as the UID, since a site's anonymiser may give each export new UIDs."""
    patient = timepoint.patient
    same = Q(uid=uid)
    for digest in volume_hashes:
        same |= Q(scans__volume_file__contains=digest)
    in_trial = Study.objects.filter(CURRENT, timepoint__patient__trial=patient.trial_id)
    if other := in_trial.filter(same).exclude(timepoint=timepoint).first():
        own = other.timepoint.patient == patient
        # The uploader may be limited to one site, so another patient is not named.
        place = f"at this patient's {other.timepoint}" if own else "under another patient of this trial"
        raise InputError(f"This study is already stored {place}. Withdraw it there if that is a mistake.")


def _doubts(study: Study, replacing: Study | None) -> Iterator[str]:
    """Not refusals: some sites' anonymisers give each export a new ID, or every patient the same one."""
    others = Study.objects.filter(CURRENT, timepoint__patient=study.timepoint.patient)
    known = others | Study.objects.filter(pk=replacing.pk) if replacing else others
    stranger = known.exclude(source_patient__in=["", study.source_patient]).first()
    if stranger and study.source_patient:
        yield (
            f"The patient ID in these files is not the one in the study at {stranger.timepoint}. "
            "Check that both are of the same person."
        )
    elif study.source_patient and not known.filter(source_patient=study.source_patient).exists():
        in_trial = Study.objects.filter(CURRENT, timepoint__patient__trial=study.timepoint.patient.trial_id)
        if in_trial.filter(source_patient=study.source_patient).exists():
            yield "The patient ID in these files is the one in a study of another patient. Check whose it is."
    if others.filter(timepoint=study.timepoint).exclude(uid=study.uid).exists():
        yield "This timepoint already had another study."
