"""The compare page's survival after the visit, by prediction and by call."""

from collections.abc import Iterator

from analysis.evaluation.landmark import Group
from trialweb.exports.performance import CORRECTED, METHOD, comparison_table
from trialweb.exports.table import (
    Columns,
    Row,
    boolean,
    estimate_values,
    integer,
    number,
    with_limits,
)
from trialweb.predictions.comparison import Comparison
from trialweb.predictions.comparison.survival import Landmark, landmarks

ENDPOINT: Columns = {
    "endpoint": "pfs, os, ttp or rfs.",
    "counted_from": "`visit`, or `start` where visits are undated and no landmark is given.",
}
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


TABLES = (
    comparison_table(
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
    comparison_table(
        "hazards",
        "The median and hazard ratio of each predicted group and each call.",
        GROUP
        | with_limits("median_days", MEDIAN, unit="days")
        | with_limits("hazard_ratio", "Against the method's reference group, by Cox's model.")
        | {"note": "Why there is no hazard ratio."},
        hazards,
    ),
    comparison_table(
        "concordance",
        "How well each method orders the survival times.",
        ENDPOINT | METHOD | AT_RISK | with_limits("c_index", "Harrell's; empty with too few events."),
        concordance,
    ),
    comparison_table(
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
