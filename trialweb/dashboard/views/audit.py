"""The audit trail."""

from typing import Any
from urllib.parse import urlencode

from django.db.models import QuerySet
from django.http import HttpResponse

from trialweb.audit.models import AuditEntry
from trialweb.dashboard.forms.audit import AuditFilterForm
from trialweb.dashboard.page import TrialPage, trial_page
from trialweb.trials import trail
from trialweb.trials.models import Patient


@trial_page("audit")
def audit_trail(page: TrialPage, patient_id: int | None = None) -> HttpResponse:
    patient = page.patient(patient_id) if patient_id else None
    entries = trail.visible_entries(page.membership)
    if patient:
        entries = entries.filter(patient_id=patient.pk)
    form = AuditFilterForm(page.request.GET, entries, "actor_name")
    return _listing(page, entries, form, patient, may_export=trail.may_export_trail(page.membership))


@trial_page("audit")
def sign_ins(page: TrialPage) -> HttpResponse:
    entries = trail.visible_sign_ins(page.membership)
    return _listing(page, entries, AuditFilterForm(page.request.GET, entries, "subject"), None, sign_ins=True)


def _listing(
    page: TrialPage,
    entries: QuerySet[AuditEntry],
    form: AuditFilterForm,
    patient: Patient | None,
    **more: Any,
) -> HttpResponse:
    people_only = page.request.GET.get("by") == "people"
    is_valid = form.is_valid()
    filters = {name: value for name, value in form.cleaned_data.items() if value}
    asked: dict[str, Any] = filters | ({"people_only": True} if people_only else {})
    shown = page.paginate(trail.matching(entries, **asked) if is_valid else entries.none())
    for entry in shown:
        trail.redact(page.membership, entry)
    patients = page.patients.in_bulk([entry.patient_id for entry in shown if entry.patient_id])
    return page.render(
        "audit/list.html",
        shown=shown,
        rows=[(entry, patients.get(entry.patient_id)) for entry in shown],
        form=form,
        is_filtered=bool(filters or form.errors),
        export_query=urlencode(asked | ({"patient": patient.pk} if patient else {})),
        patient=patient,
        people_only=people_only,
        sees_sign_ins=trail.sees_sign_ins(page.membership),
        **more,
    )
