"""The liver networks that a trial uses, and how well its masks agree."""

from collections import Counter
from functools import partial
from itertools import zip_longest
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from analysis.errors import InputError
from analysis.imaging.archive import GIB, MAX_FILE_BYTES, MAX_FILES, MAX_UNPACKED_BYTES, MAX_UPLOAD_BYTES
from trialweb.api.network_routes import network_file
from trialweb.dashboard.figures.agreement import dice_by_size
from trialweb.dashboard.page import TrialPage, submit_form, trial_page
from trialweb.dashboard.views.models import may_manage_models
from trialweb.networks import services
from trialweb.networks.agreement import pairs_of
from trialweb.networks.candidates import FOLDS, candidates_of
from trialweb.networks.models import Cascade
from trialweb.networks.summary import scored, summarise, worst_of_each
from trialweb.reads.digests import Live
from trialweb.trials.roles import Right

ONNX = {"accept": ".onnx"}


class TrainingForm(forms.Form):
    title = forms.CharField(label="Name", max_length=80)
    steps = forms.IntegerField(
        label="Steps",
        min_value=1,
        max_value=services.MAX_STEPS,
        initial=services.DEFAULT_STEPS,
        help_text=f"For each network, in each of {FOLDS} folds and once more on every scan.",
    )
    fine_tune = forms.TypedChoiceField(
        label="Start from",
        choices=[("yes", "The networks in use (fine-tune)"), ("no", "Nothing (train from scratch)")],
        coerce=lambda answer: answer == "yes",
        help_text="From scratch needs far more scans and steps.",
    )
    folder = forms.FileField(
        label="A ZIP of labelled scans, to use in place of the trial's",
        required=False,
        widget=forms.FileInput({"accept": ".zip"}),
        help_text="NIfTI files of the same names in imagesTr/ and labelsTr/, with 1 for liver and 2 for "
        f"tumour. At most {MAX_UPLOAD_BYTES // GIB} GiB ({MAX_UNPACKED_BYTES // GIB} GiB unpacked, "
        f"{MAX_FILE_BYTES // GIB} GiB a file) and {MAX_FILES:,} files. It is deleted after the training.",
    )


class RegistrationForm(forms.Form):
    title = forms.CharField(label="Name", max_length=80)
    liver = forms.FileField(label="Liver network", widget=forms.FileInput(ONNX))
    tumour = forms.FileField(label="Tumour network", widget=forms.FileInput(ONNX))


@trial_page("segmentation")
def segmentation_page(page: TrialPage) -> HttpResponse:
    pairs = pairs_of(Live(page.trial, page.patients))
    with_dice = scored(pairs)
    cascades = list(page.trial.cascades.filter(withdrawn=False).select_related("job", "created_by"))
    return page.render(
        "networks/segmentation.html",
        manages=may_manage_models(page),
        cascades=cascades,
        uses_shipped=not any(each.chosen for each in cascades),
        has_pairs=bool(pairs),
        comparisons=summarise(pairs),
        figure=dice_by_size(page.trial, with_dice),
        worst=worst_of_each(with_dice),
    )


@trial_page("segmentation")
def networks_page(page: TrialPage, cascade_id: int) -> HttpResponse:
    cascade = _cascade(page, cascade_id)
    rows = _dice_rows(cascade.report) if cascade.report else []
    return page.render("networks/networks.html", cascade=cascade, rows=rows, manages=may_manage_models(page))


@trial_page("segmentation", Right.TRAIN)
def train(page: TrialPage) -> HttpResponse:
    services.require_whole_trial(page.user, page.trial, Right.TRAIN)
    form = TrainingForm(page.posted, page.request.FILES or None)

    def submit(values: dict[str, Any]) -> str:
        return services.request_training(page.user, page.trial, **values).get_absolute_url()

    if done := submit_form(page.request, form, submit):
        return done
    candidates = candidates_of(Live(page.trial, page.patients))
    usable = [each for each in candidates if not each.lack]
    return page.render(
        "networks/train.html",
        form=form,
        folds=FOLDS,
        usable=len(usable),
        patients=len({each.patient.pk for each in usable}),
        lacks=Counter(each.lack for each in candidates if each.lack).most_common(),
        shown=page.paginate(candidates),
    )


@trial_page("segmentation", Right.TRAIN)
def register(page: TrialPage) -> HttpResponse:
    services.require_whole_trial(page.user, page.trial, Right.TRAIN)
    form = RegistrationForm(page.posted, page.request.FILES or None)

    def submit(values: dict[str, Any]) -> str:
        return services.register_networks(page.user, page.trial, **values).get_absolute_url()

    done = submit_form(page.request, form, submit)
    return done or page.render("networks/register.html", form=form, mebibytes=services.largest_network_mib())


@require_POST
@trial_page("segmentation", Right.TRAIN)
def cancel(page: TrialPage, cascade_id: int) -> HttpResponse:
    action = partial(services.cancel_networks, page.user, _cascade(page, cascade_id))
    return page.act(action, done="It is cancelled.", then=page.url("segmentation"))


@trial_page("segmentation", Right.TRAIN)
def choose(page: TrialPage, cascade_id: int) -> HttpResponse:
    cascade = _cascade(page, cascade_id)
    return _ask_to_use(page, partial(services.choose_networks, page.user, cascade), str(cascade))


@trial_page("segmentation", Right.TRAIN)
def choose_shipped(page: TrialPage) -> HttpResponse:
    return _ask_to_use(page, partial(services.choose_shipped, page.user, page.trial), "the shipped networks")


@trial_page("segmentation", Right.TRAIN)
def withdraw(page: TrialPage, cascade_id: int) -> HttpResponse:
    cascade = _cascade(page, cascade_id)
    takeover = " The shipped networks will take over." if cascade.chosen else ""
    return page.ask_why(
        partial(services.withdraw_networks, page.user, cascade),
        back=page.url("segmentation"),
        title=f"Withdraw {cascade}",
        introduction=f"They can never be chosen again. Outlines that they made stay as they are.{takeover}",
        button="Withdraw",
    )


@trial_page(right=Right.EXPORT)
def download(page: TrialPage, cascade_id: int, role: str) -> HttpResponse:
    cascade = _cascade(page, cascade_id)
    try:
        return network_file(page.user, cascade, role)
    except InputError as error:
        messages.error(page.request, str(error))
        return redirect(cascade)


def _dice_rows(report: dict[str, Any]) -> list[tuple[Any, Any]]:
    """The figures of the new networks, each with those of the starting ones if there were any."""

    def listed(summary: dict[str, Any]) -> list[dict[str, Any]]:
        named = [summary["liver"] | {"name": "Liver"}, summary["tumour"] | {"name": "Tumours"}]
        return named + summary["by_size"]

    starting = listed(report["starting"]) if report["starting"] else []
    return list(zip_longest(listed(report["cross_validated"]), starting))


def _ask_to_use(page: TrialPage, action: "partial[None]", name: str) -> HttpResponse:
    return page.ask_why(
        action,
        back=page.url("segmentation"),
        title=f"Use {name}",
        introduction="The liver cascade will run these from now on. Existing outlines stay as they are.",
        button="Use",
    )


def _cascade(page: TrialPage, cascade_id: int) -> Cascade:
    return get_object_or_404(page.trial.cascades.select_related("job"), pk=cascade_id)
