"""/api/v1/trials/{id}/records: patients, their dates and covariates, and timepoints."""

import datetime
from decimal import Decimal
from typing import Annotated, Any

from django.db.models import Prefetch, QuerySet
from django.http import HttpRequest
from ninja import Field, Query, Schema, Status
from pydantic import StrictBool, StrictInt, StringConstraints

from analysis.errors import InputError
from analysis.patients.records import VisitKind
from trialweb.api.access import (
    RECORDS,
    Access,
    Amendable,
    OfPatient,
    WithHistory,
    found,
    narrowed,
    private_router,
)
from trialweb.api.inputs import AmendmentIn, Date, Id, In, Number, ReasonIn, unchanged
from trialweb.api.paging import Page, Paging
from trialweb.reads.services import keeping_reads_possible
from trialweb.trials import patients as services
from trialweb.trials.changes import require_arm
from trialweb.trials.models import CURRENT, Course, Covariates, Patient, Timepoint
from trialweb.trials.roles import Right

router = private_router("Patients")

PATIENT = RECORDS + "patients/{int:patient_id}"
TIMEPOINT = RECORDS + "timepoints/{int:timepoint_id}"
MAX_COVARIATES = 1000
Text = Annotated[str, StringConstraints(min_length=1, max_length=200)]


class PatientIn(In):
    code: str = Field(description="The trial's code, never a name or hospital number.")
    site: str = Field("", max_length=80)
    arm: str = ""
    randomisation: Date | None = None
    treatment_start: Date | None = None
    new_therapy: Date | None = None
    recurrence: Date | None = None
    withdrawal: Date | None = None
    death: Date | None = None
    last_alive: Date | None = None
    pfs_days: Number | None = Field(None, description="End − start + 1. It replaces the derived endpoint.")
    pfs_event: StrictBool | None = None
    ttp_days: Number | None = Field(None, description="From the treatment start.")
    ttp_event: StrictBool | None = None
    os_days: Number | None = None
    os_event: StrictBool | None = None
    rfs_days: Number | None = None
    rfs_event: StrictBool | None = None
    complete_pathology: StrictBool | None = None
    initial_mm: Annotated[Decimal, Field(ge=0, max_digits=12, decimal_places=6)] | None = None
    residual_mm: Annotated[Decimal, Field(ge=0, max_digits=12, decimal_places=6)] | None = None


class PatientChangeIn(AmendmentIn, PatientIn):
    code: str = unchanged()


class PatientOut(Amendable):
    """A blinded member gets only the code and treatment start, and a site user no recorded endpoint."""

    id: int
    code: str
    site: str
    arm: str = Field(description="Empty if you may not see arms.")
    randomisation: datetime.date | None
    treatment_start: datetime.date | None
    new_therapy: datetime.date | None
    recurrence: datetime.date | None
    withdrawal: datetime.date | None
    death: datetime.date | None
    last_alive: datetime.date | None
    imputed: list[str] = Field(description="The dates whose source gave only a year and month.")
    pfs_days: float | None
    pfs_event: bool | None
    ttp_days: float | None
    ttp_event: bool | None
    os_days: float | None
    os_event: bool | None
    rfs_days: float | None
    rfs_event: bool | None
    complete_pathology: bool | None
    initial_mm: float | None
    residual_mm: float | None


class PatientFilters(Paging):
    code: str | None = None
    site: str | None = None
    arm: str | None = None


class CovariatesIn(ReasonIn):
    values: dict[Text, Number | Text] = Field(max_length=MAX_COVARIATES, description="The whole set.")
    replaces: Id | None = Field(None, description="The id of the patient's current covariates, if any.")


class CovariatesOut(Schema):
    id: int
    patient: int = Field(alias="patient_id")
    values: dict[str, float | str]
    superseded_at: datetime.datetime | None


class TimepointFields(In):
    name: str
    date: Date | None = None
    study_day: StrictInt | None = Field(None, description="In place of a date. Treatment starts on day 1.")


class TimepointIn(TimepointFields):
    kind: VisitKind = VisitKind.FOLLOW_UP


class TimepointChangeIn(AmendmentIn, TimepointFields):
    name: str = unchanged()


class TimepointOut(Amendable):
    id: int
    patient: int = Field(alias="patient_id")
    name: str
    kind: VisitKind
    date: datetime.date | None
    study_day: int | None
    sequence: int
    imputed: bool


class TimepointFilters(OfPatient):
    kind: VisitKind | None = None
    name: str | None = None


@router.get(RECORDS + "patients", response=Page[PatientOut])
def list_patients(request: HttpRequest, trial_id: int, query: Query[PatientFilters]) -> Any:
    lookups = {"code__iexact": query.code, "site__name__iexact": query.site, "arm__iexact": query.arm}
    access = Access(request, trial_id, limited=True)
    if query.arm is not None:
        require_arm(access.membership, "This filters by arm")
    if query.site is not None and access.membership.is_blinded:
        raise InputError("A blinded member cannot filter by site.")
    page = query.page(narrowed(_with_dates(access), **lookups))
    return page | {"items": [_described(access, each) for each in page["items"]]}


@router.post(RECORDS + "patients", response={201: PatientOut})
def add_patient(request: HttpRequest, trial_id: int, patient: PatientIn) -> Any:
    access = Access(request, trial_id, Right.ENTER, limited=True)
    added = services.add_patient(access.user, access.trial, **patient.given())
    return Status(201, _patient(access, added.pk))


@router.get(PATIENT, response=PatientOut)
def read_patient(request: HttpRequest, trial_id: int, patient_id: int) -> PatientOut:
    return _patient(Access(request, trial_id, limited=True), patient_id)


@router.patch(PATIENT, response=PatientOut)
def change_patient(request: HttpRequest, trial_id: int, patient_id: int, change: PatientChangeIn) -> Any:
    """Code, site, arm, outcome dates and recorded endpoints. Null clears a date or an endpoint."""
    access = Access(request, trial_id, Right.ENTER, limited=True)
    with access.amending(change.replaces, lambda: _patient(access, patient_id).version):
        patient = access.find(Patient, patient_id)
        with keeping_reads_possible(access.user, patient):
            services.change_patient(access.user, patient, **_identity(access, patient) | change.given())
    return _patient(access, patient_id)


@router.get(RECORDS + "covariates", response=Page[CovariatesOut])
def list_covariates(request: HttpRequest, trial_id: int, query: Query[WithHistory]) -> Any:
    return query.page(Access(request, trial_id).versions(Covariates, query))


@router.put(PATIENT + "/covariates", response=CovariatesOut)
def set_covariates(request: HttpRequest, trial_id: int, patient_id: int, change: CovariatesIn) -> Covariates:
    access = Access(request, trial_id, Right.ENTER)
    patient = access.find(Patient, patient_id)
    current = patient.covariates.filter(CURRENT)
    with access.amending(change.replaces, current.values_list("pk", flat=True).first):
        services.set_covariates(access.user, patient, change.values, reason=change.reason)
        return current.get()


@router.get(RECORDS + "timepoints", response=Page[TimepointOut])
def list_timepoints(request: HttpRequest, trial_id: int, query: Query[TimepointFilters]) -> Any:
    timepoints = Access(request, trial_id, limited=True).rows(Timepoint, query.patient)
    return query.page(narrowed(timepoints, kind=query.kind, name__iexact=query.name))


@router.post(PATIENT + "/timepoints", response={201: TimepointOut})
def add_timepoint(request: HttpRequest, trial_id: int, patient_id: int, timepoint: TimepointIn) -> Any:
    access = Access(request, trial_id, Right.ENTER, limited=True)
    patient = access.find(Patient, patient_id)
    return Status(201, services.add_timepoint(access.user, patient, **timepoint.given()))


@router.get(TIMEPOINT, response=TimepointOut)
def read_timepoint(request: HttpRequest, trial_id: int, timepoint_id: int) -> Timepoint:
    return Access(request, trial_id, limited=True).find(Timepoint, timepoint_id)


@router.patch(TIMEPOINT, response=TimepointOut)
def change_timepoint(
    request: HttpRequest, trial_id: int, timepoint_id: int, change: TimepointChangeIn
) -> Timepoint:
    access = Access(request, trial_id, Right.ENTER, limited=True)
    with access.amending(
        change.replaces, lambda: TimepointOut.from_orm(access.find(Timepoint, timepoint_id)).version
    ):
        timepoint = access.find(Timepoint, timepoint_id)
        kept = {name: getattr(timepoint, name) for name in TimepointFields.model_fields}
        with keeping_reads_possible(access.user, timepoint.patient):
            services.change_timepoint(access.user, timepoint, **kept | change.given())
    return timepoint


@router.delete(TIMEPOINT, response={204: None})
def remove_timepoint(request: HttpRequest, trial_id: int, timepoint_id: int) -> Any:
    """Only one with no scans or findings on record."""
    access = Access(request, trial_id, Right.ENTER, limited=True)
    services.remove_timepoint(access.user, access.find(Timepoint, timepoint_id))
    return Status(204, None)


def _with_dates(access: Access) -> QuerySet[Patient]:
    courses = Prefetch("courses", Course.objects.filter(CURRENT))
    return access.patients.select_related("site").prefetch_related(courses).order_by("pk")


def _patient(access: Access, patient_id: int) -> PatientOut:
    return _described(access, found(_with_dates(access), patient_id))


def _identity(access: Access, patient: Patient) -> dict[str, Any]:
    arm = patient.arm if access.membership.sees_arm else ""
    return {"code": patient.code, "site": str(patient.site or ""), "arm": arm}


def _described(access: Access, patient: Patient) -> PatientOut:
    (course,) = patient.courses.all()
    values = vars(course) | _identity(access, patient)
    if access.membership.is_blinded:
        shown = {"code": patient.code, "treatment_start": course.treatment_start}
        values = dict.fromkeys(PatientOut.model_fields) | {"site": "", "arm": "", "imputed": []} | shown
    elif access.membership.is_limited:
        values |= dict.fromkeys(services.RECORDED_ENDPOINTS)
    return PatientOut.model_validate(values | {"id": patient.pk})
