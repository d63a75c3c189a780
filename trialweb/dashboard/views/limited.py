"""The patient pages of blinded members and site users. They are handed nothing that they may not see."""

from collections import Counter
from typing import Any

from django.db.models import Exists, OuterRef
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404

from trialweb.dashboard.page import TrialPage
from trialweb.dashboard.patient.lesions import lesion_grids
from trialweb.dashboard.patient.response import response_sections
from trialweb.dashboard.patient.scans import timepoint_rows
from trialweb.dashboard.patient.signatures import version_rows
from trialweb.reads.cases import Case, load_case
from trialweb.reads.models import Proposal, Read, Signature
from trialweb.reads.proposals import still_open
from trialweb.reads.states import visit_states
from trialweb.review.schedules import schedule_of
from trialweb.scans.models import Scan
from trialweb.trials.models import CURRENT, Patient
from trialweb.ultrasound.models import Recording


def patient_list(page: TrialPage) -> HttpResponse:
    query = page.request.GET.get("q", "").replace("\0", "").strip()
    shown = page.paginate(page.patients.filter(code__icontains=query))
    listed = [patient.pk for patient in shown]
    is_signed = Exists(page.sight.rows(Signature).filter(CURRENT, timepoint=OuterRef("pk")))
    visits = page.sight.timepoints.filter(patient__in=listed).annotate(is_signed=is_signed)
    counts = Counter(visits.values_list("patient", "is_signed"))
    rows = [(each, counts[each.pk, True], counts[each.pk, False]) for each in shown]
    return page.render("limited/patients.html", rows=rows, shown=shown, query=query)


def patient_page(page: TrialPage, patient: Patient, read_id: int | None) -> HttpResponse:
    if page.membership.is_blinded:
        return _blinded_page(page, patient, read_id)
    if read_id:
        raise Http404
    case = load_case(patient, Read.objects.none())
    return page.render(
        "limited/site_patient.html",
        schedule=schedule_of(page.membership, patient),
        patient=case.patient,
        dates=response_sections(case)["dates"],
        timepoints=timepoint_rows(case, with_outlines=False),
        has_phantoms=page.trial.phantoms.filter(CURRENT).exists(),
    )


def _blinded_page(page: TrialPage, patient: Patient, read_id: int | None) -> HttpResponse:
    reads = page.sight.reads_of(patient)
    read = get_object_or_404(page.sight.reads, pk=read_id, patient=patient) if read_id else None
    case = page.sight.case(patient, read or next(iter(reads), None))
    response = response_sections(case)
    return page.render(
        "limited/read.html",
        patient=case.patient,
        case=case,
        reads=named_reads(page, patient),
        visits=_visits(page, case),
        grids=lesion_grids(case),
        versions=version_rows(page.sight, case, case.timepoints),
        **{name: response[name] for name in ("burden", "calls", "bases")},
    )


def named_reads(page: TrialPage, patient: Patient) -> list[tuple[int, str]]:
    """The ids and names of the reads that an adjudicator moves between."""
    reads = page.sight.reads_of(patient) if page.sight.is_adjudicator else []
    return [(read.pk, page.sight.name_of(read)) for read in reads]


def _visits(page: TrialPage, case: Case) -> list[dict[str, Any]]:
    sight, key = page.sight, case.patient.pk
    scans = list(sight.rows(Scan, key).filter(study__superseded_at=None).select_related("study"))
    recordings = list(sight.rows(Recording, key).filter(CURRENT))
    states = {} if sight.is_adjudicator else visit_states(case)
    waiting = Counter(still_open(sight.rows(Proposal, key)).values_list("scan__study__timepoint", flat=True))
    return [
        {
            "timepoint": timepoint,
            "study_day": case.study_day(timepoint),
            "scans": [scan for scan in scans if scan.study.timepoint_id == timepoint.pk],
            "recordings": [each for each in recordings if each.timepoint_id == timepoint.pk],
            "state": states.get(timepoint.pk, "signed" if sight.is_adjudicator else "unsigned"),
            "proposals": waiting[timepoint.pk],
        }
        for timepoint in case.timepoints
    ]
