"""/api/v1/trials/{id}/uploads and /inbox: the Scans tab's steps, for programs."""

from typing import Any, BinaryIO, cast

from django.db import transaction
from django.http import HttpRequest
from ninja import File, Form, Query, Schema, Status, UploadedFile
from ninja.errors import HttpError

from analysis.errors import InputError
from analysis.patients.records import VisitKind
from trialweb.accounts.models import User
from trialweb.api.access import private_router
from trialweb.api.auth import caller_of
from trialweb.api.inputs import Date, In
from trialweb.api.paging import Page, Paging
from trialweb.scans import inbox
from trialweb.scans.models import Entry, EntryQuerySet
from trialweb.scans.proposals import Proposal, confirm_if_sure, propose, propose_each
from trialweb.scans.uploads import upload_to_inbox, uploads_visible_to
from trialweb.trials.models import Patient, Timepoint
from trialweb.trials.patients import add_timepoint
from trialweb.trials.roles import Right

router = private_router("Scans")

UPLOADS = "trials/{int:trial_id}/uploads"
ALL = "trials/{int:trial_id}/inbox"
ONE = ALL + "/{int:entry_id}"


class UploadOut(Schema):
    id: int
    state: str
    progress: float
    message: str


class SeriesOut(Schema):
    label: str
    modality: str
    slices: int
    proposed_phase: str
    notes: list[str]
    masks: list[str]


class EntryOut(Schema):
    id: int
    upload: int
    state: str
    message: str
    series: list[SeriesOut]
    problems: list[str]
    patient: str | None
    visit: str | None
    sure: bool
    evidence: list[str]
    doubt: str


class NewVisitIn(In):
    kind: VisitKind = VisitKind.FOLLOW_UP
    date: Date | None = None
    study_day: int | None = None


class ConfirmationIn(In):
    patient: str
    visit: str
    new_visit: NewVisitIn | None = None
    phases: list[str] = []
    same_person: bool = False


@router.post(UPLOADS, response={202: UploadOut})
def upload_scans(request: HttpRequest, trial_id: int, file: File[UploadedFile], path: Form[str] = "") -> Any:
    """A ZIP, NIfTI or NRRD file. `path`, or else its name, is searched for a patient code and not kept."""
    caller = caller_of(request)
    trial = caller.membership_for(trial_id, Right.ENTER, limited=True).trial
    return Status(
        202, upload_to_inbox(caller.user, trial, cast(BinaryIO, file), path=path or file.name or "")
    )


@router.get(UPLOADS + "/{int:upload_id}", response=UploadOut)
def read_upload(request: HttpRequest, trial_id: int, upload_id: int) -> Any:
    """`state` is queued, running, succeeded or failed."""
    caller = caller_of(request)
    member = caller.membership_for(trial_id, Right.ENTER, limited=True)
    if job := uploads_visible_to(member).filter(pk=upload_id).first():
        return job
    raise HttpError(404, "This trial has no such upload.")


@router.get(ALL, response=Page[EntryOut])
def list_entries(request: HttpRequest, trial_id: int, query: Query[Paging]) -> Any:
    """The studies that are waiting or being filed."""
    page = query.page(_entries(request, trial_id).open())
    return page | {"items": _each_described(caller_of(request).user, list(page["items"]))}


@router.post(ALL + "/confirm", response={202: list[EntryOut]})
def confirm_sure_entries(request: HttpRequest, trial_id: int) -> Any:
    """Confirm every sure proposal, and list those."""
    user, entries = caller_of(request).user, _entries(request, trial_id).open()
    confirmed = [entry for entry in entries if confirm_if_sure(user, entry, propose(user, entry))]
    return Status(202, _each_described(user, confirmed))


@router.get(ONE, response=EntryOut)
def read_entry(request: HttpRequest, trial_id: int, entry_id: int) -> Any:
    """`state` is waiting, filing, filed or discarded. While it waits, patient and visit are proposals."""
    return _described(caller_of(request).user, _find(request, trial_id, entry_id))


@router.post(ONE + "/confirm", response={202: EntryOut})
def confirm_entry(request: HttpRequest, trial_id: int, entry_id: int, choice: ConfirmationIn) -> Any:
    """File a study by patient code and visit name. With `new_visit`, the visit is added first."""
    user, entry = caller_of(request).user, _find(request, trial_id, entry_id)
    with transaction.atomic():
        timepoint = _timepoint(user, trial_id, choice)
        inbox.confirm(user, entry, timepoint, phases=choice.phases, same_person=choice.same_person)
    return Status(202, _described(user, entry))


@router.delete(ONE, response=EntryOut)
def discard_entry(request: HttpRequest, trial_id: int, entry_id: int) -> Any:
    user, entry = caller_of(request).user, _find(request, trial_id, entry_id)
    inbox.discard(user, entry)
    return _described(user, entry)


def _entries(request: HttpRequest, trial_id: int) -> EntryQuerySet:
    caller = caller_of(request)
    entries = Entry.objects.visible_to(caller.user).filter(
        trial=caller.membership_for(trial_id, Right.ENTER, limited=True).trial
    )
    return entries.select_related("job", "timepoint__patient")


def _find(request: HttpRequest, trial_id: int, entry_id: int) -> Entry:
    if entry := _entries(request, trial_id).filter(pk=entry_id).first():
        return entry
    raise HttpError(404, "This trial's inbox has no such study.")


def _timepoint(user: User, trial_id: int, choice: ConfirmationIn) -> Timepoint:
    patient = Patient.objects.visible_to(user).filter(trial=trial_id, code__iexact=choice.patient).first()
    if patient is None:
        raise InputError("None of your patients has that code.")
    if choice.new_visit:
        return add_timepoint(user, patient, name=choice.visit, **choice.new_visit.model_dump())
    if timepoint := patient.timepoints.filter(name__iexact=choice.visit).first():
        return timepoint
    raise InputError(f"{patient} has no visit of that name. Give `new_visit` to add it.")


def _described(user: User, entry: Entry) -> dict[str, Any]:
    return _values(entry, propose(user, entry))


def _each_described(user: User, entries: list[Entry]) -> list[dict[str, Any]]:
    return list(map(_values, entries, propose_each(user, entries)))


def _values(entry: Entry, proposal: Proposal) -> dict[str, Any]:
    series = [
        vars(scan)
        | {"slices": scan.geometry.shape[0], "masks": [mask["fields"]["label"] for mask in each["masks"]]}
        for scan, each in zip(entry.scans, entry.series, strict=True)
    ]
    return {
        "id": entry.pk,
        "upload": entry.upload_id,
        "state": entry.state,
        "message": entry.job.message if entry.job else "",
        "series": series,
        "problems": entry.report["problems"],
        "patient": proposal.patient and proposal.patient.code,
        "visit": proposal.timepoint and proposal.timepoint.name,
        "sure": proposal.is_sure,
        "evidence": proposal.evidence,
        "doubt": proposal.doubt,
    }
