"""Stopping, locking, validating and downloading a model."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from analysis.errors import InputError
from trialweb.api import model_files
from trialweb.dashboard.page import TrialPage, View, trial_page
from trialweb.dashboard.views.models import require_whole_trial
from trialweb.predictions import services
from trialweb.predictions.models import Predictor
from trialweb.predictions.visibility import visible_predictor
from trialweb.trials.models import Membership, Trial
from trialweb.trials.roles import Right

LOCKING = (
    "A locked model never learns again, and cannot be unlocked. New patients are scored as their data "
    "arrives, and once their outcomes are known they validate it. Lock before those outcomes are seen. "
    "It can then be validated on another trial too."
)
VALIDATING = (
    "The locked model scores that trial's patients, now and as they arrive, and is judged on their outcomes. "
    "Its members will see the model's choices and the reasons for its calls, but none of this trial's "
    "patients."
)


class TrialChoiceForm(forms.Form):
    def __init__(self, trial_ids: list[int], *args: Any) -> None:
        super().__init__(*args)
        self.fields["trial"] = forms.ModelChoiceField(
            Trial.objects.filter(pk__in=trial_ids),
            empty_label=None,
            help_text="Other trials in which you may train models."
            if trial_ids
            else "You may not train models in any other trial.",
        )


@require_POST
@trial_page("models", Right.TRAIN)
def cancel_model(page: TrialPage, model_number: int) -> HttpResponse:
    predictor = visible_predictor(page.membership, model_number)
    action = partial(services.cancel_training, page.user, predictor)
    return page.act(
        action, done=f"{predictor} is not trained until you resume it.", then=_back(page, predictor)
    )


@require_POST
@trial_page("models", Right.TRAIN)
def resume_model(page: TrialPage, model_number: int) -> HttpResponse:
    predictor = visible_predictor(page.membership, model_number)
    action = partial(services.resume_training, page.user, predictor)
    return page.act(action, done=f"{predictor} is queued.", then=_back(page, predictor))


@trial_page("models", Right.TRAIN)
def remove_model(page: TrialPage, model_number: int) -> HttpResponse:
    require_whole_trial(page)
    predictor = visible_predictor(page.membership, model_number)

    def submit(values: dict[str, Any]) -> str:
        services.remove_predictor(page.user, predictor)
        messages.success(page.request, f"{predictor} is removed.")
        return page.url("models")

    return page.form(
        forms.Form(page.posted),
        submit,
        title=f"Remove {predictor}",
        introduction="It is hidden with its predictions, and no longer trained or applied. Its results stay "
        "on record, and it still counts among the models tried.",
        button="Remove model",
        back=_back(page, predictor),
    )


@trial_page("models", Right.TRAIN)
def lock_model(page: TrialPage, model_number: int) -> HttpResponse:
    """The address names the trained model that was on the page, so that a newer one is not locked unseen."""
    require_whole_trial(page)
    predictor, seen = visible_predictor(page.membership, model_number), page.request.GET.get("trained", "")
    if predictor.model is None or not (seen.isdecimal() and len(seen) < 18):
        return redirect(predictor)

    def submit(values: dict[str, Any]) -> str:
        services.lock_model(page.user, predictor, int(seen))
        return predictor.get_absolute_url()

    return page.form(
        forms.Form(page.posted),
        submit,
        title=f"Lock {predictor}",
        introduction=LOCKING,
        button="Lock for good",
        back=predictor.get_absolute_url(),
    )


@trial_page("models", Right.EXPORT)
def validate_model(page: TrialPage, model_number: int) -> HttpResponse:
    require_whole_trial(page)
    predictor = visible_predictor(page.membership, model_number)
    elsewhere = page.user.memberships.filter(site=None).exclude(trial=page.trial)
    return page.form(
        TrialChoiceForm([each.trial_id for each in elsewhere if each.has(Right.TRAIN)], page.posted),
        lambda values: services.validate_on(page.user, predictor, values["trial"]).get_absolute_url(),
        title=f"Validate {predictor} on another trial",
        introduction=VALIDATING,
        button="Validate",
        back=predictor.get_absolute_url(),
    )


def _download(file: Callable[[Membership, Predictor], HttpResponse]) -> View:
    @trial_page("", Right.EXPORT)
    def view(page: TrialPage, model_number: int) -> HttpResponse:
        predictor = visible_predictor(page.membership, model_number)
        try:
            return file(page.membership, predictor)
        except InputError as error:
            messages.error(page.request, str(error))
            return redirect(predictor)

    return view


download_model = _download(model_files.model_file)
download_feature_tests = _download(model_files.feature_tests_file)
download_inputs = _download(model_files.inputs_file)


def _back(page: TrialPage, predictor: Predictor) -> str:
    return page.url("models") if "from-list" in page.request.GET else predictor.get_absolute_url()
