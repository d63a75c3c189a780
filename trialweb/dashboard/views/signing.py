"""Signing a visit, and amending a signed one."""

from functools import partial
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from trialweb.dashboard.forms.signing import SigningForm
from trialweb.dashboard.page import TrialPage, submit_form, trial_page
from trialweb.dashboard.patient.signatures import version_rows
from trialweb.reads.states import State, visit_states
from trialweb.review import signing
from trialweb.trials.models import Timepoint
from trialweb.trials.roles import Right


@never_cache
@sensitive_post_parameters("password")
@trial_page("patients", Right.READ, limited=True)
def sign_visit(page: TrialPage, timepoint_id: int) -> HttpResponse:
    timepoint = _visit(page, timepoint_id)
    case = signing.own_case(page.user, timepoint)
    sheet, signature = signing.sheet_of(case, timepoint), case.signatures.get(timepoint.pk)
    form = SigningForm(page.posted, sheet.content["calls"], signature.calls if signature else {})

    def submit(values: dict[str, Any]) -> str:
        signed = signing.sign_visit(
            page.user,
            timepoint,
            password=values["password"],
            seen_hash=values["seen"],
            overrides=form.overrides,
            no_disease="no_disease" in page.request.POST,
        )
        messages.success(page.request, f"Signed {timepoint}, version {signed.version}.")
        return page.url("sign-visit", timepoint.pk)

    if done := submit_form(page.request, form, submit):
        return done
    states = visit_states(case)
    in_sight = set(page.sight.timepoints.filter(patient=timepoint.patient))
    waiting = (each for each in case.timepoints if each in in_sight and states[each.pk] != State.SIGNED)
    is_signed = signature and sheet.state == State.SIGNED
    return page.render(
        "review/sign.html",
        timepoint=timepoint,
        patient=timepoint.patient,
        sheet=sheet,
        content=signature.content if signature and is_signed else sheet.content,
        form=form,
        may_sign=not sheet.obstacle,
        meaning=signing.MEANING,
        following=next(waiting, None) if is_signed else None,
        versions=version_rows(page.sight, case, [timepoint]),
    )


@trial_page("patients", Right.READ, limited=True)
def open_amendment(page: TrialPage, timepoint_id: int) -> HttpResponse:
    timepoint = _visit(page, timepoint_id)
    return page.ask_why(
        partial(signing.open_amendment, page.user, timepoint),
        title=f"Amend {timepoint} of {timepoint.patient}",
        introduction="This unlocks the visit. The signed version counts until you sign the next one.",
        button="Open amendment",
        back=page.url("reading-room", timepoint.pk),
    )


@trial_page("patients", Right.READ, limited=True)
def abandon_amendment(page: TrialPage, timepoint_id: int) -> HttpResponse:
    timepoint = _visit(page, timepoint_id)
    return page.ask_why(
        partial(signing.abandon_amendment, page.user, timepoint),
        title=f"Abandon the amendment of {timepoint}",
        introduction="The visit goes back to its signed version, and is locked again.",
        button="Abandon amendment",
        back=page.url("sign-visit", timepoint.pk),
    )


def _visit(page: TrialPage, timepoint_id: int) -> Timepoint:
    if not page.trial.central_review:
        raise Http404
    return page.timepoint(timepoint_id)
