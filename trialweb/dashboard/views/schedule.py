"""The scan schedule's settings, and what became of one scheduled scan."""

from functools import partial
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpResponse

from analysis.errors import InputError
from analysis.patients.schedule import Slot
from trialweb.dashboard.forms.schedule import ScheduleForm
from trialweb.dashboard.page import TrialPage, trial_page
from trialweb.review import schedules
from trialweb.trials.models import Patient
from trialweb.trials.roles import Right
from trialweb.trials.services import change_settings


@trial_page("schedule", Right.MANAGE)
def change_schedule(page: TrialPage) -> HttpResponse:
    def submit(values: dict[str, Any]) -> str:
        change_settings(page.user, page.trial, **values)
        messages.success(page.request, "Scan schedule saved.")
        return page.url("schedule")

    return page.form(
        ScheduleForm(page.trial, page.posted),
        submit,
        title="Scan schedule",
        introduction=f"{page.trial.timetable or 'None is set'}. Scans are counted from treatment start. "
        "The schedule also decides when an event is censored for missed scans.",
        button="Save",
    )


@trial_page("patients", Right.ENTER, limited=True)
def scheduled_scan(page: TrialPage, patient_id: int, due_day: int) -> HttpResponse:
    patient = page.patient(patient_id)
    slot = _slot(page, patient, due_day)
    return page.ask_why(
        partial(schedules.record_not_done, page.user, patient, due_day),
        title=f"{patient}: {slot.name}",
        introduction="If the scan took place, add its timepoint. Otherwise say why it was not done.",
        beside={"label": "It took place: add its timepoint", "url": page.url("add-timepoint", patient.pk)},
        button="Record as not done",
        back=f"{patient.get_absolute_url()}#schedule",
    )


@trial_page("patients", Right.ENTER, limited=True)
def expect_again(page: TrialPage, patient_id: int, due_day: int) -> HttpResponse:
    patient = page.patient(patient_id)
    return page.ask_why(
        partial(schedules.expect_again, page.user, patient, due_day),
        title=f"{patient}: {_slot(page, patient, due_day).name}",
        introduction="This withdraws the record that the scan was not done.",
        button="Expect it again",
        back=f"{patient.get_absolute_url()}#schedule",
    )


def _slot(page: TrialPage, patient: Patient, due_day: int) -> Slot:
    try:
        return schedules.slot_due(page.membership, patient, due_day)
    except InputError:
        raise Http404 from None
