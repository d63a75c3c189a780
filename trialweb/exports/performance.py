"""The compare page's numbers for an outcome of yes or no."""

from collections.abc import Callable, Iterator

from analysis.evaluation.confusion import PROPORTIONS, Confusion
from analysis.evaluation.decision import THRESHOLDS
from analysis.evaluation.inputs import Interval
from trialweb.exports.predictions import COMPARED, ModelOptions, comparisons
from trialweb.exports.table import (
    Columns,
    Row,
    Selection,
    Table,
    boolean,
    estimate_values,
    integer,
    number,
    with_limits,
)
from trialweb.predictions.comparison import Comparison
from trialweb.predictions.comparison.verdict import Verdict
from trialweb.reads.digests import Live

METHOD: Columns = {"method": "The model, a set of criteria, or size change."}
JUDGED: Columns = {"n": integer("Compared patients with a known outcome.")}


def verdicts(selection: Selection) -> Iterator[Row]:
    source = selection.source
    is_part = isinstance(source, Live) and len(source.ids) < selection.trial.patients.count()
    for named, comparison in comparisons(selection):
        verdict = Verdict(comparison, part="some of the trial's patients" if is_part else "")
        yield named | {
            "verdict": str(verdict),
            "better": verdict.is_better if comparison.contests else None,
            "exploratory": bool(verdict.departures),
            "n": len(comparison.labels),
            "models_tried": comparison.tried,
            "cautions": " ".join(verdict.cautions),
        }


def auc(comparison: Comparison) -> Iterator[Row]:
    for method, curve in comparison.rocs.items():
        row = {"method": method, "n": len(comparison.labels)}
        row |= estimate_values("auc", Interval(curve.auc, curve.auc_low, curve.auc_high))
        if contest := comparison.contests.get(method):
            gain = contest.gain
            row |= estimate_values("gain", Interval(gain.difference, gain.low, gain.high))
            row |= {"delong_p": gain.p_value, "corrected_p": contest.corrected_p, "reversed": contest.turned}
        yield row


def accuracy(comparison: Comparison) -> Iterator[Row]:
    for judgement in comparison.judgements:
        row = {"method": judgement.method, "mcnemar_p": judgement.p_value}
        yield row | estimate_values("kappa", judgement.kappa) | confusion_values(judgement.confusion)


def confusion_values(counts: Confusion) -> Row:
    row = {name: getattr(counts, name) for name in ("n", "tp", "fp", "fn", "tn", "majority_rate")}
    for name in PROPORTIONS:
        row |= estimate_values(name, getattr(counts, name))
    return row


def roc(comparison: Comparison) -> Iterator[Row]:
    for method, curve in comparison.rocs.items():
        whole = {"method": method, "n": len(comparison.labels)}
        whole |= estimate_values("auc", Interval(curve.auc, curve.auc_low, curve.auc_high))
        points = zip(curve.thresholds, curve.false_positive_rates, curve.true_positive_rates, strict=True)
        for threshold, false_rate, true_rate in points:
            yield whole | {
                "threshold": threshold,
                "false_positive_rate": false_rate,
                "sensitivity": true_rate,
            }


def calibration(comparison: Comparison) -> Iterator[Row]:
    if found := comparison.calibration:
        whole = {"brier": found.brier, "brier_of_rate": found.brier_of_rate}
        whole |= estimate_values("slope", found.slope) | estimate_values("intercept", found.intercept)
        for each in found.bins:
            yield (
                whole
                | {"n": each.n, "predicted": each.predicted}
                | estimate_values("observed", each.observed)
            )


def decision_curves(comparison: Comparison) -> Iterator[Row]:
    for method, benefits in comparison.decision_curves.items():
        for threshold, benefit in zip(THRESHOLDS, benefits, strict=True):
            yield {
                "method": method,
                "n": len(comparison.labels),
                "threshold": threshold,
                "net_benefit": benefit,
            }


def comparison_table(
    name: str, description: str, columns: Columns, rows: Callable[[Comparison], Iterator[Row]]
) -> Table:
    def build(selection: Selection) -> Iterator[Row]:
        return (named | row for named, comparison in comparisons(selection) for row in rows(comparison))

    return Table(name, description, COMPARED | columns, build, options=ModelOptions)


AUC = with_limits("auc", "The area under the ROC curve. Criteria are ranked from CR down to PD.")
CORRECTED: Columns = {"corrected_p": number("Allowing for out-of-fold scores and for the models tried.")}

TABLES = (
    Table(
        "verdicts",
        "The compare page's sentence for each model.",
        COMPARED
        | JUDGED
        | {
            "verdict": "The sentence.",
            "better": boolean("True when shown to be better than every rival; empty with no verdict."),
            "exploratory": boolean("True for a subgroup, or for another outcome or visit than the model's."),
            "models_tried": integer("The number that p-values are corrected for."),
            "cautions": "What to know beside the sentence.",
        },
        verdicts,
        options=ModelOptions,
    ),
    comparison_table(
        "auc",
        "Each method's AUC, and DeLong's paired test of the model against it.",
        METHOD
        | JUDGED
        | AUC
        | with_limits("gain", "The model's AUC minus this method's.")
        | {
            "reversed": boolean("True where the method is worse than chance, so the gain is over 1 − auc."),
            "delong_p": number("Two-sided, with the variance widened for out-of-fold scores."),
            **CORRECTED,
        },
        auc,
    ),
    comparison_table(
        "accuracy",
        "The confusion matrix of each method against the outcome.",
        METHOD
        | JUDGED
        | {
            "tp": integer("Called to have the better outcome, and had it."),
            "fp": integer("Called to have the better outcome, and had the worse."),
            "fn": integer("Called to have the worse outcome, and had the better."),
            "tn": integer("Called to have the worse outcome, and had it."),
            **with_limits("accuracy", "(tp + tn) / n."),
            **with_limits("sensitivity", "tp / (tp + fn)."),
            **with_limits("specificity", "tn / (tn + fp)."),
            **with_limits("ppv", "tp / (tp + fp)."),
            **with_limits("npv", "tn / (tn + fn)."),
            **with_limits("kappa", "Cohen's kappa."),
            "majority_rate": number("The accuracy of giving everyone the commoner outcome."),
            "mcnemar_p": number("The exact test of equal accuracy with the model."),
        },
        accuracy,
    ),
    comparison_table(
        "roc",
        "The points of each ROC curve.",
        METHOD
        | JUDGED
        | AUC
        | {
            "threshold": number("The lowest score, % shrinkage or call (CR 3 to PD 0) taken as benefit."),
            "false_positive_rate": number("1 − specificity."),
            "sensitivity": number("The share of patients with the better outcome who are called so."),
        },
        roc,
    ),
    comparison_table(
        "calibration",
        "Predicted against observed chances, for models whose scores are probabilities.",
        {
            "n": integer("Patients in this band of scores."),
            "predicted": number("Their mean chance of the better outcome."),
            **with_limits("observed", "The share of them who had it."),
            **with_limits("slope", "Over all bands; below 1 where the chances are too extreme."),
            **with_limits("intercept", "Over all bands; above 0 where the chances are too low."),
            "brier": number("The mean squared error of the chances."),
            "brier_of_rate": number("The same, for giving everyone the overall rate."),
        },
        calibration,
    ),
    comparison_table(
        "decision-curves",
        "The net benefit of acting on each method's prediction of the worse outcome.",
        METHOD
        | JUDGED
        | {
            "threshold": number("The risk of the worse outcome at which one would act."),
            "net_benefit": number("Right actions per patient, less wrong ones × the threshold's odds."),
        },
        decision_curves,
    ),
)
