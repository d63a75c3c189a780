"""De-identified studies that wait to be given a patient and a visit."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import NamedTuple

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import Http404
from django.utils import timezone

from analysis.errors import InputError
from trialweb.accounts.models import User
from trialweb.jobs.models import Queue, State
from trialweb.jobs.services import JobKind
from trialweb.scans.models import Entry, Phase, Scan, Study
from trialweb.scans.services import refuse_if_elsewhere
from trialweb.storage import files_in, hash_of
from trialweb.trials.changes import Change, user_change, worker_change
from trialweb.trials.models import CURRENT, Patient, Timepoint, Trial
from trialweb.trials.roles import Right

FILE_STUDY = JobKind("file_study", Queue.LONG)
FOLDER = "inbox"
# What inbox.js calls the folders that it packs, in place of their names.
NUMBERED_FOLDER = "packed-"
# An entry's files are written before its row, by a job that may still be running.
KEPT_WITHOUT_ENTRY = timedelta(days=1)

ADDED, WAITING, STORED, REFUSED = (
    "added to the inbox",
    "already in the inbox",
    "already stored; nothing changed",
    "refused, being already stored under another patient",
)


def add_entry(entry: Entry) -> str:
    """Keep an entry unless it brings nothing new, and say which."""
    with worker_change(entry.trial) as change:
        outcome = _repeat(entry) or ADDED
        if outcome == ADDED:
            change.add("study received", entry)
        return outcome


def confirm(
    actor: User,
    entry: Entry,
    timepoint: Timepoint,
    *,
    phases: Sequence[str] = (),
    same_person: bool = False,
) -> None:
    """Have a worker file the study. `phases` has one for each series; an empty one is left to the reader."""
    patient = timepoint.patient
    with _entry_change(actor, entry, patient) as change:
        _check_phases(entry, phases)
        refuse_if_elsewhere(timepoint, entry.uid, entry.digests)
        if being_filed(entry).filter(uid=entry.uid).exclude(timepoint=timepoint).exists():
            raise InputError("This study is already being filed at another visit.")
        if doubt := doubt_about(entry, patient, placed_near([entry], [patient.pk])):
            if not same_person:
                raise InputError(f"{doubt} If it is the same person, confirm that too.")
            change.reason = f"{doubt} Confirmed as the same person."
        title = f"File the study at {timepoint}"
        job = FILE_STUDY.enqueue(patient, title, entry=entry.pk, user=actor.pk, request=uuid.uuid4().hex)
        change.edit("study confirmed", entry, timepoint=timepoint, phases=list(phases), job=job)
        # The audit trail sees no change when the same choice is made again after a failure.
        entry.save(update_fields=["job"])


def discard(actor: User, entry: Entry) -> None:
    with _entry_change(actor, entry, entry.trial) as change:
        change.edit("study discarded", entry, outcome="discarded")
        transaction.on_commit(lambda: delete_files(entry), robust=True)


class Placed(NamedTuple):
    """A study that is stored at a timepoint, or on its way there."""

    patient: int
    timepoint: int
    uid: str
    source_patient: str
    is_stored: bool


def placed_near(entries: Sequence[Entry], patients: Iterable[int]) -> list[Placed]:
    """Those of these patients, and those with the patient ID of one of the entries, which all wait."""
    ids = {entry.source_patient for entry in entries} - {""}
    near = Q(timepoint__patient__in=set(patients)) | Q(source_patient__in=ids)
    stored = Study.objects.filter(CURRENT, timepoint__patient__trial=entries[0].trial_id)
    return [
        Placed._make((*row, rows is stored))
        for rows in (stored, being_filed(entries[0]))
        for row in rows.filter(near).values_list("timepoint__patient", "timepoint", "uid", "source_patient")
    ]


def doubt_about(entry: Entry, patient: Patient, placed: Iterable[Placed]) -> str:
    """Not a refusal: some sites' anonymisers give each export a new ID, or every patient the same one."""
    if not entry.source_patient:
        return ""
    known = {
        (each.patient, each.source_patient)
        for each in placed
        if each.source_patient and (each.patient == patient.pk or each.source_patient == entry.source_patient)
    }
    if not known or (patient.pk, entry.source_patient) in known:
        return ""
    if any(owner == patient.pk for owner, _ in known):
        return f"The patient ID in these files is not the one in the other studies of {patient}."
    return "The patient ID in these files is the one in a study of another patient."


def being_filed(beside: Entry) -> QuerySet[Entry]:
    unfinished = Entry.objects.open().filter(job__state__in=[State.QUEUED, State.RUNNING])
    return unfinished.filter(trial=beside.trial_id).exclude(pk=beside.pk)


def delete_files(entry: Entry) -> None:
    masks = [mask["file"] for each in entry.series for mask in each["masks"]]
    for name in [entry.file("dicom.zip"), *(scan.volume_file for scan in entry.scans), *masks]:
        default_storage.delete(name)


def delete_unused_files() -> None:
    """Those of filed and discarded entries, and those that a job wrote and never made an entry of."""
    names = files_in(FOLDER)
    tokens = {name: name.partition("-")[0] for name in names}
    outcomes = dict(Entry.objects.filter(token__in=set(tokens.values())).values_list("token", "outcome"))
    for name, token in tokens.items():
        if token not in outcomes:
            delete_if_older(f"{FOLDER}/{name}", KEPT_WITHOUT_ENTRY)
        elif outcomes[token]:
            default_storage.delete(f"{FOLDER}/{name}")


def delete_if_older(name: str, age: timedelta) -> None:
    try:
        if default_storage.get_modified_time(name) < timezone.now() - age:
            default_storage.delete(name)
    except FileNotFoundError:
        return


@contextmanager
def _entry_change(actor: User, entry: Entry, scope: Trial | Patient) -> Iterator[Change]:
    with user_change(actor, Right.ENTER, scope) as change:
        if not Entry.objects.visible_to(actor).filter(pk=entry.pk, trial=change.trial_id).exists():
            raise Http404
        entry.refresh_from_db()
        if entry.state != "waiting":
            raise InputError(
                f"{entry} has already been {'discarded' if entry.state == 'discarded' else 'confirmed'}."
            )
        yield change


def _check_phases(entry: Entry, phases: Sequence[str]) -> None:
    if phases and len(phases) != len(entry.series):
        raise InputError(f"Give a phase, or an empty one, for each of the {len(entry.series)} series.")
    for scan, phase in zip(entry.scans, phases, strict=False):
        if phase and not (scan.is_ct and phase in Phase.values):
            raise InputError(f"Only a CT series has a phase, which is one of {', '.join(Phase.values)}.")


def _repeat(entry: Entry) -> str:
    masks = {mask["digest"] for each in entry.series for mask in each["masks"]}
    for other in Entry.objects.visible_to(entry.created_by).open().filter(trial=entry.trial, uid=entry.uid):
        has_masks = masks <= {mask["digest"] for each in other.series for mask in each["masks"]}
        if entry.volumes <= other.volumes and has_masks and other.source_patient == entry.source_patient:
            return WAITING
    in_trial = Scan.objects.filter(study__timepoint__patient__trial=entry.trial, study__superseded_at=None)
    same = in_trial.filter(volume_file__in=[f"{digest[:2]}/{digest}.npy" for digest in entry.digests])
    stored = list(same.select_related("study__timepoint").prefetch_related("imported_masks"))
    owners = {scan.study.timepoint.patient_id for scan in stored}
    named = {patient for patient, _, is_strong in entry.clues if is_strong}
    ids = {scan.study.source_patient for scan in stored} - {""}
    has_another_id = ids and entry.source_patient and entry.source_patient not in ids
    if owners and (named.isdisjoint(owners) if named else has_another_id):
        return REFUSED
    has_masks = masks <= {hash_of(mask.file) for scan in stored for mask in scan.imported_masks.all()}
    volumes = {(hash_of(scan.volume_file), scan.geometry) for scan in stored}
    return STORED if has_masks and entry.volumes <= volumes else ""
