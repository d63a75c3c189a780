"""/api/v1/trials/{id}/records: reads, lesions, findings and readers' own calls."""

import datetime
from typing import Annotated, Any, Self

import ninja
from django.http import HttpRequest
from ninja import Field, Query, Schema
from pydantic import model_validator

from analysis.errors import InputError
from analysis.response import Role, Status
from trialweb.api.access import RECORDS, Access, OfPatient, WithHistory, found, narrowed, private_router
from trialweb.api.inputs import Hundredths, Id, IdInQuery, In, Number, Reason, ReasonIn, one_of, unchanged
from trialweb.api.paging import Page
from trialweb.imports import withdrawing
from trialweb.reads import services
from trialweb.reads.models import Lesion, Measurement, Read, RecordedCall
from trialweb.reads.organs import LYMPH_NODES, ORGANS
from trialweb.scans.models import Scan
from trialweb.trials.models import Timepoint
from trialweb.trials.roles import Right

router = private_router("Reads")

READ = RECORDS + "reads/{int:read_id}"
LESION = RECORDS + "lesions/{int:lesion_id}"
FINDING = RECORDS + "findings/{int:finding_id}"
TIMEPOINT = RECORDS + "timepoints/{int:timepoint_id}"

FARTHEST_MM = 10**6
Point = Annotated[
    list[Annotated[Number, Field(ge=-FARTHEST_MM, le=FARTHEST_MM)]], Field(min_length=3, max_length=3)
]
Line = Annotated[
    list[Point], Field(min_length=2, max_length=2, description="Two points on one slice, in LPS millimetres.")
]
LesionOrgan = Annotated[str, one_of(ORGANS)]


class ReadOut(Schema):
    id: int
    patient: int = Field(alias="patient_id")
    reader: str = Field(description="Read A or Read B, for an adjudicator.")
    imported: bool
    accepted: bool | None = Field(description="Null for a blinded member.")


class ReadFilters(OfPatient):
    accepted: bool | None = None


class OfRead(WithHistory):
    read: IdInQuery | None = None


class LesionOut(Schema):
    id: int
    read: int = Field(alias="read_id")
    name: str
    role: Role
    organ: str
    nodal: bool
    locally_treated: bool
    superseded_at: datetime.datetime | None


class LesionFilters(OfRead):
    role: Role | None = None


class EnhancementIn(In):
    viable_mm: Hundredths | None = None
    mean_hu: Hundredths | None = None


class ObservationIn(EnhancementIn):
    """A status alone, a typed `size_mm`, or axes drawn on a `scan`."""

    status: Status = Status.MEASURED
    size_mm: Hundredths | None = None
    scan: Id | None = None
    long_axis: Line | None = None
    short_axis: Line | None = None

    @model_validator(mode="after")
    def has_one_size(self) -> Self:
        is_drawn = bool(self.scan or self.long_axis or self.short_axis)
        if is_drawn + (self.size_mm is not None) != (self.status == Status.MEASURED):
            raise ValueError("A measured lesion has either size_mm or drawn axes. Any other has neither.")
        if is_drawn and not (self.scan and self.long_axis):
            raise ValueError("A drawn size needs both scan and long_axis.")
        return self


class LesionIn(ObservationIn):
    role: Role
    organ: LesionOrgan


class FindingIn(ObservationIn):
    lesion: Id
    replaces: Id | None = Field(None, description="The id of the lesion's current finding here, if any.")
    reason: Reason | None = None

    @model_validator(mode="after")
    def explains_replacement(self) -> Self:
        if self.replaces and not self.reason:
            raise ValueError("Give the reason for replacing a finding.")
        return self


class FindingChangeIn(EnhancementIn, ReasonIn):
    """Fields that are left out stay as they are."""

    long_axis: Line = unchanged()
    short_axis: Line = unchanged()
    viable_axis: Line = unchanged()
    viable_scan: Id = unchanged()

    @model_validator(mode="after")
    def has_one_viable_size(self) -> Self:
        if bool(self.viable_axis) != bool(self.viable_scan):
            raise ValueError("A drawn viable diameter needs both viable_scan and viable_axis.")
        if self.viable_axis and self.viable_mm is not None:
            raise ValueError("Give either viable_mm or viable_axis.")
        return self


class FindingOut(Schema):
    id: int
    lesion: int = Field(alias="lesion_id")
    timepoint: int = Field(alias="timepoint_id")
    status: Status
    size_mm: float | None = Field(description="The long axis, or a node's short axis.")
    viable_mm: float | None
    mean_hu: float | None
    date: datetime.date | None = Field(description="Only where it is not the timepoint's.")
    study_day: int | None
    scan: int | None = Field(alias="scan_id")
    long_axis: list[list[float]] | None
    short_axis: list[list[float]] | None
    viable_scan: int | None = Field(alias="viable_scan_id")
    viable_axis: list[list[float]] | None
    created_at: datetime.datetime
    superseded_at: datetime.datetime | None


class CallFilters(OfRead):
    timepoint: IdInQuery | None = None


class FindingFilters(CallFilters):
    lesion: IdInQuery | None = None


class OwnCallIn(ReasonIn):
    criteria: str
    response: str


class OwnCallOut(Schema):
    id: int
    read: int = Field(alias="read_id")
    timepoint: int = Field(alias="timepoint_id")
    criteria: str
    response: str
    sum_mm: float | None
    reason: str
    superseded_at: datetime.datetime | None


@router.get(RECORDS + "reads", response=Page[ReadOut])
def list_reads(request: HttpRequest, trial_id: int, query: Query[ReadFilters]) -> Any:
    access = Access(request, trial_id, limited=True)
    if access.membership.is_blinded and query.accepted is not None:
        raise InputError("A blinded member cannot ask which read is accepted.")
    reads = access.rows(Read, query.patient).select_related("reader", "patient")
    page = query.page(narrowed(reads, accepted=query.accepted))
    return page | {"items": [_described(access, read) for read in page["items"]]}


@router.post(READ + "/accept", response=ReadOut)
def accept_read(request: HttpRequest, trial_id: int, read_id: int, why: ReasonIn) -> Any:
    """Endpoints, models and exports then use this read of the patient."""
    access = Access(request, trial_id, Right.MANAGE)
    services.accept_read(access.user, read := access.find(Read, read_id), reason=why.reason)
    return _described(access, read)


@router.post(READ + "/timepoints/{int:timepoint_id}/withdraw", response={204: None})
def withdraw_imported_visit(
    request: HttpRequest, trial_id: int, read_id: int, timepoint_id: int, why: ReasonIn
) -> Any:
    """Take back an imported read's findings and calls at a timepoint. Features go with its last read."""
    access = Access(request, trial_id, Right.ENTER)
    read = access.find(Read, read_id)
    timepoint = found(read.patient.timepoints.all(), timepoint_id)
    withdrawing.withdraw_imported_visit(access.user, read, timepoint, reason=why.reason)
    return ninja.Status(204, None)


@router.get(RECORDS + "lesions", response=Page[LesionOut])
def list_lesions(request: HttpRequest, trial_id: int, query: Query[LesionFilters]) -> Any:
    return query.page(
        Access(request, trial_id, limited=True).versions(Lesion, query, read=query.read, role=query.role)
    )


@router.post(TIMEPOINT + "/lesions", response={201: FindingOut})
def add_lesion(request: HttpRequest, trial_id: int, timepoint_id: int, lesion: LesionIn) -> Any:
    """Add a lesion to your own read. The answer is its first finding."""
    access = Access(request, trial_id, Right.READ, limited=True)
    finding = services.add_lesion(
        access.user,
        access.find(Timepoint, timepoint_id),
        role=lesion.role,
        organ=lesion.organ,
        nodal=lesion.organ == LYMPH_NODES,
        observation=_observation(access, lesion),
    )
    return ninja.Status(201, finding)


@router.post(LESION + "/withdraw", response=LesionOut)
def withdraw_lesion(request: HttpRequest, trial_id: int, lesion_id: int, why: ReasonIn) -> Lesion:
    """For one of yours that was marked by mistake. One that has gone is recorded as absent."""
    access = Access(request, trial_id, Right.READ, limited=True)
    services.withdraw_lesion(access.user, lesion := access.find(Lesion, lesion_id), reason=why.reason)
    return lesion


@router.post(LESION + "/withdraw-imported", response=LesionOut)
def withdraw_imported_lesion(request: HttpRequest, trial_id: int, lesion_id: int, why: ReasonIn) -> Lesion:
    access = Access(request, trial_id, Right.ENTER)
    lesion = access.find(Lesion, lesion_id)
    withdrawing.withdraw_imported_lesion(access.user, lesion, reason=why.reason)
    return lesion


@router.get(RECORDS + "findings", response=Page[FindingOut])
def list_findings(request: HttpRequest, trial_id: int, query: Query[FindingFilters]) -> Any:
    lookups = {"lesion": query.lesion, "lesion__read": query.read, "timepoint": query.timepoint}
    return query.page(Access(request, trial_id, limited=True).versions(Measurement, query, **lookups))


@router.post(TIMEPOINT + "/findings", response={201: FindingOut})
def record_finding(request: HttpRequest, trial_id: int, timepoint_id: int, finding: FindingIn) -> Any:
    access = Access(request, trial_id, Right.READ, limited=True)
    lesion, timepoint = access.find(Lesion, finding.lesion), access.find(Timepoint, timepoint_id)
    seen, reason = _observation(access, finding), finding.reason or ""
    saved = services.record_finding(
        access.user, lesion, timepoint, seen, replaces=finding.replaces, reason=reason
    )
    return ninja.Status(201, saved)


@router.get(FINDING, response=FindingOut)
def read_finding(request: HttpRequest, trial_id: int, finding_id: int) -> Measurement:
    return Access(request, trial_id, limited=True).find(Measurement, finding_id)


@router.post(FINDING + "/amend", response={201: FindingOut})
def amend_finding(request: HttpRequest, trial_id: int, finding_id: int, change: FindingChangeIn) -> Any:
    """Move a line, or give the enhancement. The answer is the finding that replaces this one."""
    access, values = Access(request, trial_id, Right.READ, limited=True), change.given()
    finding = access.find(Measurement, finding_id)
    if change.viable_scan:
        values["viable_scan"] = access.find(Scan, change.viable_scan)
    return ninja.Status(201, services.amend_finding(access.user, finding, **values))


@router.post(FINDING + "/clear", response=FindingOut)
def clear_finding(request: HttpRequest, trial_id: int, finding_id: int, why: ReasonIn) -> Measurement:
    access = Access(request, trial_id, Right.READ, limited=True)
    services.clear_finding(access.user, finding := access.find(Measurement, finding_id), reason=why.reason)
    return finding


@router.get(RECORDS + "own-calls", response=Page[OwnCallOut])
def list_own_calls(request: HttpRequest, trial_id: int, query: Query[CallFilters]) -> Any:
    """Readers' own calls and imported ones. The computed calls are an export table."""
    access = Access(request, trial_id, limited=True)
    return query.page(access.versions(RecordedCall, query, read=query.read, timepoint=query.timepoint))


@router.post(TIMEPOINT + "/own-calls", response={201: OwnCallOut})
def record_own_call(request: HttpRequest, trial_id: int, timepoint_id: int, call: OwnCallIn) -> Any:
    """It is kept beside the computed call, which endpoints go on using."""
    access = Access(request, trial_id, Right.READ, limited=True)
    timepoint = access.find(Timepoint, timepoint_id)
    if call.criteria not in access.trial.criteria:
        raise InputError(f"Choose the criteria from {', '.join(access.trial.criteria)}.")
    return ninja.Status(201, services.record_own_call(access.user, timepoint, **call.given()))


def _described(access: Access, read: Read) -> dict[str, Any]:
    return {
        "id": read.pk,
        "patient_id": read.patient_id,
        "reader": access.sight.name_of(read),
        "imported": read.reader_id is None,
        "accepted": None if access.membership.is_blinded else read.accepted,
    }


def _observation(access: Access, seen: ObservationIn) -> services.Observation:
    values = seen.model_dump(include=set(ObservationIn.model_fields))
    values["scan"] = access.find(Scan, seen.scan) if seen.scan else None
    return services.Observation(**values)
