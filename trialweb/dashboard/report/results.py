"""A model's evaluation in sentences."""

from analysis.prediction.results import Estimate, Evaluation, Performance
from trialweb.dashboard.figures.features import FALSE_DISCOVERY_RATE
from trialweb.dashboard.report.phrases import counted
from trialweb.predictions.leaderboard import leaderboards, tried_beside
from trialweb.predictions.models import Predictor, TrainedModel
from trialweb.predictions.wording import gain_in_words, p_in_words

MEASURES = (
    "AUC, empirical and binormal; sensitivity at 80% and 90% specificity; accuracy beside the majority rate; "
    "predictive values and kappa; and calibration where scores are probabilities. Intervals are 95%."
)
OF_EVALUATION = (
    "dropped",
    "families",
    "feature_tests",
    "control",
    "site_method",
    "site_results",
    "comparison_method",
    "size_change",
    "tried",
)


def result_facts(predictor: Predictor, stored: TrainedModel) -> dict[str, str]:
    evaluation, validation = stored.evaluation, predictor.validation
    cautions = ["The model was trained on simulated data."] if stored.trained_on_simulated else []
    facts = {
        "measures": MEASURES,
        "performance": f"Cross-validated in development: {_performance(evaluation.performance)}",
        "validation": f"On new patients, after locking: {_performance(validation)}" if validation else "",
    }
    if predictor.is_from_another_trial:
        return (
            facts | dict.fromkeys(OF_EVALUATION, "") | {"cautions": " ".join(cautions + predictor.cautions)}
        )
    facts["cautions"] = " ".join(cautions + predictor.cautions + evaluation.cautions)
    return facts | _features(evaluation) | _sites(evaluation) | _comparisons(predictor, evaluation)


def _with_limits(estimate: Estimate | None, form: str = ".2f") -> str:
    return (
        f"{estimate.value:{form}} ({estimate.low:{form}} to {estimate.high:{form}})".replace("-", "−")
        if estimate
        else "undefined"
    )


def _performance(of: Performance) -> str:
    slope = f"; calibration slope {_with_limits(of.calibration.slope)}" if of.calibration else ""
    return (
        f"n = {of.n}; AUC {_with_limits(of.auc)}; accuracy {_with_limits(of.accuracy, '.0%')} against a "
        f"majority rate of "
        f"{of.majority_rate:.0%}; sensitivity {_with_limits(of.sensitivity, '.0%')}; specificity "
        f"{_with_limits(of.specificity, '.0%')}{slope}."
    )


def _features(evaluation: Evaluation) -> dict[str, str]:
    features = evaluation.features
    found = sum(each.q_value < FALSE_DISCOVERY_RATE for each in features)
    return {
        "dropped": counted("Columns set aside", evaluation.dropped.values())
        or "No column was set aside before the folds.",
        "families": counted("By family", (each.family for each in features)),
        "feature_tests": f"{found:,} of {len(features):,} features differ between the outcomes at a "
        f"false discovery rate of "
        f"{FALSE_DISCOVERY_RATE:.0%} (Benjamini-Hochberg). No model was chosen by these tests.",
    }


def _sites(evaluation: Evaluation) -> dict[str, str]:
    results = (
        f"{each.site} (n = {each.n}): {f'AUC {_with_limits(each.auc)}.' if each.auc else each.problem}"
        for each in evaluation.sites
    )
    return {
        "site_method": "Each site was left out in turn, and scored by a model of the others."
        if evaluation.sites
        else "Not examined.",
        "site_results": " ".join(results) or "Not examined.",
    }


def _comparisons(predictor: Predictor, evaluation: Evaluation) -> dict[str, str]:
    facts: dict[str, str] = dict.fromkeys(("control", "size_change"), "")
    methods = []
    if control := evaluation.control:
        methods.append("The covariates alone were evaluated on the same folds.")
        facts["control"] = (
            f"Covariates alone: AUC {_with_limits(control.auc)}. The model's gain over them: "
            f"{_with_limits(evaluation.gain_over_control, '+.2f')}."
        )
        if control.auc.value < 0.5:
            facts["control"] += " They did worse than chance, so that gain is over 0.5."
    standings = (each for board in leaderboards(predictor.trial) for each in board.standings)
    own = next((each for each in standings if each.predictor == predictor), None)
    if own and own.gain and own.corrected_p is not None:
        methods.append(
            "Out-of-fold scores were set against size change by DeLong's paired test, with Bonferroni's "
            "correction."
        )
        facts["size_change"] = (
            f"AUC minus that of size change: {gain_in_words(own.gain)}, "
            f"on {own.shared} patients; corrected {p_in_words(own.corrected_p)}."
        )
    return facts | {
        "comparison_method": " ".join(methods) or "No comparison with another model was made.",
        "tried": f"Models tried on this outcome, visit and cohort, with removed ones and besides size "
        f"change: {tried_beside(predictor)}.",
    }
