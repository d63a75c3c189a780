"""The model against the criteria, size change and what became of the patients."""

from collections import defaultdict
from contextlib import suppress
from decimal import Decimal
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse, QueryDict

from analysis.errors import InputError
from analysis.patients.outcomes import OUTCOMES
from trialweb.dashboard.figures import comparison as figures
from trialweb.dashboard.figures.model import calibration_figure
from trialweb.dashboard.forms.subgroup import SubgroupFilter
from trialweb.dashboard.page import TrialPage, trial_page
from trialweb.dashboard.views.weekly import weekly_page
from trialweb.predictions.comparison import Comparison, Question, Survival, compare, current_scores
from trialweb.predictions.comparison.entries import Entry, LeftOut
from trialweb.predictions.comparison.methods import AGREEMENTS
from trialweb.predictions.comparison.question import UNITS, Choices
from trialweb.predictions.comparison.survival import Landmark, landmarks
from trialweb.predictions.comparison.verdict import Verdict
from trialweb.predictions.comparison.weekly import weekly_models
from trialweb.predictions.design import FIRST
from trialweb.predictions.models import Predictor
from trialweb.predictions.visibility import visible_predictors, visible_problem
from trialweb.reads.digests import Live

PATIENTS_PER_PAGE = 25
MOST_NAMED = 40
LANDMARK = ("landmark_day", "landmark_covariate", "landmark_unit")
FILTER = ("arm", "site", "where", "is", "value")


@trial_page("compare")
def compare_page(page: TrialPage) -> HttpResponse:
    asked, predictors = page.request.GET, visible_predictors(page.membership)
    if not predictors:
        return page.render("predictions/compare.html")
    by_week = weekly_models(predictors)
    if by_week and not asked.keys() - {"classifier", "outcome"}:
        return weekly_page(page, by_week)
    predictor, subgroup = _chosen(predictors, asked.get("model", "")), SubgroupFilter(page)
    context = _controls(page, subgroup) | {
        "predictors": predictors,
        "predictor": predictor,
        "by_week": by_week,
    }
    try:
        if predictor is None:
            raise InputError("This trial has no model with that number. Choose one above.")
        question = Question.of(asked, subgroup.conditions)
        if subgroup.problem:
            raise InputError(subgroup.problem)
        comparison = compare(Live(page.trial, page.patients), predictor, current_scores(predictor), question)
    except InputError as error:
        return page.render("predictions/compare.html", **context, refusal=str(error))
    visits = dict.fromkeys([FIRST, *comparison.visit_names, question.visit or FIRST])
    return page.render(
        "predictions/compare.html",
        **context | {"visits": list(visits)},
        **_summary(page, comparison),
        **_judged(comparison),
        **_patients(comparison, asked),
        endpoints=[_survival(each) for each in landmarks(comparison)],
    )


def _chosen(predictors: list[Predictor], number: str) -> Predictor | None:
    """By default the first that has results. Never the best, which would flatter."""
    if number:
        return next((each for each in predictors if str(each.number) == number), None)
    return next((each for each in predictors if not each.problem), predictors[0])


def _controls(page: TrialPage, subgroup: SubgroupFilter) -> dict[str, Any]:
    asked, protocol = page.request.GET, page.trial.protocol
    given = [(name, value) for name, values in asked.lists() for value in values]
    numeric = [
        name for name, values in subgroup.traits.items() if any(not isinstance(v, str) for v in values)
    ]
    question = Question()
    with suppress(InputError):
        question = Question.of({name: asked.get(name) for name in asked if name not in LANDMARK})
    return {
        "asked": asked,
        "question": question,
        "subgroup": subgroup,
        "outcomes": {name: each.title(protocol) for name, each in OUTCOMES.items()},
        "visits": [name for name in [asked.get("visit")] if name],
        "landmark_asked": [(name, value) for name, value in given if name in LANDMARK and value],
        "others_asked": [(name, value) for name, value in given if name not in (*LANDMARK, "page")],
        "numeric_covariates": numeric,
        "units": UNITS,
    }


def _summary(page: TrialPage, comparison: Comparison) -> dict[str, Any]:
    predictor, site = comparison.predictor, page.membership.site
    verdict = Verdict(comparison, part=f"the patients of {site} alone" if site else "")
    left_out: dict[str, list[LeftOut]] = defaultdict(list)
    for each in comparison.left_out:
        left_out[each.heading].append(each)
    title = comparison.outcome.title(page.trial.protocol)
    return {
        "comparison": comparison,
        "verdict": verdict,
        "outcome_title": title,
        "caption": ", ".join([str(predictor), title, comparison.visit, *verdict.departures]),
        "stale": predictor.is_stale,
        "problem": visible_problem(page.membership, predictor.problem),
        "classes": list(zip(comparison.outcome.classes, comparison.class_sizes, strict=True)),
        "unknown": len(comparison.entries) - len(comparison.labelled),
        "left_out": [(heading, len(own), own[:MOST_NAMED]) for heading, own in left_out.items()],
        "already_progressed": sum(each.has_progressed for each in comparison.labelled),
        "never_trained_on": sum(not each.prediction.out_of_fold for each in comparison.labelled),
        "undated": sum(each.visit.day is None for each in comparison.entries),
        "csv_query": _csv_query(page.request.GET, predictor),
    }


def _csv_query(asked: QueryDict, predictor: Predictor) -> str:
    query = QueryDict(f"format=csv&model={predictor.number}", mutable=True)
    for name in (*Choices.model_fields, *FILTER):
        if any(asked.getlist(name)):
            query.setlist(name, asked.getlist(name))
    return query.urlencode()


def _judged(comparison: Comparison) -> dict[str, Any]:
    if not comparison.can_be_judged:
        return {}
    simulated, (better, worse) = comparison.trial.simulated, comparison.outcome.classes
    chances = comparison.calibration
    return {
        "roc": figures.roc_figure(comparison, simulated=simulated),
        "rankings": [(name, roc, comparison.contests.get(name)) for name, roc in comparison.rocs.items()],
        "matrices": [
            (each, figures.confusion_figure(each.confusion, better, simulated=simulated))
            for each in comparison.judgements
        ],
        "calibration": chances and calibration_figure(chances, better, simulated=simulated),
        "decisions": figures.decision_figure(comparison.decision_curves, worse, simulated=simulated),
    }


def _survival(landmark: Landmark) -> dict[str, Any]:
    comparison = landmark.comparison
    colours = figures.group_colours(comparison.predictor.outcome.classes)
    panels = [
        (
            method,
            split,
            figures.survival_figure(
                Survival(method, split.curves, split.p_value),
                simulated=comparison.trial.simulated,
                colours=colours,
                since="the start" if landmark.from_start else "the visit",
                share=figures.SURVIVING[landmark.endpoint],
                rows=max(len(each.groups) for each in landmark.splits.values()),
            ),
        )
        for method, split in landmark.splits.items()
    ]
    return {"landmark": landmark, "panels": panels}


def _patients(comparison: Comparison, asked: QueryDict) -> dict[str, Any]:
    """The model's most confident errors come first."""
    rows = [(each, comparison.agreement(each)) for each in comparison.entries]
    rows.sort(key=lambda row: _wrongness(row[0]), reverse=True)
    differing = [row for row in rows if row[1] != "agree"]
    lists = {"disagree": ("Any disagreement", differing)}
    for kind, title in AGREEMENTS.items():
        lists[kind] = title, [row for row in rows if row[1] == kind]
    lists["all"] = "All", rows
    show = asked.get("show", "") if asked.get("show") in lists else "disagree"
    shown = Paginator(lists[show][1], PATIENTS_PER_PAGE).get_page(asked.get("page"))
    predicted, observed = comparison.predictor.outcome.classes, comparison.outcome.classes
    return {
        "show": show,
        "lists": [(kind, title, len(own)) for kind, (title, own) in lists.items() if own or kind == show],
        "shown": shown,
        "rows": [
            {
                "entry": entry,
                "predicted": predicted[not entry.prediction.positive],
                "observed": "Unknown" if entry.label is None else observed[not entry.label],
                "calls": [(name, entry.calls[name]) for name in comparison.criteria],
                "size_change": _exact(entry.visit.size_change_percent),
                "end": entry.patient.ends.get(comparison.outcome.endpoint),
                "agreement": AGREEMENTS[kind],
            }
            for entry, kind in shown
        ],
    }


def _wrongness(entry: Entry) -> tuple[bool, float]:
    if entry.label is None:
        return False, -1
    return entry.prediction.positive != entry.label, abs(entry.prediction.score - entry.label)


def _exact(value: float | None) -> Decimal | None:
    return None if value is None else Decimal(str(value))
