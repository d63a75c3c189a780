"""The list of patients, and the forms that a coordinator fills in."""

from functools import partial
from typing import Any

from django.db.models import Q
from django.forms import model_to_dict
from django.http import HttpResponse
from django.views.decorators.http import require_POST

from analysis.errors import InputError
from analysis.patients.records import VisitKind
from trialweb.dashboard.forms import patients as forms
from trialweb.dashboard.forms.ultrasound import RF_SUFFIXES
from trialweb.dashboard.page import TrialPage, trial_page
from trialweb.dashboard.views import limited
from trialweb.predictions.models import Predictor
from trialweb.predictions.visibility import visible_predictors
from trialweb.reads.digests import Live
from trialweb.reads.listing import LINES
from trialweb.reads.services import keeping_reads_possible
from trialweb.scans import services as scan_services
from trialweb.scans.models import Study
from trialweb.scans.uploads import upload_study
from trialweb.trials import patients as services
from trialweb.trials.models import CURRENT
from trialweb.trials.roles import Right


@trial_page("patients", limited=True)
def patient_list(page: TrialPage) -> HttpResponse:
    if page.membership.is_limited:
        return limited.patient_list(page)
    query = page.request.GET.get("q", "").replace("\0", "").strip()
    matches = Q(code__icontains=query) | Q(site__name__icontains=query)
    if page.membership.sees_arm:
        matches |= Q(arm__icontains=query)
    shown = page.paginate(page.patients.filter(matches).values_list("pk", flat=True))
    lines = Live(page.trial, page.patients.filter(pk__in=list(shown))).digests(LINES)
    predictor = _leading_predictor(page)
    predictions = predictor.predictions.filter(CURRENT, patient__in=lines) if predictor else []
    by_patient = {prediction.patient_id: prediction for prediction in predictions}
    rows = [(line, by_patient.get(pk)) for pk, line in lines.items()]
    return page.render("trials/patients.html", rows=rows, shown=shown, query=query, predictor=predictor)


def _leading_predictor(page: TrialPage) -> Predictor | None:
    """The first locked model, or else the first that is trained."""
    trained = [each for each in visible_predictors(page.membership) if not each.problem]
    return min(trained, key=lambda each: not each.locked_model_id, default=None)


@trial_page("patients", Right.ENTER, limited=True)
def add_patient(page: TrialPage) -> HttpResponse:
    return page.form(
        forms.PatientForm(
            page.patients,
            page.posted,
            with_arm=page.membership.sees_arm,
            with_endpoints=not page.membership.is_limited,
            initial={"site": page.membership.site},
        ),
        lambda values: services.add_patient(page.user, page.trial, **values).get_absolute_url(),
        title="Add a patient",
        button="Add patient",
        back=page.url("patient-list"),
    )


@trial_page("patients", Right.ENTER, limited=True)
def change_patient(page: TrialPage, patient_id: int) -> HttpResponse:
    patient = page.patient(patient_id)

    def submit(values: dict[str, Any]) -> str:
        with keeping_reads_possible(page.user, patient):
            services.change_patient(page.user, patient, **values)
        return patient.get_absolute_url()

    initial = model_to_dict(patient.courses.get(CURRENT)) | model_to_dict(patient) | {"site": patient.site}
    form = forms.PatientChangeForm(
        page.patients,
        page.posted,
        with_arm=page.membership.sees_arm,
        with_endpoints=not page.membership.is_limited,
        initial=initial,
    )
    return page.form(form, submit, title=f"Edit {patient}", button="Save", back=patient.get_absolute_url())


@trial_page("patients", Right.ENTER, limited=True)
def add_timepoint(page: TrialPage, patient_id: int) -> HttpResponse:
    patient = page.patient(patient_id)

    def submit(values: dict[str, Any]) -> str:
        services.add_timepoint(page.user, patient, **values)
        return patient.get_absolute_url()

    has_baseline = patient.timepoints.filter(kind=VisitKind.BASELINE).exists()
    initial = (
        {"kind": VisitKind.FOLLOW_UP} if has_baseline else {"name": "Baseline", "kind": VisitKind.BASELINE}
    )
    form = forms.TimepointForm(page.posted, initial=initial)
    return page.form(
        form,
        submit,
        title=f"Add a timepoint for {patient}",
        button="Add timepoint",
        back=patient.get_absolute_url(),
    )


@trial_page("patients", Right.ENTER, limited=True)
def change_timepoint(page: TrialPage, timepoint_id: int) -> HttpResponse:
    timepoint = page.timepoint(timepoint_id)
    back = timepoint.patient.get_absolute_url()

    def submit(values: dict[str, Any]) -> str:
        with keeping_reads_possible(page.user, timepoint.patient):
            services.change_timepoint(page.user, timepoint, **values)
        return back

    return page.form(
        forms.TimepointChangeForm(page.posted, initial=model_to_dict(timepoint)),
        submit,
        title=f"Edit {timepoint} of {timepoint.patient}",
        button="Save",
        back=back,
        remove={"label": "Remove timepoint", "url": page.url("remove-timepoint", timepoint.pk)},
    )


@require_POST
@trial_page("patients", Right.ENTER, limited=True)
def remove_timepoint(page: TrialPage, timepoint_id: int) -> HttpResponse:
    timepoint = page.timepoint(timepoint_id)
    return page.act(
        lambda: services.remove_timepoint(page.user, timepoint),
        done=f"{timepoint} is removed.",
        then=timepoint.patient.get_absolute_url(),
    )


@require_POST
@trial_page("patients", Right.ENTER, limited=True)
def upload(page: TrialPage, timepoint_id: int) -> HttpResponse:
    timepoint = page.timepoint(timepoint_id)

    def send(values: dict[str, Any]) -> object:
        if values["file"].name.lower().endswith(RF_SUFFIXES):
            raise InputError(
                "RF frames need their scanner and setting. Reload the page and choose them again."
            )
        return upload_study(page.user, timepoint, values["file"])

    return page.answer(forms.UploadForm(page.posted, page.request.FILES), send)


@trial_page("patients", Right.ENTER, limited=True)
def withdraw_study(page: TrialPage, study_id: int) -> HttpResponse:
    study = page.find(Study, study_id, CURRENT)
    patient = study.timepoint.patient

    return page.ask_why(
        partial(scan_services.withdraw_study, page.user, study),
        title=f"Withdraw the {study} of {patient}",
        introduction="It stays on record, but can no longer be read, and may be uploaded elsewhere.",
        button="Withdraw study",
        back=patient.get_absolute_url(),
    )
