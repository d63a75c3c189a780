"""/api/v1/trials/{id}/records: the studies and scans that are filed at a timepoint."""

from datetime import datetime
from typing import Any, BinaryIO, Literal, cast

from django.db.models import Prefetch, QuerySet
from django.http import HttpRequest, HttpResponse
from ninja import Field, File, Query, Schema, Status, UploadedFile
from ninja.errors import HttpError

from trialweb.api.access import RECORDS, Access, WithHistory, found, narrowed, private_router
from trialweb.api.contract import answers_with_file
from trialweb.api.inputs import IdInQuery, In, Reason, ReasonIn
from trialweb.api.job_routes import JobOut
from trialweb.api.paging import Page
from trialweb.reads import phases
from trialweb.scans import quality, services
from trialweb.scans.models import ImportedMask, Phase, Scan, Study
from trialweb.scans.uploads import upload_study
from trialweb.scans.voxels import load_slices
from trialweb.trials.models import Timepoint
from trialweb.trials.roles import Right

router = private_router("Scans")

SCAN = RECORDS + "scans/{int:scan_id}"
MOST_SLICES = 8


class AtTimepoint(WithHistory):
    timepoint: IdInQuery | None = None


class StudyOut(Schema):
    id: int
    timepoint: int = Field(alias="timepoint_id")
    uid: str
    notes: list[str]
    created_at: datetime
    superseded_at: datetime | None


class UploadedMaskOut(Schema):
    id: int
    label: str
    volume_mm3: float


class ScanOut(Schema):
    id: int
    study: int = Field(alias="study_id")
    timepoint: int = Field(alias="study.timepoint_id")
    label: str
    modality: str
    phase: str = Field(description="Empty until a reader confirms it.")
    proposed_phase: str
    dtype: str
    grid: dict[str, Any] = Field(description="Where the voxels lie, in LPS millimetres.")
    acquisition: dict[str, Any]
    notes: list[str]
    uploaded_masks: list[UploadedMaskOut] = Field(alias="imported_masks")


class QualityOut(Schema):
    verdict: str
    findings: list[str]
    is_readable: bool
    waiver: str | None = Field(None, alias="waiver.reason")


class PhaseIn(In):
    phase: Phase


class PhaseChangeIn(PhaseIn):
    replaces: Phase = Field(description="The phase that you last read.")
    reason: Reason


class SliceChoices(Schema):
    axis: Literal["slice", "row", "column"] = "slice"
    index: int = Field(0, ge=0)
    count: int = Field(1, ge=1, le=MOST_SLICES)


@router.get(RECORDS + "studies", response=Page[StudyOut])
def list_studies(request: HttpRequest, trial_id: int, query: Query[AtTimepoint]) -> Any:
    access = Access(request, trial_id, limited=True)
    page = query.page(access.versions(Study, query, timepoint=query.timepoint).defer("report", "versions"))
    # A note may name a later timepoint, or a mask that the site sent.
    for study in page["items"] if access.membership.is_blinded else ():
        study.notes = []
    return page


@router.post(RECORDS + "timepoints/{int:timepoint_id}/studies", response={202: JobOut})
def add_study(request: HttpRequest, trial_id: int, timepoint_id: int, file: File[UploadedFile]) -> Any:
    """A ZIP, NIfTI or NRRD file. The answer is the job that de-identifies and stores it."""
    access = Access(request, trial_id, Right.ENTER, limited=True)
    return Status(202, upload_study(access.user, access.find(Timepoint, timepoint_id), cast(BinaryIO, file)))


@router.post(RECORDS + "studies/{int:study_id}/withdraw", response=StudyOut)
def withdraw_study(request: HttpRequest, trial_id: int, study_id: int, why: ReasonIn) -> Study:
    access = Access(request, trial_id, Right.ENTER, limited=True)
    services.withdraw_study(access.user, study := access.find(Study, study_id), reason=why.reason)
    return study


@router.get(RECORDS + "scans", response=Page[ScanOut])
def list_scans(request: HttpRequest, trial_id: int, query: Query[AtTimepoint]) -> Any:
    scans = narrowed(
        _scans(Access(request, trial_id, limited=True), query.patient), study__timepoint=query.timepoint
    )
    if not query.history:
        scans = scans.filter(study__superseded_at=None)
    scans = scans.select_related("study").defer("sop_instance_uids", "study__report", "study__versions")
    return query.page(scans)


@router.get(SCAN, response=ScanOut)
def read_scan(request: HttpRequest, trial_id: int, scan_id: int) -> Scan:
    return found(_scans(Access(request, trial_id, limited=True)), scan_id)


@router.get(SCAN + "/slices", openapi_extra=answers_with_file("application/octet-stream"))
def read_slices(
    request: HttpRequest, trial_id: int, scan_id: int, which: Query[SliceChoices]
) -> HttpResponse:
    """The raw values of `count` planes from `index` on, each row by row, in the scan's `dtype`."""
    scan, axis = (
        Access(request, trial_id, limited=True).find(Scan, scan_id),
        ("slice", "row", "column").index(which.axis),
    )
    if which.index + which.count > scan.geometry.shape[axis]:
        raise HttpError(404, f"This scan has {scan.geometry.shape[axis]} {which.axis}s, counted from 0.")
    values = load_slices(scan, axis, which.index, which.count)
    return HttpResponse(values.tobytes(), content_type="application/octet-stream")


@router.post(SCAN + "/phase", response=ScanOut)
def confirm_phase(request: HttpRequest, trial_id: int, scan_id: int, choice: PhaseIn) -> Scan:
    """For a scan that has none yet."""
    return _set_phase(Access(request, trial_id, Right.READ, limited=True), scan_id, choice.phase)


@router.put(SCAN + "/phase", response=ScanOut)
def change_phase(request: HttpRequest, trial_id: int, scan_id: int, change: PhaseChangeIn) -> Scan:
    return _set_phase(Access(request, trial_id, Right.READ, limited=True), scan_id, **change.model_dump())


@router.get(SCAN + "/quality", response=QualityOut)
def read_quality(request: HttpRequest, trial_id: int, scan_id: int) -> Any:
    access = Access(request, trial_id, limited=True)
    judged = quality.quality_of(access.find(Scan, scan_id))
    # The reason for a waiver is free text, by someone who is not blinded.
    return (
        vars(judged) | {"is_readable": judged.is_readable, "waiver": None}
        if access.membership.is_blinded
        else judged
    )


@router.post(SCAN + "/waive", response=QualityOut)
def waive_scan(request: HttpRequest, trial_id: int, scan_id: int, why: ReasonIn) -> Any:
    """Let readers measure a scan that failed quality control."""
    access = Access(request, trial_id, Right.ENTER)
    quality.waive(access.user, scan := access.find(Scan, scan_id), reason=why.reason)
    return quality.quality_of(scan)


def _scans(access: Access, patient: int | None = None) -> QuerySet[Scan]:
    return access.rows(Scan, patient).prefetch_related(Prefetch("imported_masks", access.rows(ImportedMask)))


def _set_phase(access: Access, scan_id: int, phase: Phase, replaces: str = "", reason: str = "") -> Scan:
    with access.amending(replaces, lambda: access.find(Scan, scan_id).phase):
        phases.confirm_phase(access.user, access.find(Scan, scan_id), phase.value, reason=reason)
    return found(_scans(access), scan_id)
