"""/api/v1/trials/{id}: the worklist, the scan schedule, and the daily email."""

from datetime import date
from typing import Annotated, Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from ninja import Field, Query, Schema, Status
from pydantic import StrictBool, StrictInt

from analysis.patients.chronology import MAX_DAYS
from analysis.patients.schedule import State
from trialweb.api.access import RECORDS, TRIAL, Access, Amendable, found, private_router
from trialweb.api.inputs import AmendmentIn, IdInQuery, In, ReasonIn, one_of, unchanged
from trialweb.api.paging import Page, Paging
from trialweb.review import schedules
from trialweb.review.daily_email import choose_daily_email
from trialweb.review.models import DailyEmail
from trialweb.review.worklist import KINDS, worklist
from trialweb.trials.models import Trial
from trialweb.trials.roles import Right
from trialweb.trials.services import change_settings

router = private_router("Worklist and schedule")

SCHEDULE = RECORDS + "patients/{int:patient_id}/schedule"
Days = Annotated[StrictInt, Field(ge=1, le=MAX_DAYS)]
When = Annotated[date | int | None, Field(description="A date, or a study day where the start has no date.")]


class WorkFilters(Paging):
    kind: Annotated[str, one_of(KINDS)] | None = None
    site: IdInQuery | None = None
    mine: bool = False


class ItemOut(Schema):
    kind: str = Field(alias="kind.name")
    what: str
    detail: str
    patient: int | None = Field(None, alias="patient.pk")
    code: str | None = Field(None, alias="patient.code")
    site_id: int | None = Field(None, alias="patient.site_id")
    site: str | None = Field(None, alias="patient.site")
    since: date | None
    age_days: int | None
    owner: str
    is_mine: bool
    url: str = Field(description="The page on which to do it.")


class WorkOut(Page[ItemOut]):
    counts: dict[str, int] = Field(description="By kind, whichever kind was asked for.")


class TimetableIn(AmendmentIn):
    scan_interval_days: StrictInt | None = unchanged()
    scan_interval_changes: list[Annotated[list[Days], Field(min_length=2, max_length=2)]] = unchanged()
    scan_window_days: StrictInt = unchanged()
    schedule_criteria: str = unchanged()
    confirms_response: StrictBool = unchanged()


class TimetableOut(Amendable):
    scan_interval_days: int | None
    scan_interval_changes: list[list[int]] = Field(description="A scan's day, and the interval after it.")
    scan_window_days: int
    schedule_criteria: str = Field(description="Whose progression ends scanning. Empty for `pfs_criteria`.")
    confirms_response: bool


class LineOut(Schema):
    scan: str
    state: State
    due_day: int | None = Field(None, alias="slot.due", description="Days after treatment start.")
    due: When
    opens: When
    closes: When
    timepoint: str
    seen: When
    reason: str


class ScheduleOut(Schema):
    lines: list[LineOut]
    ended_by: str
    ended: When


class ScanIn(ReasonIn):
    due_day: Days


class DailyEmailIn(In):
    address: str = Field(description="Empty for none.")


class DailyEmailOut(Schema):
    address: str


@router.get(TRIAL + "worklist", response=WorkOut)
def list_work(request: HttpRequest, trial_id: int, query: Query[WorkFilters]) -> Any:
    """What needs doing, the oldest first. Lapsed follow-up is listed only when asked for by `kind`."""
    member = Access(request, trial_id, limited=True).membership
    work = worklist(member, kind=query.kind, site=query.site, mine=query.mine)
    return query.page(work.items) | {"counts": {kind.name: count for kind, count in work.counts.items()}}


@router.get(TRIAL + "scan-schedule", response=TimetableOut)
def read_timetable(request: HttpRequest, trial_id: int) -> Trial:
    return Access(request, trial_id).trial


@router.patch(TRIAL + "scan-schedule", response=TimetableOut)
def change_timetable(request: HttpRequest, trial_id: int, change: TimetableIn) -> Trial:
    access = Access(request, trial_id, Right.MANAGE)
    with access.amending(
        change.replaces, lambda: TimetableOut.from_orm(Trial.objects.get(pk=trial_id)).version
    ):
        change_settings(access.user, access.trial, **change.given())
    return access.trial


@router.get(SCHEDULE, response=ScheduleOut)
def read_schedule(request: HttpRequest, trial_id: int, patient_id: int) -> schedules.Schedule:
    """It has no lines without a timetable, or without a start to count from."""
    access = Access(request, trial_id, limited=True)
    patient = found(access.patients, patient_id)
    if access.membership.is_blinded:
        raise PermissionDenied(
            "A patient's schedule tells of later scans, so it is closed to blinded members."
        )
    return schedules.schedule_of(access.membership, patient) or schedules.Schedule([])


@router.post(SCHEDULE + "/not-done", response={204: None})
def record_not_done(request: HttpRequest, trial_id: int, patient_id: int, scan: ScanIn) -> Any:
    access = Access(request, trial_id, Right.ENTER, limited=True)
    schedules.record_not_done(access.user, found(access.patients, patient_id), **scan.given())
    return Status(204, None)


@router.post(SCHEDULE + "/expect-again", response={204: None})
def expect_again(request: HttpRequest, trial_id: int, patient_id: int, scan: ScanIn) -> Any:
    access = Access(request, trial_id, Right.ENTER, limited=True)
    schedules.expect_again(access.user, found(access.patients, patient_id), **scan.given())
    return Status(204, None)


@router.get(TRIAL + "daily-email", response=DailyEmailOut)
def read_daily_email(request: HttpRequest, trial_id: int) -> Any:
    member = Access(request, trial_id, limited=True).membership
    return DailyEmail.objects.filter(membership=member).first() or {"address": ""}


@router.put(TRIAL + "daily-email", response=DailyEmailOut)
def change_daily_email(request: HttpRequest, trial_id: int, wish: DailyEmailIn) -> Any:
    """It needs a signed-in browser."""
    access = Access(request, trial_id, limited=True)
    access.caller.require_browser("A token cannot change where its owner's email goes.")
    origin = request.build_absolute_uri("/").removesuffix("/")
    choose_daily_email(access.user, access.trial, address=wish.address, origin=origin)
    return wish
