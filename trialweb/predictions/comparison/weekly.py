"""Ultrasound models visit by visit: their accuracy, survival by their calls, and a second scanner.

No response criteria make a call at these visits, so each model is judged on all of its own patients.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from analysis.evaluation.confusion import Confusion, confusion, mcnemar
from analysis.evaluation.contest import SIGNIFICANCE
from analysis.evaluation.inputs import Interval
from analysis.evaluation.landmark import Split, split_by
from analysis.evaluation.roc import roc_curve
from analysis.patients.outcomes import ENDPOINT_TITLES
from trialweb.predictions.comparison.survival import FEWEST_AT_RISK
from trialweb.predictions.design import BASELINE, ULTRASOUND
from trialweb.predictions.fates import FATES, Fate
from trialweb.predictions.leaderboard import FEWEST_PER_OUTCOME
from trialweb.predictions.models import Predictor
from trialweb.reads.digests import Source

# Even if all fall one way, fewer give McNemar's exact test a p above 0.05: 2 / 2**5 is 0.0625.
FEWEST_DISCORDANT = 6


class Called(NamedTuple):
    """One patient's prediction, by models that never trained on them."""

    fate: Fate
    score: float
    positive: bool
    timepoint_id: int | None
    # By scanner, the fields of a Repeat.
    repeats: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class SecondScanner:
    """The patients who have an outcome, and a call from both the model's scanner and this one."""

    scanner: str
    labels: list[bool]
    own_calls: list[bool]
    other_calls: list[bool]

    @property
    def own(self) -> Confusion:
        return confusion(self.labels, self.own_calls)

    @property
    def other(self) -> Confusion:
        return confusion(self.labels, self.other_calls)

    @property
    def pairs(self) -> dict[str, int]:
        rows = zip(self.labels, self.own_calls, self.other_calls, strict=True)
        right = Counter((own == label, other == label) for label, own, other in rows)
        return {
            "both_right": right[True, True],
            "only_own_right": right[True, False],
            "only_other_right": right[False, True],
            "both_wrong": right[False, False],
        }

    @property
    def discordant(self) -> int:
        return self.pairs["only_own_right"] + self.pairs["only_other_right"]

    @cached_property
    def p_value(self) -> float:
        return mcnemar(self.labels, self.own_calls, self.other_calls)

    @property
    def finding(self) -> str:
        if self.p_value < SIGNIFICANCE:
            is_worse = self.pairs["only_own_right"] > self.pairs["only_other_right"]
            return f"{'Less' if is_worse else 'More'} accurate on {self.scanner}."
        calls = f"The calls differ for {self.discordant} of {len(self.labels)} patients"
        if self.discordant < FEWEST_DISCORDANT:
            return f"{calls}. The test cannot reach significance with fewer than {FEWEST_DISCORDANT}."
        return f"{calls}. No difference in accuracy is shown, and none is ruled out."


@dataclass(frozen=True)
class Week:
    """One model, at its own visit."""

    predictor: Predictor
    called: list[Called]

    @cached_property
    def judged(self) -> list[Called]:
        return [each for each in self.called if each.fate.label is not None]

    @property
    def labels(self) -> list[bool]:
        return [bool(each.fate.label) for each in self.judged]

    @property
    def can_be_judged(self) -> bool:
        return min(self.labels.count(True), self.labels.count(False)) >= FEWEST_PER_OUTCOME

    @cached_property
    def counts(self) -> Confusion | None:
        return confusion(self.labels, [each.positive for each in self.judged]) if self.can_be_judged else None

    @cached_property
    def auc(self) -> Interval | None:
        if not self.can_be_judged:
            return None
        curve = roc_curve(self.labels, [each.score for each in self.judged])
        return Interval(curve.auc, curve.auc_low, curve.auc_high)

    @property
    def endpoint_title(self) -> str:
        return ENDPOINT_TITLES[self.predictor.outcome.endpoint]

    @cached_property
    def at_risk(self) -> list[tuple[Called, tuple[float, bool]]]:
        """With the days from the visit to the outcome's event, and whether it came."""
        times = ((each, each.fate.times.get(each.timepoint_id or 0)) for each in self.called)
        return [(each, time) for each, time in times if time]

    @cached_property
    def split(self) -> Split | None:
        if len(self.at_risk) < FEWEST_AT_RISK:
            return None
        classes = self.predictor.outcome.classes
        days, ended = zip(*(time for _, time in self.at_risk), strict=True)
        groups = [classes[not each.positive] for each, _ in self.at_risk]
        return split_by(np.array(days, dtype=float), np.array(ended, dtype=bool), groups, classes)

    @cached_property
    def second_scanners(self) -> list[SecondScanner]:
        found = []
        for scanner in sorted({name for each in self.judged for name in each.repeats}):
            both = [each for each in self.judged if scanner in each.repeats]
            labels, own = [bool(each.fate.label) for each in both], [each.positive for each in both]
            other = [each.repeats[scanner]["positive"] for each in both]
            found.append(SecondScanner(scanner, labels, own, other))
        return found


def weekly_models(predictors: Iterable[Predictor]) -> list[Predictor]:
    return [each for each in predictors if each.design.features == ULTRASOUND]


def weeks(source: Source, predictors: Iterable[Predictor]) -> list[Week]:
    """Of the ultrasound models among these, in the order of their visits."""
    models = weekly_models(predictors)
    fates = {name: source.digests(FATES[name]) for name in {each.design.outcome for each in models}}
    found = [Week(each, _called(each, fates[each.design.outcome])) for each in models]
    days = _visit_days(found)
    return sorted(found, key=lambda each: (days[each.predictor.design.visit], each.predictor.design.visit))


def _called(predictor: Predictor, fates: dict[int, Fate]) -> list[Called]:
    rows = predictor.predicted("patient_id", "score", "positive", "timepoint_id", "repeats")
    return [Called(fates[patient], *values) for patient, *values in rows if patient in fates]


def _visit_days(found: list[Week]) -> dict[str, tuple[float, int]]:
    """Each visit's usual place in time. Undated visits keep the order in which their models were added."""
    places: dict[str, tuple[float, int]] = {}
    for week in found:
        visit = week.predictor.design.visit
        days = [
            day for each in week.called if (day := each.fate.days.get(each.timepoint_id or 0)) is not None
        ]
        usual = -math.inf if visit == BASELINE else median(days) if days else math.inf
        place = usual, week.predictor.number
        places[visit] = min(places.get(visit, place), place)
    return places
