"""One patient's page, and their printable report."""

from collections import Counter
from functools import partial
from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from trialweb.dashboard.figures.base import PROVISIONAL, marked
from trialweb.dashboard.page import TrialPage, trial_page
from trialweb.dashboard.patient.lesions import lesion_grids
from trialweb.dashboard.patient.predictions import prediction_section
from trialweb.dashboard.patient.response import response_sections
from trialweb.dashboard.patient.scans import timepoint_rows
from trialweb.dashboard.patient.signatures import version_rows
from trialweb.dashboard.patient.ultrasound import ultrasound_section
from trialweb.dashboard.views import limited
from trialweb.provenance import library_versions
from trialweb.reads import services as read_services
from trialweb.reads.cases import Case, load_case
from trialweb.reads.models import Proposal, Read
from trialweb.reads.proposals import still_open
from trialweb.review.schedules import schedule_of
from trialweb.trials.models import CURRENT, Patient
from trialweb.trials.roles import Right

VISITS_ACROSS_PAPER = 5


@trial_page("patients", limited=True)
def patient_page(page: TrialPage, patient_id: int, read_id: int | None = None) -> HttpResponse:
    patient = page.patient(patient_id)
    if page.membership.is_limited:
        return limited.patient_page(page, patient, read_id)
    case = _case(patient, read_id)
    waiting = still_open(Proposal.objects.filter(read__patient=patient, read__reader=page.user))
    return page.render(
        "trials/patient.html",
        schedule=schedule_of(page.membership, patient),
        proposals=dict(Counter(waiting.values_list("scan__study__timepoint", flat=True))),
        reads=patient.reads.select_related("reader"),
        grids=lesion_grids(case),
        has_phantoms=page.trial.phantoms.filter(CURRENT).exists(),
        may_withdraw=page.membership.has(Right.ENTER) and case.read and not case.read.reader_id,
        may_call=page.membership.has(Right.READ) and case.read and case.read.reader == page.user,
        **_sections(page, case),
    )


@trial_page("patients")
def patient_report(page: TrialPage, patient_id: int, read_id: int | None = None) -> HttpResponse:
    patient = page.patient(patient_id)
    case = _case(patient, read_id)
    return page.render(
        "trials/patient/report.html",
        on_paper=True,
        revision=patient.revision,
        version=library_versions()["trialweb"],
        grids=lesion_grids(case, VISITS_ACROSS_PAPER),
        **_sections(page, case),
    )


def _case(patient: Patient, read_id: int | None) -> Case:
    chosen = get_object_or_404(patient.reads, pk=read_id) if read_id else None
    return load_case(patient, patient.reads.filter(pk=chosen.pk) if chosen else None).signed


def _sections(page: TrialPage, case: Case) -> dict[str, Any]:
    imported = case.patient.imported_features.filter(CURRENT).values_list("values", flat=True)
    timepoints, response = timepoint_rows(case), response_sections(case)
    # Not marked where it is drawn, since readers see the same figure and never learn of an adjudication.
    if response["burden"] and case.read and case.read.in_adjudication:
        response["burden"] = marked(response["burden"], PROVISIONAL)
    return {
        "patient": case.patient,
        "case": case,
        "timepoints": timepoints,
        "covariates": sorted(case.covariates.items()),
        "imported_features": sum(map(len, imported)),
        "versions": version_rows(page.sight, case, case.timepoints),
        **response,
        **ultrasound_section(case, timepoints),
        **prediction_section(page.membership, case),
    }


@trial_page("patients", Right.MANAGE)
def accept_read(page: TrialPage, read_id: int) -> HttpResponse:
    read = get_object_or_404(Read, pk=read_id, patient__in=page.patients)

    return page.ask_why(
        partial(read_services.accept_read, page.user, read),
        title=f"Accept the {read} for {read.patient}",
        introduction=_effect_of_accepting(read),
        button="Accept read",
        back=read.patient.get_absolute_url(),
    )


def _effect_of_accepting(read: Read) -> str:
    now, then = load_case(read.patient), load_case(read.patient, Read.objects.filter(pk=read.pk))
    sentences = ["Endpoints, models and exports will use this read."]
    if now.pfs and then.pfs:
        before, after = (
            f"{pfs.days:.10g} days ({'event' if pfs.event else 'censored'})" for pfs in (now.pfs, then.pfs)
        )
        sentences.append(
            f"PFS stays at {after}." if before == after else f"PFS goes from {before} to {after}."
        )
    if unfinished := [each.name for each in then.timepoints if then.unread_lesions(each)]:
        sentences.append(f"It is unfinished at {', '.join(unfinished)}.")
    return " ".join(sentences)
