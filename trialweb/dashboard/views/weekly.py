"""The compare page's view of ultrasound models, visit by visit."""

from collections import Counter, defaultdict
from typing import Any

from django.http import HttpResponse

from analysis.evaluation.confusion import Confusion
from trialweb.dashboard.figures import comparison as figures
from trialweb.dashboard.figures.weekly import accuracy_figure
from trialweb.dashboard.page import TrialPage
from trialweb.predictions.comparison import Survival
from trialweb.predictions.comparison.weekly import Week, weeks
from trialweb.predictions.design import Design
from trialweb.predictions.models import Predictor
from trialweb.predictions.refresh import statuses
from trialweb.predictions.visibility import visible_problem
from trialweb.reads.digests import Live

SHORT_NAMES = {"forward-lda": "LDA", "forward-knn": "k-NN", "forward-svm": "SVM"}
# The paper's choice, and so one made before this trial's results. The best here would flatter.
NAMED_BEFOREHAND = "forward-svm"


def weekly_page(page: TrialPage, models: list[Predictor]) -> HttpResponse:
    asked, states, simulated = page.request.GET, statuses(models), page.trial.simulated
    outcomes = {each.design.outcome: each.outcome_title for each in models}
    outcome = asked["outcome"] if asked.get("outcome") in outcomes else next(iter(outcomes))
    models = [each for each in models if each.design.outcome == outcome]
    names, found = _classifiers(models), weeks(Live(page.trial, page.patients), models)
    default = next((each for each in models if each.design.recipe == NAMED_BEFOREHAND), models[0])
    chosen = asked["classifier"] if asked.get("classifier") in names.values() else names[default.pk]
    own = [each for each in found if names[each.predictor.pk] == chosen and each.called]
    return page.render(
        "predictions/weekly.html",
        first=default,
        outcomes=outcomes,
        outcome=outcome,
        outcome_title=outcomes[outcome],
        classes=default.outcome.classes,
        endpoint_title=found[0].endpoint_title,
        classifiers=list(dict.fromkeys(names.values())),
        chosen=chosen,
        stale=any(each.is_stale for each in models),
        rows=[
            {
                "week": each,
                "visit": each.predictor.design.visit_label,
                "name": names[each.predictor.pk],
                "status": states[each.predictor.pk],
                "problem": visible_problem(page.membership, each.predictor.problem),
            }
            for each in found
        ],
        accuracy=_accuracy(found, names, simulated=simulated),
        panels=[(each, _curves(each, simulated=simulated)) for each in own],
        validations=[(each, second) for each in own for second in each.second_scanners],
        csv_query="format=csv",
    )


def _classifiers(models: list[Predictor]) -> dict[int, str]:
    """By predictor id. Models that differ only in their visit share a name."""
    numbers: dict[tuple[Design, bool], int] = {}
    kinds = {
        each.pk: (each.design.model_copy(update={"visit": ""}), each.is_from_another_trial) for each in models
    }
    for each in models:
        numbers.setdefault(kinds[each.pk], each.number)
    alike = Counter(design.recipe for design, _ in numbers)
    names = {}
    for pk, kind in kinds.items():
        recipe = kind[0].recipe
        name = SHORT_NAMES.get(recipe, recipe)
        names[pk] = f"{name} as model {numbers[kind]}" if alike[recipe] > 1 else name
    # A locked model and a new one may have the very same design.
    taken = Counter((names[each.pk], each.design.visit) for each in models)
    return {
        each.pk: f"{names[each.pk]}, model {each.number}"
        if taken[names[each.pk], each.design.visit] > 1
        else names[each.pk]
        for each in models
    }


def _accuracy(found: list[Week], names: dict[int, str], *, simulated: bool) -> dict[str, Any] | None:
    series: dict[str, dict[str, Confusion]] = defaultdict(dict)
    for each in found:
        if each.counts:
            series[names[each.predictor.pk]][each.predictor.design.visit_label] = each.counts
    visits = list(dict.fromkeys(each.predictor.design.visit_label for each in found))
    return accuracy_figure(series, visits, simulated=simulated) if series else None


def _curves(week: Week, *, simulated: bool) -> dict[str, Any] | None:
    if week.split is None:
        return None
    outcome = week.predictor.outcome
    drawn = figures.survival_figure(
        Survival(str(week.predictor), week.split.curves, week.split.p_value),
        simulated=simulated,
        colours=figures.group_colours(outcome.classes),
        since="the visit" if week.called[0].timepoint_id else "the start",
        share=figures.SURVIVING[outcome.endpoint],
        rows=2,
    )
    # Few patients recur, so the curves stay high, where the legend would cover them.
    drawn["layout"]["legend"] |= {
        "orientation": "h",
        "x": 0,
        "y": 1.06,
        "xanchor": "left",
        "yanchor": "bottom",
    }
    return drawn
