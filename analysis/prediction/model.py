"""A fitted model: plain numbers that score new patients, and say what moved each score."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from analysis.errors import InputError
from analysis.evaluation.inputs import Numbers
from analysis.prediction.cohort import check_fixed_columns
from analysis.prediction.combat import Combat
from analysis.prediction.encoding import Encoding, category, listed
from analysis.prediction.reasons import against_cutoff
from analysis.prediction.recipes import RECIPES
from analysis.prediction.results import Contribution, Prediction, Repeat
from analysis.prediction.steps import AnyScorer, AnyTransform, Array
from analysis.prediction.steps.rules import Rule, Verdict
from analysis.prediction.study import Row

SHORTLIST = 20
CONTRIBUTIONS = 8
# In widths of the training range.
FAR_OUTSIDE = 5

# Inputs by position, each with how far it moved the score.
Effects = list[tuple[int, float]]


class Model(BaseModel):
    """Encoding, ComBat, transforms and scorer, applied in that order. Its fields are a stored format."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1] = 1
    recipe: str
    variant: str
    classes: tuple[str, str]
    encoding: Encoding
    combat: Combat | None = None
    transforms: list[AnyTransform]
    scorer: AnyScorer
    # For each of the scorer's inputs: its training mean, and the training scores' slope on it alone.
    typical: Array
    slopes: Array
    # For each encoded input: its least and greatest value in training.
    least: Array
    greatest: Array

    @classmethod
    def from_stored(cls, stored: object) -> Self:
        """Parts that do not fit together show in scoring one patient, so that is tried here."""
        try:
            model = cls.model_validate(stored)
            model.score_rows({"": {}}, {})
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
            raise InputError("The stored model is damaged, or was made by a later version.") from error
        return model

    @property
    def is_probability(self) -> bool:
        return self.scorer.is_probability

    @property
    def columns(self) -> list[str]:
        """Every column of a row that the model was offered."""
        return list(dict.fromkeys(self.encoding.sources))

    @cached_property
    def used_columns(self) -> list[str]:
        """The columns of a row that can change a score."""
        return list(dict.fromkeys(self.encoding.sources[each] for each in self.used_inputs()))

    def used_inputs(self) -> list[int]:
        reaching = self._reaching_scorer()
        used: list[int] = reaching[self.scorer.used(len(reaching))].tolist()
        return used

    def predict(
        self, rows: Mapping[str, Row], batches: Mapping[str, str] = MappingProxyType({})
    ) -> dict[str, Prediction]:
        """Score patients who took no part in training. Rows of some other kind are refused."""
        if not rows:
            return {}
        if self.recipe in RECIPES and RECIPES[self.recipe].columns:
            check_fixed_columns(RECIPES[self.recipe], list(rows.values()))
        for row in rows.values():
            absent = [name for name in self.used_columns if name not in row]
            if len(absent) > len(self.used_columns) / 2:
                raise InputError(f"The model needs columns that a patient does not have: {listed(absent)}.")
            if self.used_columns and not any(category(row.get(name)) for name in self.used_columns):
                raise InputError(f"Every column that the model uses is blank: {listed(self.used_columns)}.")
        return self.score_rows(rows, batches)

    def score_rows(self, rows: Mapping[str, Row], batches: Mapping[str, str]) -> dict[str, Prediction]:
        """As `predict`, for rows that are known to be of the right kind."""
        if not rows:
            return {}
        # What stands in a column that is not used must not stop a patient from being scored.
        values = self.encoding.apply(
            [{key: row.get(key) for key in self.used_columns} for row in rows.values()]
        )
        prepared = self.prepare(values, [batches.get(patient, "") for patient in rows])
        scores, effects = self.scorer.score(prepared), self.effects(prepared)
        predictions = {}
        for at, (patient, row) in enumerate(rows.items()):
            rule = self.scorer.verdict(prepared[at]) if isinstance(self.scorer, Rule) else None
            notes = [] if rule else self.gaps(row, self.used_columns)
            notes += self._far_outside(values[at])
            if self.combat and batches.get(patient, "") not in self.combat.batches:
                notes.append("Not harmonised: training had too few patients of this site or scanner.")
            verdict = rule or Verdict(float(scores[at]), self.scorer.cutoff)
            predictions[patient] = self.prediction(verdict, values[at], effects[at], notes, out_of_fold=False)
        return predictions

    def score_repeats(self, rows: Mapping[str, Row], batch: str) -> dict[str, Repeat]:
        """One patient's rows, by scanner. One that is blank throughout gets no score."""
        known = {name: row for name, row in rows.items() if any(each is not None for each in row.values())}
        return {
            name: Repeat(values=known[name], score=each.score, positive=each.positive)
            for name, each in self.score_rows(known, dict.fromkeys(known, batch)).items()
        }

    def prepare(self, values: Numbers, batches: Sequence[str]) -> Numbers:
        """Encoded rows as the scorer takes them."""
        if self.combat:
            values = self.combat.apply(values, batches)
        for step in self.transforms:
            values = step.apply(values)
        return values

    def effects(self, prepared: Numbers) -> list[Effects]:
        """Each patient's score, minus their score with one input at its typical value.

        That takes one scoring per input, so a wide model tries only those likeliest to matter.
        """
        reaching, used = self._reaching_scorer(), self.scorer.used(len(self.typical))
        likely = np.nan_to_num(np.abs((prepared - self.typical) * self.slopes))[:, used]
        tried = used[np.argsort(-likely, axis=1, kind="stable")[:, :SHORTLIST]]
        scores = self.scorer.score(prepared)
        moved: Numbers = np.zeros(tried.shape)
        patients = np.arange(len(prepared))
        for rank, columns in enumerate(tried.T):
            altered = prepared.copy()
            altered[patients, columns] = self.typical[columns]
            moved[:, rank] = scores - self.scorer.score(altered)
        pairs = zip(reaching[tried].tolist(), moved.tolist(), strict=True)
        return [list(zip(inputs, sizes, strict=True)) for inputs, sizes in pairs]

    def gaps(self, row: Row, columns: Sequence[str]) -> list[str]:
        """Sentences on those of these columns that had to be filled in."""
        blank = [name for name in columns if not category(row.get(name))]
        kinds = self.encoding.categories
        new = [
            name for name in kinds if name in columns and category(row.get(name)) not in ("", *kinds[name])
        ]
        notes = [f"Unknown, and counted as typical: {listed(blank)}."] if blank else []
        if new:
            notes.append(f"A category not seen in training, counted as typical: {listed(new)}.")
        if len(blank) + len(new) == len(columns):
            notes.append("Nothing about this patient went into the score.")
        return notes

    def prediction(
        self, verdict: Verdict, values: Numbers, effects: Effects, notes: list[str], *, out_of_fold: bool
    ) -> Prediction:
        # Only to a rule does a gap mean something. Otherwise its effect is that of the value filled in.
        own = [(at, effect) for at, effect in effects if verdict.reason or not np.isnan(values[at])]
        largest = sorted(own, key=lambda pair: -abs(pair[1]))[:CONTRIBUTIONS]
        contributions = [
            Contribution(
                column=self.encoding.inputs[at],
                value=None if np.isnan(values[at]) else values[at],
                effect=effect,
            )
            for at, effect in largest
            if abs(effect) > 1e-12
        ]
        positive = verdict.score >= verdict.cutoff
        reason = verdict.reason or _reason(verdict, contributions)
        return Prediction(
            score=verdict.score,
            cutoff=verdict.cutoff,
            positive=positive,
            out_of_fold=out_of_fold,
            why=" ".join([f"{self.classes[not positive]}: {reason}", *notes]),
            contributions=contributions,
        )

    def _far_outside(self, values: Numbers) -> list[str]:
        room = FAR_OUTSIDE * (self.greatest - self.least)
        far = np.flatnonzero((values < self.least - room) | (values > self.greatest + room))
        names = [self.encoding.inputs[at] for at in far]
        return (
            [f"Far outside anything seen in training, so check the unit: {listed(names)}."] if names else []
        )

    def _reaching_scorer(self) -> NDArray[np.intp]:
        positions = np.arange(len(self.encoding.inputs))
        for step in self.transforms:
            positions = positions[step.used(len(positions))]
        return positions


def _reason(verdict: Verdict, contributions: list[Contribution]) -> str:
    reason = f"the score is {against_cutoff(verdict.score, verdict.cutoff)}."
    for word, sign in (("Raised", 1), ("Lowered", -1)):
        if first := next((each for each in contributions if each.effect * sign > 0), None):
            rounded = float(f"{first.value:.3g}")
            reason += f" {word} most by {first.column} ({rounded:g})."
    return reason
