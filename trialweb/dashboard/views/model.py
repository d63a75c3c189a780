"""One model: its figures, its patients and its report."""

from typing import Any

from django.http import HttpResponse

from analysis.evaluation.roc import Roc
from analysis.patients.outcomes import ENDPOINT_TITLES
from analysis.prediction.results import Evaluation, Performance
from trialweb.dashboard.figures import features as feature_figures
from trialweb.dashboard.figures import model as figures
from trialweb.dashboard.figures.base import MUTED
from trialweb.dashboard.figures.comparison import survival_figure
from trialweb.dashboard.forms.design import query_for
from trialweb.dashboard.page import TrialPage, trial_page
from trialweb.dashboard.report.checklists import CHECKLISTS, filled
from trialweb.dashboard.report.facts import report_facts
from trialweb.dashboard.scored import Scored
from trialweb.dashboard.views.models import may_manage_models, require_whole_trial
from trialweb.dashboard.wording import SCHEMES, cohort_label, input_choices
from trialweb.predictions.design import BASELINE
from trialweb.predictions.leaderboard import tried_beside
from trialweb.predictions.models import Predictor
from trialweb.predictions.refresh import statuses
from trialweb.predictions.visibility import visible_predictor, visible_problem

FEATURE_ROWS = 15


@trial_page("models")
def model_page(page: TrialPage, model_number: int) -> HttpResponse:
    predictor = visible_predictor(page.membership, model_number)
    scored = Scored(predictor, page.patients)
    context = _overview(page, scored)
    if not page.membership.site_id:
        context |= _results(scored)
        if evaluation := context.get("evaluation"):
            context |= _features(page, evaluation)
    shown = page.paginate(sorted(scored.rows, key=lambda row: -row.score))
    return page.render(
        "predictions/model.html",
        **context,
        manages=may_manage_models(page),
        query=query_for(predictor.design),
        shown=shown,
        rows=scored.in_full(list(shown)),
    )


@trial_page("models")
def model_report(page: TrialPage, model_number: int) -> HttpResponse:
    require_whole_trial(page)
    scored = Scored(visible_predictor(page.membership, model_number), page.patients)
    context = _overview(page, scored) | _results(scored)
    if scored.predictor.model:
        facts = report_facts(scored)
        context["checklists"] = [(each, filled(each, facts)) for each in CHECKLISTS]
    return page.render("predictions/report.html", **context)


def _overview(page: TrialPage, scored: Scored) -> dict[str, Any]:
    predictor, design = scored.predictor, scored.predictor.design
    status = statuses([predictor])[predictor.pk]
    question = {
        "Outcome": predictor.outcome_title,
        "Predicted at": design.visit_label,
        "Cohort": cohort_label(design),
    }
    return {
        "predictor": predictor,
        "model": predictor.model,
        "status": status,
        "problem": visible_problem(page.membership, status.message),
        "choices": question | input_choices(page.trial, design) | {"Validation": SCHEMES[design.scheme]},
        "inclusion": scored.inclusion,
        "uses_survival": predictor.method.uses_survival,
    }


def _results(scored: Scored) -> dict[str, Any]:
    """What is known of the whole trial. Another trial's evaluation names its sites, so it stays there."""
    predictor = scored.predictor
    results: dict[str, Any] = {"cautions": predictor.cautions, **_survival(scored)}
    if validation := predictor.validation:
        results["validation"] = _judged(predictor, validation, scored.new_roc)
    if predictor.model and not predictor.is_from_another_trial:
        evaluation = predictor.model.evaluation
        results |= {
            "evaluation": evaluation,
            "internal": _judged(predictor, evaluation.performance, scored.training_roc),
            "cautions": [*predictor.cautions, *evaluation.cautions],
            "tried": tried_beside(predictor),
            "permutation": evaluation.permutation
            and figures.permutation_figure(evaluation.permutation, simulated=predictor.trial.simulated),
        }
    return results


def _judged(predictor: Predictor, performance: Performance, curve: Roc | None) -> dict[str, Any]:
    simulated, calibration = predictor.trial.simulated, performance.calibration
    return {
        "performance": performance,
        "negatives": performance.n - performance.positives,
        "curve": curve,
        "roc": curve and figures.roc_figure(curve, performance, simulated=simulated),
        "calibration": calibration
        and figures.calibration_figure(calibration, predictor.outcome.classes[0], simulated=simulated),
    }


def _survival(scored: Scored) -> dict[str, Any]:
    predictor, result = scored.predictor, scored.survival
    if result is None:
        return {}
    endpoint = predictor.outcome.endpoint
    curves = survival_figure(
        result,
        simulated=predictor.trial.simulated,
        colours=dict(zip(predictor.outcome.classes, (figures.ACCENT, MUTED), strict=True)),
        since="the start" if predictor.design.visit == BASELINE else "the visit",
        share="Alive" if endpoint == "os" else "Event-free",
    )
    curves["layout"]["legend"] = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}
    at_risk = sum(each.n for each in result.curves.values())
    return {
        "survival": {"figure": curves, "title": ENDPOINT_TITLES[endpoint], "n": at_risk, "p": result.p_value}
    }


def _features(page: TrialPage, evaluation: Evaluation) -> dict[str, Any]:
    simulated, features = page.trial.simulated, evaluation.features
    search = page.request.GET.get("feature", "").strip()
    matching = [each for each in features if search.casefold() in f"{each.column}\n{each.family}".casefold()]
    correlations = evaluation.correlations
    return {
        "search": search,
        "matching": len(matching),
        "features": sorted(matching, key=lambda each: each.p_value)[:FEATURE_ROWS],
        "discoveries": sum(each.q_value < feature_figures.FALSE_DISCOVERY_RATE for each in features),
        "used": sum(each.in_final_model for each in features),
        "families": features and feature_figures.families_figure(features, simulated=simulated),
        "chosen": feature_figures.chosen_figure(features, simulated=simulated),
        "correlations": correlations
        and feature_figures.correlation_figure(correlations, simulated=simulated),
        "traces": [(each, figures.trace_figure(each, simulated=simulated)) for each in evaluation.traces],
        "dropped": list(evaluation.dropped.items())[:100],
    }
