"""/api/v1/trials/{id}/audit: what has been done, by whom, and by which route."""

from datetime import date, datetime
from functools import partial
from typing import Any, Literal

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from ninja import Field, Query, Schema

from trialweb.api.access import TRIAL, Access, found, narrowed, private_router
from trialweb.api.contract import answers_with_file
from trialweb.api.downloads import file_download, file_name
from trialweb.api.inputs import IdInQuery
from trialweb.api.paging import Page, Paging
from trialweb.audit.copies import write_csv, write_json
from trialweb.audit.models import AuditEntry, Chain
from trialweb.audit.routes import Route
from trialweb.trials.changes import log_access
from trialweb.trials.roles import Right, Role
from trialweb.trials.trail import matching, redact, visible_entries, visible_sign_ins

router = private_router("Audit")


class AuditEntryOut(Schema):
    id: int
    number: int = Field(description="Its place in its chain.")
    at: datetime
    actor: str | None = Field(description="Null for a worker, an automatic change, or a failed sign-in.")
    route: Route
    route_detail: str = Field(description="Which token, command or job.")
    patient: int | None = Field(alias="patient_id")
    action: str
    subject: str
    subject_type: str
    subject_id: int
    before: dict[str, Any]
    after: dict[str, Any]
    reason: str
    hash: str

    @staticmethod
    def resolve_actor(entry: AuditEntry) -> str | None:
        return entry.actor_name or None


class EntryFilters(Schema):
    actor: str | None = None
    action: str | None = None
    route: Route | None = None
    since: date | None = Field(None, description="The first day, in UTC.")
    until: date | None = Field(None, description="The last day, in UTC.")
    people_only: bool = Field(False, description="Leave out what workers did.")
    after: IdInQuery | None = Field(None, description="Only entries newer than the one with this id.")

    def of(self, entries: QuerySet[AuditEntry]) -> QuerySet[AuditEntry]:
        asked = self.model_dump(include=EntryFilters.model_fields.keys() - {"after"})
        return narrowed(matching(entries, **asked), pk__gt=self.after)


class SignInFilters(EntryFilters, Paging):
    pass


class AuditFilters(SignInFilters):
    patient: IdInQuery | None = None


class AuditFile(EntryFilters):
    patient: IdInQuery | None = None
    format: Literal["csv", "json"] = "csv"


@router.get(TRIAL + "audit", response=Page[AuditEntryOut])
def list_audit_entries(request: HttpRequest, trial_id: int, query: Query[AuditFilters]) -> Any:
    """The newest first."""
    membership = Access(request, trial_id).membership
    page = query.page(narrowed(query.of(visible_entries(membership)), patient_id=query.patient))
    for entry in page["items"]:
        redact(membership, entry)
    return page


@router.get(TRIAL + "audit/sign-ins", response=Page[AuditEntryOut])
def list_sign_ins(request: HttpRequest, trial_id: int, query: Query[SignInFilters]) -> Any:
    """Members' sign-ins, failed sign-ins, sign-outs and password changes, for managers and monitors."""
    return query.page(query.of(visible_sign_ins(Access(request, trial_id).membership)))


@router.get(
    TRIAL + "audit/file",
    url_name="audit-file",
    openapi_extra=answers_with_file("text/csv", "application/json"),
)
def export_audit_trail(request: HttpRequest, trial_id: int, query: Query[AuditFile]) -> HttpResponseBase:
    """The oldest first. The JSON can be checked by its hashes. For those who export, and monitors."""
    access = Access(request, trial_id)
    if access.membership.role != Role.MONITOR:
        access.caller.membership_for(trial_id, Right.EXPORT)
    patient = None if query.patient is None else found(access.patients, query.patient)
    entries = narrowed(query.of(visible_entries(access.membership)), patient_id=query.patient)
    subject = f"audit trail {patient}" if patient else "audit trail"
    name = f"{file_name(access.trial, subject)}.{query.format}"
    # First, so that the copy records its own making.
    log_access(access.user, access.trial, "audit trail exported", name, patient, query=request.GET.dict())
    source: dict[str, Any] = {"chain": Chain.objects.get(pk=trial_id), "entries": entries}
    source["redact"] = partial(redact, access.membership)
    if query.format == "json":
        return file_download(name, "application/json", partial(write_json, **source))
    codes = dict(access.patients.values_list("pk", "code"))
    return file_download(name, "text/csv; charset=utf-8", partial(write_csv, codes=codes, **source))
