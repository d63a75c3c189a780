"""/api/v1/trials: trials, their settings and their imaging protocol."""

from dataclasses import asdict
from typing import Annotated, Any

from django.http import HttpRequest
from ninja import Field, Query, Schema, Status
from pydantic import StrictBool, StrictInt

from analysis.patients.chronology import MAX_DAYS
from trialweb.api.access import TRIAL, Access, Amendable, private_router
from trialweb.api.auth import caller_of
from trialweb.api.inputs import AmendmentIn, In, Number, one_of, unchanged
from trialweb.api.paging import Page, Paging
from trialweb.review.variables import VARIABLES
from trialweb.scans import quality
from trialweb.trials import services
from trialweb.trials.models import Trial
from trialweb.trials.roles import Right

router = private_router("Trials and tables")

Choice = StrictBool | Annotated[StrictInt, Field(ge=0, le=MAX_DAYS)] | str


class TrialSummary(Schema):
    id: int
    name: str
    simulated: bool


class TrialIn(In):
    name: str
    pfs_criteria: str = unchanged()
    scan_interval_days: StrictInt | None = None
    early_visit_days: StrictInt = unchanged()
    central_review: StrictBool = unchanged()
    readers_per_patient: StrictInt = unchanged()
    adjudicated: list[Annotated[str, one_of(VARIABLES)]] = unchanged()


class SettingsIn(AmendmentIn, TrialIn):
    name: str = unchanged()
    criteria: list[str] = unchanged()
    censoring_rules: str = unchanged()
    protocol: dict[str, Choice] = Field({}, description="Only the choices to change.")


class SettingsOut(Amendable):
    name: str
    criteria: list[str]
    pfs_criteria: str
    censoring_rules: str
    scan_interval_days: int | None
    early_visit_days: int
    central_review: bool
    readers_per_patient: int
    adjudicated: list[str]
    protocol: dict[str, bool | int | str]

    @staticmethod
    def resolve_protocol(trial: Trial) -> dict[str, Any]:
        return {name: getattr(trial.protocol, name) for name in services.PROTOCOL_CHOICES}


class ImagingProtocolIn(AmendmentIn):
    thickness_mm: Number = unchanged()
    failing_thickness_mm: Number = unchanged()
    baseline_days: StrictInt = unchanged()


class ImagingProtocolOut(Amendable):
    thickness_mm: float
    failing_thickness_mm: float
    baseline_days: int


@router.get("trials", response=Page[TrialSummary])
def list_trials(request: HttpRequest, query: Query[Paging]) -> Any:
    return query.page(caller_of(request).trials)


@router.post("trials", response={201: TrialSummary})
def create_trial(request: HttpRequest, trial: TrialIn) -> Any:
    """You become its manager. It needs a signed-in browser."""
    caller = caller_of(request)
    caller.require_browser("A token opens one trial, and cannot make another.")
    return Status(201, services.create_trial(caller.user, **trial.given()))


@router.get(TRIAL + "settings", response=SettingsOut)
def read_settings(request: HttpRequest, trial_id: int) -> Trial:
    return Access(request, trial_id).trial


@router.patch(TRIAL + "settings", response=SettingsOut)
def change_settings(request: HttpRequest, trial_id: int, change: SettingsIn) -> Trial:
    access, values = Access(request, trial_id, Right.MANAGE), change.given()
    with access.amending(change.replaces, lambda: SettingsOut.from_orm(_afresh(access)).version):
        choices = _afresh(access).protocol_choices | values.pop("protocol", {})
        services.change_settings(access.user, access.trial, protocol_choices=choices, **values)
    return access.trial


@router.get(TRIAL + "imaging-protocol", response=ImagingProtocolOut)
def read_imaging_protocol(request: HttpRequest, trial_id: int) -> Any:
    return _imaging_protocol(Access(request, trial_id, limited=True))


@router.patch(TRIAL + "imaging-protocol", response=ImagingProtocolOut)
def change_imaging_protocol(request: HttpRequest, trial_id: int, change: ImagingProtocolIn) -> Any:
    access = Access(request, trial_id, Right.MANAGE)
    with access.amending(change.replaces, lambda: _imaging_protocol(access).version):
        quality.change_protocol(access.user, access.trial, **change.given())
    return _imaging_protocol(access)


def _afresh(access: Access) -> Trial:
    return Trial.objects.get(pk=access.trial.pk)


def _imaging_protocol(access: Access) -> ImagingProtocolOut:
    return ImagingProtocolOut(**asdict(quality.protocol_of(access.trial.pk)))
