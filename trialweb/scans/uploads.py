"""Raw uploads. They may name the patient, so each is kept only until its intake is over."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, BinaryIO

from django.core.files.storage import default_storage
from django.db.models import Q
from django.utils import timezone

from analysis.imaging.archive import check_upload
from trialweb.accounts.models import User
from trialweb.jobs.models import Job, JobQuerySet, Queue, State
from trialweb.jobs.services import JobKind
from trialweb.scans.codes import Codes
from trialweb.scans.inbox import delete_if_older, delete_unused_files
from trialweb.storage import files_in, keep
from trialweb.trials.changes import membership_of, require, user_change
from trialweb.trials.models import Membership, Timepoint, Trial
from trialweb.trials.roles import Right

INTAKE = JobKind("intake", Queue.LONG)
RECEIVE = JobKind("receive", Queue.LONG)
INCOMING = "incoming"
KEPT_FOR_RETRY = timedelta(days=7)
# A file is written before its job, so one with no job may still be arriving.
KEPT_WITHOUT_JOB = timedelta(hours=1)


def upload_study(actor: User, timepoint: Timepoint, file: BinaryIO, **replacing: Any) -> Job:
    """`replacing` is the `reason` and the id of the study that it `replaces`."""
    patient = timepoint.patient
    with _kept(actor, patient.trial_id, file) as name, user_change(actor, Right.ENTER, patient) as change:
        change.log("study uploaded", timepoint)
        title = f"Take in the study at {timepoint}"
        return INTAKE.enqueue(patient, title, timepoint=timepoint.pk, upload=name, user=actor.pk, **replacing)


def upload_to_inbox(
    actor: User, trial: Trial, file: BinaryIO, *, path: str = "", folders: Mapping[int, str] | None = None
) -> Job:
    """`path` is where the file came from. `folders` gives the paths that numbered folders in it stand for.

    Both are searched for patient codes, and neither is kept.
    """
    with _kept(actor, trial.pk, file) as name:
        codes = Codes(trial)
        clues = {str(number): codes.in_path(each.split("/")) for number, each in (folders or {}).items()}
        clues = {
            number: found for number, found in (clues | {"": codes.in_path(path.split("/"))}).items() if found
        }
        with user_change(actor, Right.ENTER, trial) as change:
            job = RECEIVE.enqueue(trial, "De-identify an upload", upload=name, user=actor.pk, clues=clues)
            change.log("scans uploaded", job)
            return job


def uploads_visible_to(member: Membership) -> JobQuerySet:
    uploads = Job.objects.filter(trial=member.trial_id, kind=RECEIVE.name)
    return uploads.filter(arguments__user=member.user_id) if member.site_id else uploads


def done_with_upload() -> Q:
    given_up = Q(retryable=False) | Q(finished_at__lt=timezone.now() - KEPT_FOR_RETRY)
    return Q(state__in=[State.SUCCEEDED, State.CANCELLED]) | Q(state=State.FAILED) & given_up


def discard_finished_uploads() -> None:
    delete_unused_files()
    names = [f"{INCOMING}/{name}" for name in files_in(INCOMING)]
    jobs = Job.objects.filter(arguments__upload__in=names)
    for name in jobs.filter(done_with_upload()).values_list("arguments__upload", flat=True):
        default_storage.delete(name)
    for name in set(names) - set(jobs.values_list("arguments__upload", flat=True)):
        delete_if_older(name, KEPT_WITHOUT_JOB)


@contextmanager
def _kept(actor: User, trial_id: int, file: BinaryIO) -> Iterator[str]:
    require(membership_of(actor, trial_id), Right.ENTER)
    check_upload(file)
    with kept_for_job(file) as name:
        yield name


@contextmanager
def kept_for_job(file: BinaryIO) -> Iterator[str]:
    """The upload's name in storage, for its job's `upload` argument. It goes again unless the job is made."""
    name = keep(f"{INCOMING}/{uuid.uuid4().hex}", file)
    try:
        yield name
    except Exception:
        default_storage.delete(name)
        raise
