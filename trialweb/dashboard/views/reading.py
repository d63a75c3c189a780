"""The reading room, and what a reader does in it."""

from functools import partial
from typing import Any

from django.db.models import Prefetch, Q
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from analysis.errors import InputError
from analysis.imaging.pictures import CT_WINDOWS
from analysis.response import Role, criteria_label
from trialweb.dashboard.forms.reads import (
    FindingForm,
    OwnCallForm,
    PhaseChangeForm,
    PhaseForm,
)
from trialweb.dashboard.page import TrialPage, trial_page
from trialweb.dashboard.views.findings import describe_finding, latest_segment_jobs
from trialweb.dashboard.views.images import visible_scan
from trialweb.dashboard.views.limited import named_reads
from trialweb.dashboard.views.proposals import Offers, cascade_states, offers_at
from trialweb.dashboard.views.room_state import room_state
from trialweb.reads import services
from trialweb.reads.cases import Case
from trialweb.reads.locks import is_locked
from trialweb.reads.masks import segmenters_for
from trialweb.reads.models import Lesion, Measurement, OrganRegion, Read
from trialweb.reads.organs import LYMPH_NODES, ORGANS
from trialweb.reads.phases import confirm_phase
from trialweb.scans.models import ImportedMask, Phase
from trialweb.scans.quality import PatientQuality
from trialweb.scans.services import scans_at
from trialweb.trials import roles
from trialweb.trials.models import CURRENT, Timepoint
from trialweb.trials.roles import Right


@trial_page("patients", limited=True)
def reading_room(page: TrialPage, timepoint_id: int, read_id: int | None = None) -> HttpResponse:
    timepoint = page.timepoint(timepoint_id)
    reads = page.sight.rows(Read, timepoint.patient_id)
    uploaded = Prefetch("imported_masks", page.sight.rows(ImportedMask))
    scans = list(scans_at(timepoint).prefetch_related(uploaded))
    ultrasound_room = _ultrasound_room(page, timepoint, read_id)
    if ultrasound_room and not scans and "lesions" not in page.request.GET:
        return redirect(ultrasound_room)
    case, is_own = chosen_case(page, timepoint, read_id)
    regions = list(
        OrganRegion.objects.filter(
            case.kept("scan__study__timepoint"), read=case.read, scan__in=scans
        ).order_by("organ")
    )
    quality = PatientQuality(timepoint.patient)
    offers = offers_at(case, timepoint) if is_own else Offers()
    rows = _lesion_rows(case, timepoint, offers)
    cascades = {} if page.sight.is_adjudicator else cascade_states(case, scans)
    return page.render(
        "reads/room.html",
        case=case,
        timepoint=timepoint,
        read_id=read_id,
        is_own=is_own,
        named_reads=named_reads(page, timepoint.patient),
        other_room=ultrasound_room,
        accepted_elsewhere=reads.filter(accepted=True).exclude(reader=page.user).first() if is_own else None,
        scans=[(scan, quality.of(scan), cascades.get(scan.pk)) for scan in scans],
        rows=rows,
        tumours=offers.tumours,
        calls=[(criteria_label(name), case.call(timepoint, name)) for name in page.trial.criteria],
        roles=services.roles_to_add(timepoint),
        organs=ORGANS,
        phases=Phase.choices,
        windows=CT_WINDOWS,
        regions=regions,
        room=room_state(page, case, timepoint, regions, offers),
    )


def _ultrasound_room(page: TrialPage, timepoint: Timepoint, read_id: int | None) -> str:
    if not timepoint.recordings.filter(CURRENT).exists():
        return ""
    if read_id:
        return page.url("ultrasound-room-of", timepoint.pk, read_id)
    return page.url("ultrasound-room", timepoint.pk) + own_query(page)


def own_query(page: TrialPage) -> str:
    """So that someone who is starting their own read stays in it from one room to the other."""
    return "?own" if "own" in page.request.GET else ""


def chosen_case(page: TrialPage, timepoint: Timepoint, read_id: int | None) -> tuple[Case, bool]:
    """The read to show, and whether it is the user's to change."""
    if page.membership.role == roles.Role.SITE:
        raise Http404
    reads = page.sight.rows(Read, timepoint.patient_id)
    chosen = get_object_or_404(reads, pk=read_id) if read_id else _default_read(page, timepoint)
    is_own = page.membership.has(Right.READ) and (chosen is None or chosen.reader == page.user)
    is_open = not (is_own and chosen and page.trial.central_review and is_locked(chosen.pk, timepoint))
    return page.sight.case(timepoint.patient, chosen), is_own and is_open


def _default_read(page: TrialPage, timepoint: Timepoint) -> Read | None:
    """The user's own read if they have one or are here to start one, else the accepted read."""
    if page.sight.is_adjudicator:
        return page.sight.reads_of(timepoint.patient)[0]
    reads = page.sight.rows(Read, timepoint.patient_id)
    own = reads.filter(reader=page.user).first() if page.membership.has(Right.READ) else None
    is_starting = page.membership.role == roles.Role.READER or "own" in page.request.GET
    return own if own or is_starting else reads.filter(accepted=True).first()


def _lesion_rows(case: Case, timepoint: Timepoint, offers: Offers) -> list[dict[str, Any]]:
    jobs = latest_segment_jobs(case.patient)
    earlier = [each for each in case.read_timepoints if case.day(each) < case.day(timepoint)]
    rows = []
    for lesion in case.lesions:
        if not timepoint.is_follow_up and lesion.role == Role.NEW:
            continue
        last_seen = next((each for each in reversed(earlier) if case.finding(lesion, each)), None)
        found = case.finding(lesion, timepoint)
        rows.append(
            {
                "lesion": lesion,
                "tracked": offers.tracked.get(lesion.pk),
                "segmenters": segmenters_for(found.scan) if found and found.scan else {},
                "is_due": lesion.role != Role.NEW or last_seen is not None,
                "now": describe_finding(case, lesion, timepoint, jobs),
                "before": describe_finding(case, lesion, last_seen, jobs) if last_seen else None,
            }
        )
    return rows


@require_POST
@trial_page(right=Right.READ, limited=True)
def set_phase(page: TrialPage, scan_id: int) -> HttpResponse:
    scan = visible_scan(page, scan_id)
    return page.answer(PhaseForm(page.posted), lambda values: confirm_phase(page.user, scan, values["phase"]))


@trial_page("patients", Right.READ, limited=True)
def change_phase(page: TrialPage, scan_id: int) -> HttpResponse:
    scan = visible_scan(page, scan_id)
    back = page.url("reading-room", scan.study.timepoint_id)

    def submit(values: dict[str, Any]) -> str:
        confirm_phase(page.user, scan, **values)
        return back

    form = PhaseChangeForm(page.posted, initial={"phase": scan.phase})
    return page.form(form, submit, title=f"Change the phase of {scan}", button="Save", back=back)


@require_POST
@trial_page(right=Right.READ, limited=True)
def save_finding(page: TrialPage, timepoint_id: int) -> HttpResponse:
    timepoint = page.timepoint(timepoint_id)

    def save(values: dict[str, Any]) -> None:
        seen, which, organ = _observation(page, values), values["lesion"], values["organ"]
        if which.isdecimal():
            lesion = page.find(Lesion, which, Q(read__patient=timepoint.patient))
            services.record_finding(
                page.user, lesion, timepoint, seen, replaces=values["replaces"], reason=values["reason"]
            )
        elif organ:
            nodal = organ == LYMPH_NODES
            services.add_lesion(
                page.user, timepoint, role=Role(which), organ=organ, nodal=nodal, observation=seen
            )
        else:
            raise InputError("Choose the lesion's organ.")

    return page.answer(FindingForm(page.posted), save)


def _observation(page: TrialPage, values: dict[str, Any]) -> services.Observation:
    typed = {name: values[name] for name in ("status", "viable_mm", "mean_hu")}
    if values["long_axis"] is None:
        return services.Observation(size_mm=values["size_mm"], **typed)
    scan = visible_scan(page, values["scan"] or 0)
    long_axis, short_axis = (
        None if line is None else scan.geometry.to_patient(line).tolist()
        for line in (values["long_axis"], values["short_axis"])
    )
    return services.Observation(scan=scan, long_axis=long_axis, short_axis=short_axis, **typed)


@trial_page("patients", Right.READ, limited=True)
def clear_finding(page: TrialPage, measurement_id: int) -> HttpResponse:
    measurement = page.find(Measurement, measurement_id, CURRENT)
    back = page.url("reading-room", measurement.timepoint_id)

    return page.ask_why(
        partial(services.clear_finding, page.user, measurement),
        title=f"Clear the finding of {measurement}",
        introduction="The timepoint is unfinished until the lesion has another. This one stays on record.",
        button="Clear finding",
        back=back,
    )


@trial_page("patients", Right.READ, limited=True)
def withdraw_lesion(page: TrialPage, lesion_id: int) -> HttpResponse:
    lesion = page.find(Lesion, lesion_id, CURRENT)
    back = page.url("patient-read", lesion.read.patient_id, lesion.read_id)

    return page.ask_why(
        partial(services.withdraw_lesion, page.user, lesion),
        title=f"Withdraw {lesion} from every timepoint",
        introduction="Do this for a lesion marked by mistake. One that has gone is recorded as absent.",
        button="Withdraw lesion",
        back=back,
    )


@trial_page("patients", Right.READ, limited=True)
def own_call(page: TrialPage, timepoint_id: int) -> HttpResponse:
    timepoint = page.timepoint(timepoint_id)
    read = get_object_or_404(timepoint.patient.reads, reader=page.user)
    back = page.url("patient-read", timepoint.patient_id, read.pk)

    def submit(values: dict[str, Any]) -> str:
        criteria, response = values["call"].split()
        services.record_own_call(
            page.user, timepoint, criteria=criteria, response=response, reason=values["reason"]
        )
        return back

    return page.form(
        OwnCallForm(page.trial.criteria, page.posted),
        submit,
        title=f"Your own call at {timepoint}",
        introduction="It is kept beside the computed call, which endpoints go on using.",
        button="Record call",
        back=back,
    )
