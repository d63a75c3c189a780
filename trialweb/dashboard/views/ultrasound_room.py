"""The reading room for ultrasound."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from analysis.patients.records import VisitKind
from analysis.response import Role
from analysis.ultrasound.parameters import FEATURES, MAPS, TITLES, UNITS
from trialweb.dashboard.forms.ultrasound import OutlineForm
from trialweb.dashboard.page import TrialPage, trial_page
from trialweb.dashboard.patient.ultrasound import size_mm
from trialweb.dashboard.views.limited import named_reads
from trialweb.dashboard.views.reading import chosen_case, own_query
from trialweb.dashboard.views.ultrasound import visible_recording
from trialweb.jobs.models import Job
from trialweb.reads.cases import Case
from trialweb.reads.models import Read
from trialweb.reads.organs import ORGANS
from trialweb.scans.services import scans_at
from trialweb.trials.models import CURRENT, Timepoint
from trialweb.trials.roles import Right
from trialweb.ultrasound import services, stored
from trialweb.ultrasound.models import Outline, Recording, Spectra


@dataclass(frozen=True)
class Shown:
    """A recording, and how far one read of it has got."""

    recording: Recording
    outline: Outline | None = None
    spectra: Spectra | None = None
    job: Job | None = None

    @property
    def values(self) -> dict[str, float | None]:
        return self.spectra.values if self.spectra else {}


@trial_page("patients", limited=True)
def ultrasound_room(page: TrialPage, timepoint_id: int, read_id: int | None = None) -> HttpResponse:
    timepoint = page.timepoint(timepoint_id)
    case, is_own = chosen_case(page, timepoint, read_id)
    recordings = list(timepoint.recordings.filter(CURRENT))
    read = [read_id] if read_id else []
    lesion_room = page.url("reading-room-of" if read_id else "reading-room", timepoint.pk, *read)
    if not recordings:
        return redirect(lesion_room + own_query(page))
    scanner = page.request.GET.get("scanner")
    now = _shown(case, next((each for each in recordings if each.scanner == scanner), recordings[0]))
    baseline = _baseline(case, now.recording)
    results = (baseline.spectra, now.spectra) if baseline and baseline.spectra and now.spectra else None
    return page.render(
        "ultrasound/room.html",
        case=case,
        timepoint=timepoint,
        read_id=read_id,
        is_own=is_own,
        named_reads=named_reads(page, timepoint.patient),
        recordings=recordings,
        now=now,
        warning=stored.outline_warning(now.outline) if now.outline and not now.spectra else "",
        baseline=baseline,
        frames=range(now.recording.shape[0]),
        other_room=f"{lesion_room}?{'own&' if own_query(page) else ''}lesions",
        organs=ORGANS,
        has_scans=scans_at(timepoint).exists(),
        counts_elsewhere=None if page.membership.is_limited else _counts_elsewhere(case),
        maps=[(name, TITLES[name], UNITS[name]) for name in MAPS],
        sizes=_sizes(case, timepoint),
        incomparable=stored.why_incomparable(*results) if results else "",
        parameters=_parameters(now, baseline, stored.changes_from(*results) if results else {}),
        room={"now": _state(page, now), "baseline": baseline and _state(page, baseline)},
    )


def _counts_elsewhere(case: Case) -> Read | None:
    counting = case.patient.reads.filter(pk__in=stored.counting_reads([case.patient.pk]).values()).first()
    return None if counting == case.read else counting


def _shown(case: Case, recording: Recording) -> Shown:
    outline = recording.outlines.filter(case.kept("recording__timepoint"), read=case.read).first()
    if outline is None:
        return Shown(recording)
    return Shown(recording, outline, stored.spectra_of(outline), services.jobs_of(outline).first())


def _baseline(case: Case, recording: Recording) -> Shown | None:
    """On the same scanner, since values from two scanners are never subtracted."""
    same = Recording.objects.filter(CURRENT, timepoint__patient=case.patient, scanner=recording.scanner)
    earlier = same.filter(timepoint__kind=VisitKind.BASELINE).first()
    return _shown(case, earlier) if earlier and recording.timepoint.is_follow_up else None


def _sizes(case: Case, timepoint: Timepoint) -> list[dict[str, Any]]:
    before = case.baseline if timepoint.is_follow_up else None
    return [
        {
            "lesion": each,
            "now": case.finding(each, timepoint),
            "before": before and case.finding(each, before),
        }
        for each in case.lesions
        if each.role == Role.TARGET
    ]


def _parameters(now: Shown, baseline: Shown | None, changes: dict[str, float | None]) -> list[dict[str, Any]]:
    before = baseline.values if baseline else {}
    return [
        {
            "name": name,
            "title": TITLES[name.partition("-")[0]],
            "unit": UNITS.get(name, ""),
            "is_texture": "-" in name,
            "before": before.get(name),
            "now": now.values[name],
            "change": changes.get(name),
            "decimals": _decimals(name, before.get(name), now.values[name]),
        }
        for name in FEATURES
        if name in now.values
    ]


def _decimals(name: str, *values: float | None) -> int:
    """The same across a row, so that its change can be checked by eye."""
    if UNITS.get(name) == "dB":
        return 1
    largest = max((abs(value) for value in values if value), default=1)
    return max(0, min(4, 2 - math.floor(math.log10(largest))))


def _state(page: TrialPage, shown: Shown) -> dict[str, Any]:
    recording, outline, spectra = shown.recording, shown.outline, shown.spectra
    maps = (
        {name: page.url("parametric-map", spectra.pk, name) for name in MAPS}
        if spectra and spectra.file
        else {}
    )
    return {
        "id": recording.pk,
        "sizeMm": size_mm(recording),
        "frames": page.url("bmode-frame", recording.pk, 0),
        "outline": outline and outline.pk,
        "polygons": outline.polygons if outline else [[]] * recording.shape[0],
        "maps": maps,
    }


@require_POST
@trial_page(right=Right.READ, limited=True)
def save_outline(page: TrialPage, recording_id: int) -> HttpResponse:
    recording = visible_recording(page, recording_id)
    return page.answer(
        OutlineForm(page.posted), lambda values: services.save_outline(page.user, recording, **values)
    )


@trial_page("patients", Right.READ, limited=True)
def withdraw_outline(page: TrialPage, outline_id: int) -> HttpResponse:
    own = stored.standing_outlines().filter(pk__in=page.sight.rows(Outline), read__reader=page.user)
    outline = get_object_or_404(own, pk=outline_id)
    recording = outline.recording
    query = urlencode({"own": "", "scanner": recording.scanner})
    return page.ask_why(
        partial(services.withdraw_outline, page.user, outline),
        title=f"Withdraw your outline on the {recording} of {outline.read.patient}",
        introduction="It and its values stay on record, but no longer count. You may draw another.",
        button="Withdraw outline",
        back=f"{page.url('ultrasound-room', recording.timepoint_id)}?{query}",
    )
