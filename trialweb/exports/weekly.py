"""The numbers behind the compare page's ultrasound models."""

from collections.abc import Callable, Iterator

from analysis.evaluation.confusion import PROPORTIONS
from trialweb.exports.landmarks import MEDIAN
from trialweb.exports.performance import confusion_values
from trialweb.exports.table import (
    PREDICTOR,
    Columns,
    Row,
    Selection,
    Table,
    estimate_values,
    integer,
    number,
    predictor_values,
    with_limits,
)
from trialweb.predictions.comparison.weekly import Week, weeks

SHARES = ("accuracy", "sensitivity", "specificity")
JUDGED: Columns = {"n": integer("Patients with a prediction and a known outcome.")}


def accuracy(week: Week) -> Iterator[Row]:
    if counts := week.counts:
        yield confusion_values(counts) | estimate_values("auc", week.auc)


def survival(week: Week) -> Iterator[Row]:
    if split := week.split:
        whole = {"endpoint": week.predictor.outcome.endpoint, "log_rank_p": split.p_value}
        for group in split.groups:
            row = {"group": group.name, "n": group.curve.n, "events": group.curve.events, "note": group.note}
            row["median_days"] = None if group.is_too_small else group.curve.median
            yield whole | row | estimate_values("hazard_ratio", group.hazard_ratio)


def second_scanners(week: Week) -> Iterator[Row]:
    for each in week.second_scanners:
        row: Row = {"other_scanner": each.scanner, "n": len(each.labels), "mcnemar_p": each.p_value}
        for name in SHARES:
            row |= estimate_values(f"own_{name}", getattr(each.own, name))
            row |= estimate_values(f"other_{name}", getattr(each.other, name))
        yield row | each.pairs | {"finding": each.finding}


def _table(name: str, description: str, columns: Columns, rows: Callable[[Week], Iterator[Row]]) -> Table:
    def build(selection: Selection) -> Iterator[Row]:
        for week in weeks(selection.source, selection.predictors):
            design = week.predictor.design.model_dump(include={"outcome", "visit", "scanner"})
            yield from (predictor_values(week.predictor, selection) | design | row for row in rows(week))

    model: Columns = {
        "outcome": "The outcome that the model predicts.",
        "visit": "The visit that it predicts from.",
        "scanner": "The scanner that it learned from.",
    }
    return Table(name, description, PREDICTOR | model | columns, build)


def _shares(names: tuple[str, ...], prefix: str = "", where: str = "") -> Columns:
    meaning = f"From 0 to 1{where}, with the better outcome as positive."
    return {key: column for name in names for key, column in with_limits(prefix + name, meaning).items()}


TABLES = (
    _table(
        "weekly-accuracy",
        "Each ultrasound model's calls against the outcome, by models that never trained on the patient.",
        JUDGED
        | {
            "tp": integer("Rightly called the better outcome."),
            "fp": integer("Wrongly called the better outcome."),
            "fn": integer("Wrongly called the worse outcome."),
            "tn": integer("Rightly called the worse outcome."),
            "majority_rate": number("The accuracy of giving every patient the commoner outcome."),
            **_shares(PROPORTIONS),
            **with_limits("auc", "The area under the ROC curve of one score per patient."),
        },
        accuracy,
    ),
    _table(
        "weekly-survival",
        "Survival after each ultrasound model's visit, by its predicted group.",
        {
            "endpoint": "pfs, os, ttp or rfs.",
            "group": "The model's call.",
            "n": integer("Patients in the group who were still at risk after the visit."),
            "events": integer("Their events."),
            "median_days": number(MEDIAN, unit="days"),
            **with_limits("hazard_ratio", "Against the reference group, by Cox's model."),
            "note": "Why there is no hazard ratio.",
            "log_rank_p": number("Between the two groups; empty with too few patients or events."),
        },
        survival,
    ),
    _table(
        "second-scanner",
        "Each ultrasound model on its own scanner and on another, in patients recorded on both.",
        {
            "other_scanner": "The scanner that the model never learned from.",
            "n": integer("Patients recorded on both, with a known outcome."),
            **_shares(SHARES, "own_", " on the model's scanner"),
            **_shares(SHARES, "other_", " on the other scanner"),
            "both_right": integer("Patients called rightly from both scanners."),
            "only_own_right": integer("Called rightly only from the model's scanner."),
            "only_other_right": integer("Called rightly only from the other scanner."),
            "both_wrong": integer("Called wrongly from both."),
            "mcnemar_p": number("McNemar's exact test. A large p does not show that the scanners agree."),
            "finding": "What the test can and cannot say, in words.",
        },
        second_scanners,
    ),
)
