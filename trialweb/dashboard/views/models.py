"""The trial's models and their leaderboards, and asking for more."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from analysis.errors import InputError
from analysis.patients.outcomes import OUTCOMES
from analysis.prediction import RECIPES, check_study
from trialweb.dashboard.forms.design import DesignForm, asked_choices, query_for
from trialweb.dashboard.inclusion import Inclusion
from trialweb.dashboard.page import TrialPage, trial_page
from trialweb.dashboard.wording import cohort_label, input_choices
from trialweb.predictions import services
from trialweb.predictions.choices import check_available, suggested_design
from trialweb.predictions.cohort import build_cohort
from trialweb.predictions.design import Design
from trialweb.predictions.echoes import scanners
from trialweb.predictions.leaderboard import leaderboards
from trialweb.predictions.refresh import statuses
from trialweb.predictions.visibility import visible_predictors
from trialweb.reads.cases import load_cases
from trialweb.reads.models import Measurement
from trialweb.reads.subgroups import traits
from trialweb.trials.models import CURRENT
from trialweb.trials.roles import Right

# A larger trial takes over a second to preview, which is too long to spend on each change of the form.
QUICK_PREVIEW_FINDINGS = 10_000


def require_whole_trial(page: TrialPage) -> None:
    if page.membership.site_id:
        raise PermissionDenied("Models learn from every site, so this is not open to a member of one site.")


def may_manage_models(page: TrialPage) -> bool:
    return page.membership.has(Right.TRAIN) and not page.membership.site_id


@trial_page("models")
def models_page(page: TrialPage) -> HttpResponse:
    predictors = visible_predictors(page.membership)
    states = statuses(predictors)
    rows = {
        each.pk: {
            "predictor": each,
            "status": states[each.pk],
            "inputs": " · ".join(input_choices(page.trial, each.design).values()),
            "cohort": cohort_label(each.design),
        }
        for each in predictors
    }
    if page.membership.site_id:
        return page.render("predictions/models.html", listed=list(rows.values()))
    boards = [
        {
            "board": board,
            "cohort": cohort_label(board.first.design),
            "query": query_for(board.first.design),
            "rows": [
                rows[each.predictor.pk] | {"standing": each}
                for each in board.standings
                if each.predictor.pk in rows
            ],
        }
        for board in leaderboards(page.trial)
    ]
    return page.render(
        "predictions/models.html",
        # The questions that have an answer come first.
        boards=sorted(boards, key=lambda each: not each["board"].standings[0].model),
        locked=[rows[each.pk] for each in predictors if each.locked_model_id],
        manages=may_manage_models(page),
        has_ultrasound=bool(scanners(page.trial)),
    )


@require_POST
@trial_page("models", Right.TRAIN)
def train_weekly(page: TrialPage) -> HttpResponse:
    try:
        predictors, refused = services.request_weekly_models(page.user, page.trial)
    except InputError as error:
        messages.error(page.request, f"Nothing was trained. {error}")
        return redirect(page.url("models"))
    visits = ", ".join(dict.fromkeys(each.design.visit for each in predictors))
    messages.success(page.request, f"{len(predictors)} models are kept trained, at {visits}.")
    for visit, reason in refused.items():
        messages.warning(page.request, f"Could not train at {visit}. {reason}")
    return redirect(page.url("compare"))


@trial_page("models", Right.TRAIN)
def new_model(page: TrialPage) -> HttpResponse:
    require_whole_trial(page)
    known = traits(page.trial, page.patients)
    choices: dict[str, Any] = {}
    context: dict[str, Any] = {}
    try:
        choices = asked_choices(page.request.GET, known)
        design = suggested_design(page.trial, **choices)
        choices = design.model_dump()
        check_available(page.trial, design)
        if page.posted is not None and (done := _train(page, design)):
            return done
        context = _preview(page, design)
    except InputError as error:
        context = {"refusal": str(error)}
        recipe = choices["recipe"] if choices.get("recipe") in RECIPES else "auto"
        given = {name: value for name, value in choices.items() if value is not None}
        choices = suggested_design(page.trial, recipe).model_dump() | given | {"recipe": recipe}
    return page.render("predictions/new.html", form=DesignForm(page.trial, known, choices), **context)


def _train(page: TrialPage, design: Design) -> HttpResponse | None:
    """None where nothing could be started."""
    try:
        if "all" not in page.request.POST:
            return redirect(services.request_training(page.user, page.trial, design))
        predictors, refused = services.request_leaderboard(page.user, page.trial, design)
    except InputError as error:
        messages.error(page.request, f"Nothing was trained. {error}")
        return None
    names = ", ".join(each.design.recipe for each in predictors)
    messages.success(
        page.request, f"{len(predictors)} of {len(RECIPES)} recipes are on the leaderboard: {names}."
    )
    for reason in dict.fromkeys(refused.values()):
        names = ", ".join(name for name in refused if refused[name] == reason)
        messages.warning(page.request, f"Could not run {names}. {reason}")
    return redirect(page.url("models"))


def _preview(page: TrialPage, design: Design) -> dict[str, Any]:
    findings = Measurement.objects.filter(CURRENT, timepoint__patient__trial=page.trial)
    if "whole" not in page.request.GET and findings[QUICK_PREVIEW_FINDINGS:].exists():
        return {"on_request": True}
    cohort = build_cohort(load_cases(page.trial, page.patients), design)
    preview = {
        "inclusion": Inclusion.of(cohort, OUTCOMES[design.outcome].classes),
        "cautions": cohort.cautions,
        "columns": len({name for row in cohort.rows for name in row.values}),
        "uses_survival": RECIPES[design.recipe].uses_survival,
    }
    try:
        check_study(cohort.study)
    except InputError as error:
        return preview | {"refusal": str(error)}
    return preview
