"""Changes to phantoms, recordings and outlines, and the work that follows from them."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from io import BytesIO
from typing import Any

import numpy as np
from django.db.models import QuerySet

from analysis.errors import InputError
from analysis.ultrasound.checks import check_echoes, check_match, check_reference
from analysis.ultrasound.frames import PHANTOM_ATTENUATION, Frames, Reference
from analysis.ultrasound.outlines import check_polygons
from trialweb.accounts.models import User
from trialweb.jobs.models import Job, JobQuerySet, Queue
from trialweb.jobs.services import JobKind, cancel
from trialweb.reads.locks import check_unlocked, flag_visit
from trialweb.reads.services import changed_elsewhere, own_read
from trialweb.storage import content_hash, hash_of, store
from trialweb.trials.changes import (
    Change,
    check_fields,
    membership_of,
    refuse_limited,
    user_change,
    worker_change,
)
from trialweb.trials.horizon import reader_change
from trialweb.trials.models import CURRENT, Timepoint, Trial
from trialweb.trials.roles import Right
from trialweb.ultrasound.models import Echoes, Outline, Phantom, Recording, Spectra
from trialweb.ultrasound.stored import acquisition_of, phantom_of, standing_outlines

MAPS = JobKind("ultrasound_maps", Queue.SHORT)
# A new phantom brings a job for each outline, and no reader should wait behind those.
MAPS_AGAIN = JobKind(MAPS.name, Queue.LONG)


class _Samples:
    """Frames as they are stored. Their hash is known before anything is written."""

    def __init__(self, frames: Frames) -> None:
        self.content = BytesIO()
        np.save(self.content, np.ascontiguousarray(frames.samples), allow_pickle=False)
        self.digest = content_hash(self.content)
        self.fields = {"shape": list(frames.samples.shape), "acquisition": asdict(frames.acquisition)}

    def keep(self) -> str:
        return store(self.content, ".npy", digest=self.digest)

    def are_in(self, row: Echoes) -> bool:
        return hash_of(row.file) == self.digest and row.acquisition == self.fields["acquisition"]


def register_phantom(
    actor: User,
    trial: Trial,
    frames: Frames,
    *,
    scanner: str,
    setting: str,
    attenuation: float = PHANTOM_ATTENUATION,
    backscatter: Sequence[tuple[float, float]] = (),
    band_mhz: tuple[float, float] | None = None,
    reason: str = "",
) -> Phantom:
    """It replaces the phantom of the same scanner and setting, whose results are then computed again."""
    check_reference(Reference(frames, attenuation, tuple(backscatter), band_mhz))
    samples = _Samples(frames)
    known = {
        "attenuation": attenuation,
        "backscatter": [list(row) for row in backscatter],
        "band_mhz": band_mhz and list(band_mhz),
    }
    with user_change(actor, Right.ENTER, trial, reason) as change:
        refuse_limited(membership_of(actor, change.trial_id))
        scanner = _as_spelt(trial.phantoms.all(), "scanner", scanner)
        setting = _as_spelt(trial.phantoms.filter(scanner=scanner), "setting", setting)
        new = Phantom(trial=trial, scanner=scanner, setting=setting, file="-", **samples.fields, **known)
        check_fields(new)
        old = trial.phantoms.filter(CURRENT, scanner=scanner, setting=setting).first()
        if old and samples.are_in(old) and all(getattr(old, name) == known[name] for name in known):
            return old
        if _recordings_in(trial.pk).filter(file__contains=samples.digest).exists():
            raise InputError("These frames are stored as a patient's recording, so they are not a phantom's.")
        recordings = list(recordings_against(new).select_related("timepoint__patient"))
        _check_replacement(new, recordings, reason)
        new.file = samples.keep()
        change.replace("phantom registered", old, new)
        for recording in recordings:
            # Which also outdates what was derived from the patient's old results.
            replace(change, patient_id=recording.timepoint.patient_id).log("phantom replaced", recording)
            for outline in recording.outlines.filter(CURRENT):
                _request_maps(MAPS_AGAIN, outline, new)
        return new


def withdraw_phantom(actor: User, phantom: Phantom, *, reason: str) -> None:
    with user_change(actor, Right.ENTER, phantom.trial, reason) as change:
        refuse_limited(membership_of(actor, change.trial_id))
        if recordings_against(phantom).exists():
            raise InputError(
                "Recordings are compared with this phantom. Register another in its place, or withdraw them."
            )
        change.withdraw("phantom withdrawn", phantom)


def add_recording(actor: User, timepoint: Timepoint, frames: Frames, *, phantom: Phantom) -> Recording:
    """The same frames again change nothing, and give the recording that holds them."""
    notes, samples, patient = check_echoes(frames), _Samples(frames), timepoint.patient
    with user_change(actor, Right.ENTER, patient) as change:
        if not patient.timepoints.filter(pk=timepoint.pk).exists():
            raise InputError(f"{timepoint} has been removed.")
        named = {"scanner": phantom.scanner, "setting": phantom.setting}
        new = Recording(timepoint=timepoint, notes=notes, **named, **samples.fields)
        current = phantom_of(new)
        if current is None or phantom.trial_id != patient.trial_id:
            raise InputError(f"This trial has no phantom for {phantom}. Register one first.")
        _check_match(new, current)
        old = timepoint.recordings.filter(CURRENT, scanner=phantom.scanner).first()
        if old and samples.are_in(old) and old.setting == phantom.setting:
            return old
        if old:
            raise InputError(
                f"{timepoint} already has a recording on {old.scanner}. Withdraw that one first."
            )
        _refuse_if_elsewhere(timepoint, samples.digest)
        new.file = samples.keep()
        return change.replace("recording stored", None, new)


def withdraw_recording(actor: User, recording: Recording, *, reason: str) -> None:
    """Its outlines and their results stay on record, and no longer count."""
    with user_change(actor, Right.ENTER, recording.timepoint.patient, reason) as change:
        change.withdraw("recording withdrawn", recording)
        for outline in recording.outlines.filter(CURRENT):
            flag_visit(change, outline.read, recording.timepoint, "An outlined recording was withdrawn.")


def save_outline(
    actor: User, recording: Recording, polygons: Any, *, replaces: int | None = None, reason: str = ""
) -> Outline:
    """`replaces` is the outline that the reader saw, so that another tab's work is not overwritten."""
    patient = recording.timepoint.patient
    with reader_change(actor, recording.timepoint, reason) as change:
        phantom = phantom_of(recording)
        if phantom is None or not Recording.objects.filter(CURRENT, pk=recording.pk).exists():
            raise InputError("This recording has been withdrawn.")
        polygons = check_polygons(polygons, recording.shape, acquisition_of(recording))
        read = own_read(change, actor, patient)
        check_unlocked(read.pk, recording.timepoint)
        old = recording.outlines.filter(CURRENT, read=read).first()
        if (old.pk if old else None) != replaces:
            raise InputError(changed_elsewhere("The outline"))
        if old and old.polygons == polygons:
            return old
        new = change.replace("outline saved", old, Outline(read=read, recording=recording, polygons=polygons))
        if old:
            cancel(jobs_of(old))
        _request_maps(MAPS, new, phantom)
        return new


def withdraw_outline(actor: User, outline: Outline, *, reason: str) -> None:
    with reader_change(actor, outline.recording.timepoint, reason) as change:
        if outline.read.reader_id != actor.pk:
            raise InputError("This outline belongs to another reader's read.")
        check_unlocked(outline.read_id, outline.recording.timepoint)
        change.withdraw("outline withdrawn", outline)
        cancel(jobs_of(outline))


def restore_outline(change: Change, outline: Outline) -> None:
    """An unsaved copy of a signed one."""
    phantom = phantom_of(outline.recording)
    if phantom and outline.recording.superseded_at is None:
        _request_maps(MAPS, change.replace("outline restored", None, outline), phantom)


def recordings_against(phantom: Phantom) -> QuerySet[Recording]:
    return _recordings_in(phantom.trial_id).filter(scanner=phantom.scanner, setting=phantom.setting)


def jobs_of(outline: Outline) -> JobQuerySet:
    """The latest first."""
    return Job.objects.filter(patient=outline.read.patient_id, kind=MAPS.name, arguments__outline=outline.pk)


def why_not_needed(outline_id: int, phantom_id: int) -> str:
    if not standing_outlines().filter(pk=outline_id).exists():
        return "Not needed: the outline was changed, or its recording withdrawn."
    if not Phantom.objects.filter(CURRENT, pk=phantom_id).exists():
        return "Not needed: the phantom was replaced."
    if Spectra.objects.filter(outline=outline_id, phantom=phantom_id).exists():
        return "Already stored."
    return ""


def add_spectra(spectra: Spectra) -> str:
    """Returns the job's closing message."""
    with worker_change(spectra.outline.read.patient) as change:
        if why_not := why_not_needed(spectra.outline_id, spectra.phantom_id):
            return why_not
        change.add("parametric maps computed", spectra)
        return spectra.problem


def _request_maps(kind: JobKind, outline: Outline, phantom: Phantom) -> None:
    recording = outline.recording
    title = f"Parametric maps at {recording.timepoint}, {recording.scanner}"
    kind.enqueue(recording.timepoint.patient, title, outline=outline.pk, phantom=phantom.pk)


def _as_spelt(phantoms: QuerySet[Phantom], field: str, name: str) -> str:
    """So that "sonix rp" joins "Sonix RP" instead of starting a second scanner."""
    name = " ".join(name.split())
    return phantoms.filter(**{f"{field}__iexact": name}).values_list(field, flat=True).first() or name


def _recordings_in(trial_id: int) -> QuerySet[Recording]:
    return Recording.objects.filter(CURRENT, timepoint__patient__trial=trial_id)


def _check_match(recording: Recording, phantom: Phantom) -> None:
    check_match(
        acquisition_of(recording), tuple(recording.shape), acquisition_of(phantom), tuple(phantom.shape)
    )


def _check_replacement(phantom: Phantom, recordings: list[Recording], reason: str) -> None:
    for recording in recordings:
        try:
            _check_match(recording, phantom)
        except InputError as error:
            raise InputError(
                f"This phantom does not suit the recordings made at {phantom}. {error}"
            ) from None
    if recordings and not reason:
        raise InputError(f"Give a reason, as this replaces the phantom of {phantom} and all its results.")


def _refuse_if_elsewhere(timepoint: Timepoint, digest: str) -> None:
    trial_id = timepoint.patient.trial_id
    if Phantom.objects.filter(trial=trial_id, file__contains=digest).filter(CURRENT).exists():
        raise InputError("These are a phantom's frames, not a patient's.")
    if other := _recordings_in(trial_id).filter(file__contains=digest).first():
        # The uploader may be limited to one site, so another patient is not named.
        is_own = other.timepoint.patient_id == timepoint.patient_id
        place = f"at this patient's {other.timepoint}" if is_own else "under another patient of this trial"
        raise InputError(
            f"These frames are already stored {place}. Withdraw them there if that is a mistake."
        )
