"""Phantoms, and the upload of RF frames."""

from functools import partial
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from trialweb.dashboard.forms.ultrasound import PhantomForm, RecordingForm, ReplacementForm
from trialweb.dashboard.page import TrialPage, trial_page
from trialweb.trials.models import CURRENT
from trialweb.trials.roles import Right
from trialweb.ultrasound import services
from trialweb.ultrasound.models import Phantom, Recording
from trialweb.ultrasound.uploads import uploaded_backscatter


def visible_recording(page: TrialPage, recording_id: int) -> Recording:
    return page.find(Recording, recording_id, CURRENT)


@trial_page("scans")
def phantoms_page(page: TrialPage) -> HttpResponse:
    rows = [
        (phantom, services.recordings_against(phantom).filter(timepoint__patient__in=page.patients).count())
        for phantom in page.trial.phantoms.filter(CURRENT).select_related("created_by")
    ]
    return page.render("ultrasound/phantoms.html", rows=rows)


@trial_page("scans", Right.ENTER)
def register_phantom(page: TrialPage) -> HttpResponse:
    scanners = sorted(set(page.trial.phantoms.values_list("scanner", flat=True)))
    return _phantom_form(
        page,
        PhantomForm(scanners, page.posted, page.request.FILES or None),
        title="Register a phantom",
        introduction="Scan the reference phantom with the probe, gain, focus and depth used for patients.",
        button="Register phantom",
    )


@trial_page("scans", Right.ENTER)
def replace_phantom(page: TrialPage, phantom_id: int) -> HttpResponse:
    old = _current_phantom(page, phantom_id)
    return _phantom_form(
        page,
        ReplacementForm(old, page.posted, page.request.FILES or None),
        title=f"Replace the phantom of {old}",
        introduction="Every outline at this setting is analysed again. The old results stay on record.",
        button="Replace phantom",
    )


def _phantom_form(page: TrialPage, form: PhantomForm, **context: Any) -> HttpResponse:
    def register(values: dict[str, Any]) -> Phantom:
        phantom = services.register_phantom(
            page.user,
            page.trial,
            form.frames(),
            scanner=values["scanner"],
            setting=values["setting"],
            attenuation=values["attenuation"],
            backscatter=uploaded_backscatter(values["backscatter"]) if values["backscatter"] else (),
            band_mhz=form.band_mhz,
            reason=values.get("reason", ""),
        )
        messages.success(page.request, f"The phantom of {phantom} is registered.")
        return phantom

    if page.posted is not None:
        return page.answer(form, register)
    return page.render("ultrasound/upload.html", form=form, back=page.url("phantoms"), **context)


@trial_page("scans", Right.ENTER)
def withdraw_phantom(page: TrialPage, phantom_id: int) -> HttpResponse:
    phantom = _current_phantom(page, phantom_id)
    return page.ask_why(
        partial(services.withdraw_phantom, page.user, phantom),
        title=f"Withdraw the phantom of {phantom}",
        introduction="It stays on record, and no more recordings can be uploaded at this setting.",
        button="Withdraw phantom",
        back=page.url("phantoms"),
    )


def _current_phantom(page: TrialPage, phantom_id: int) -> Phantom:
    return get_object_or_404(page.trial.phantoms, CURRENT, pk=phantom_id)


@trial_page("patients", Right.ENTER, limited=True)
def upload_recording(page: TrialPage, timepoint_id: int) -> HttpResponse:
    timepoint = page.timepoint(timepoint_id)
    phantoms = list(page.trial.phantoms.filter(CURRENT))
    form = RecordingForm(phantoms, page.posted, page.request.FILES or None)

    def add(values: dict[str, Any]) -> Recording:
        recording = services.add_recording(page.user, timepoint, form.frames(), phantom=values["phantom"])
        messages.success(page.request, f"The {recording} is stored, ready to be outlined.")
        return recording

    if page.posted is not None:
        return page.answer(form, add)
    return page.render(
        "ultrasound/upload.html",
        form=form if phantoms else None,
        title=f"Upload RF frames for {timepoint.patient} at {timepoint}",
        introduction="Only the echoes and their acquisition values are kept; the file and its name are not.",
        button="Upload frames",
        back=timepoint.patient.get_absolute_url(),
    )


@trial_page("patients", Right.ENTER, limited=True)
def withdraw_recording(page: TrialPage, recording_id: int) -> HttpResponse:
    recording = visible_recording(page, recording_id)
    patient = recording.timepoint.patient
    return page.ask_why(
        partial(services.withdraw_recording, page.user, recording),
        title=f"Withdraw the {recording} of {patient}",
        introduction="It and its outlines stay on record, but no longer count. It may be uploaded again.",
        button="Withdraw recording",
        back=patient.get_absolute_url(),
    )
