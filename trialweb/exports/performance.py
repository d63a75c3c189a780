"""The numbers behind the compare page."""

from collections.abc import Callable, Iterator

from analysis.evaluation.confusion import PROPORTIONS, Confusion
from analysis.evaluation.decision import THRESHOLDS
from analysis.evaluation.inputs import Interval
from analysis.evaluation.landmark import Group
from trialweb.exports.predictions import COMPARED, ModelOptions, comparisons
from trialweb.exports.table import Columns, Row, Selection, Table, boolean, estimate_values, integer, number
from trialweb.predictions.comparison import Comparison
from trialweb.predictions.comparison.survival import Landmark, landmarks
from trialweb.predictions.comparison.verdict import Verdict
from trialweb.reads.digests import Live

METHOD: Columns = {"method": "The model, a set of criteria, or size change."}
JUDGED: Columns = {"n": integer("Compared patients with a known outcome.")}
ENDPOINT: Columns = {
    "endpoint": "pfs, os, ttp or rfs.",
    "counted_from": "`visit`, or `start` where visits are undated and no landmark is given.",
}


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


def _groups(comparison: Comparison) -> Iterator[tuple[Row, Group]]:
    for landmark in landmarks(comparison):
        for method, split in landmark.splits.items():
            for group in split.groups:
                curve = group.curve
                row = _endpoint(landmark) | {
                    "method": method,
                    "group": group.name,
                    "log_rank_p": split.p_value,
                }
                row |= {"n": curve.n, "events": curve.events}
                yield row | {"median_days": None if group.is_too_small else curve.median}, group


def survival(comparison: Comparison) -> Iterator[Row]:
    for row, group in _groups(comparison):
        curve = group.curve
        steps = zip(
            curve.times, curve.at_risk(curve.times), curve.survival, curve.low, curve.high, strict=True
        )
        for step in steps:
            yield row | dict(zip(("days", "at_risk", "survival", "low", "high"), step, strict=True))


def hazards(comparison: Comparison) -> Iterator[Row]:
    for row, group in _groups(comparison):
        if not group.is_too_small:
            row["median_days_low"], row["median_days_high"] = group.curve.median_limits
        yield row | estimate_values("hazard_ratio", group.hazard_ratio) | {"note": group.note}


def concordance(comparison: Comparison) -> Iterator[Row]:
    for landmark in landmarks(comparison):
        for method, found in landmark.concordances.items():
            counts = {"method": method, "n": len(landmark.entries), "events": landmark.events}
            yield _endpoint(landmark) | counts | estimate_values("c_index", found)


def added_value(comparison: Comparison) -> Iterator[Row]:
    for landmark in landmarks(comparison):
        for each in landmark.additions:
            row = _endpoint(landmark) | {"n": len(landmark.entries), "events": landmark.events}
            row |= {"added_to": each.known, "adds": each.adds, "corrected_p": each.corrected_p}
            if each.test:
                row |= {"chi_square": each.test.chi_square, "likelihood_ratio_p": each.test.p_value}
                row |= estimate_values("hazard_ratio", each.test.hazard_ratio)
            yield row


def _endpoint(landmark: Landmark) -> Row:
    return {"endpoint": landmark.endpoint, "counted_from": "start" if landmark.from_start else "visit"}


def with_limits(name: str, meaning: str, unit: str = "") -> Columns:
    return {
        name: number(meaning, unit=unit),
        f"{name}_low": number("Its lower 95% limit.", unit=unit),
        f"{name}_high": number("Its upper 95% limit.", unit=unit),
    }


def _table(
    name: str, description: str, columns: Columns, rows: Callable[[Comparison], Iterator[Row]]
) -> Table:
    def build(selection: Selection) -> Iterator[Row]:
        return (named | row for named, comparison in comparisons(selection) for row in rows(comparison))

    return Table(name, description, COMPARED | columns, build, options=ModelOptions)


AUC = with_limits("auc", "The area under the ROC curve. Criteria are ranked from CR down to PD.")
CORRECTED: Columns = {"corrected_p": number("Allowing for out-of-fold scores and for the models tried.")}
AT_RISK: Columns = {
    "n": integer("Patients still at risk after the visit."),
    "events": integer("Their events."),
}
GROUP: Columns = {
    **ENDPOINT,
    **METHOD,
    "group": "The prediction or call at the visit.",
    **AT_RISK,
    "log_rank_p": number("Across the method's groups."),
}
MEDIAN = "Empty where it is not reached, or the group is too small."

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
    _table(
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
    _table(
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
    _table(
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
    _table(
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
    _table(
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
    _table(
        "survival",
        "The steps of each Kaplan-Meier curve, counted from the visit.",
        GROUP
        | {
            "median_days": number(MEDIAN, unit="days"),
            "days": number("Since `counted_from`.", unit="days"),
            "at_risk": integer("Patients at risk just before then."),
            "survival": number("The estimated share without the event."),
            "low": number("Its lower 95% limit."),
            "high": number("Its upper 95% limit."),
        },
        survival,
    ),
    _table(
        "hazards",
        "The median and hazard ratio of each predicted group and each call.",
        GROUP
        | with_limits("median_days", MEDIAN, "days")
        | with_limits("hazard_ratio", "Against the method's reference group, by Cox's model.")
        | {"note": "Why there is no hazard ratio."},
        hazards,
    ),
    _table(
        "concordance",
        "How well each method orders the survival times.",
        ENDPOINT | METHOD | AT_RISK | with_limits("c_index", "Harrell's; empty with too few events."),
        concordance,
    ),
    _table(
        "added-value",
        "Whether the model's score adds to the criteria's calls in a Cox model.",
        ENDPOINT
        | AT_RISK
        | {
            "added_to": "What the Cox model holds already.",
            **with_limits("hazard_ratio", "For a score higher by one standard deviation."),
            "chi_square": number("Twice the gain in log partial likelihood, on one degree of freedom."),
            "likelihood_ratio_p": number("Its p-value."),
            **CORRECTED,
            "adds": boolean("True when a higher score lowers the hazard, and corrected_p is under 0.05."),
        },
        added_value,
    ),
)
