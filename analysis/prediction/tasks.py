"""The independent pieces of an evaluation. Each gives JSON values, and depends on nothing but the study."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from analysis.errors import InputError
from analysis.evaluation.inputs import Numbers
from analysis.prediction.cohort import MIN_LABELLED, Cohort, Rows, check_events, check_outcomes
from analysis.prediction.fitting import (
    Stages,
    control_stages,
    fit,
    recipe_stages,
    traces,
    with_selection_fixed,
)
from analysis.prediction.judging import cross_validated_auc, estimate_auc
from analysis.prediction.model import Model
from analysis.prediction.results import SiteResult
from analysis.prediction.steps.rules import Rule

MIN_PER_CLASS_AT_SITE = 2


class Tasks:
    """`after_fit` is called after every fit, and may raise to cancel."""

    def __init__(self, cohort: Cohort, after_fit: Callable[[], None]) -> None:
        self.cohort, self.after_fit = cohort, after_fit

    def run(self, task: str) -> Any:
        kind, _, which = task.partition(" ")
        if kind == "site":
            return self._site(which).model_dump(mode="json")
        if kind in ("final", "select-first"):
            return self._final() if kind == "final" else self._select_first()
        return {"fold": self._fold, "control": self._control, "shuffle": self._shuffle}[kind](int(which))

    @cached_property
    def _folds(self) -> list[Rows]:
        return self.cohort.folds()

    @cached_property
    def _covariates(self) -> Cohort | None:
        return self.cohort.covariates_alone()

    def _final(self) -> dict[str, Any]:
        stages = recipe_stages(self.cohort)
        model = self._fit(self.cohort, self.cohort.everyone, stages)
        return {
            "model": model.model_dump(mode="json"),
            "traces": [trace.model_dump(mode="json") for trace in traces(model, stages)],
        }

    def _fold(self, number: int) -> dict[str, Any]:
        held_out = self._folds[number]
        model, prepared, fold = self._hold_out(self.cohort, held_out, recipe_stages(self.cohort))
        fold |= {"used": model.used_inputs(), "effects": model.effects(prepared)}
        if self.cohort.study.repeats:
            fold["repeats"] = [self._repeat_scores(model, self.cohort.patients[row]) for row in held_out]
        if isinstance(model.scorer, Rule):
            scaled = [[None if np.isnan(value) else value for value in row] for row in prepared.tolist()]
            fold |= {"rule": model.scorer.model_dump(mode="json"), "scaled": scaled}
        return fold

    def _repeat_scores(self, model: Model, patient: str) -> dict[str, float]:
        study = self.cohort.study
        scored = model.score_repeats(study.repeats.get(patient, {}), study.batches.get(patient, ""))
        return {scanner: each.score for scanner, each in scored.items()}

    def _control(self, number: int) -> dict[str, Any] | None:
        if self._covariates is None:
            return None
        return self._hold_out(self._covariates, self._folds[number], control_stages(self.cohort))[2]

    def _shuffle(self, number: int) -> float:
        """Number 0 is the true pairing."""
        cohort = self.cohort.shuffled(number) if number else self.cohort
        folds = [
            self._hold_out(cohort, rows, recipe_stages(cohort))[2] for rows in cohort.stratified_folds(1)
        ]
        return cross_validated_auc(cohort.labels, folds)

    def _select_first(self) -> float | None:
        cohort, stages = self.cohort, recipe_stages(self.cohort)
        if not (cohort.recipe.selectors or hasattr(stages[-1], "with_features_fixed")):
            return None
        self._fit(cohort, cohort.everyone, stages)
        folds = [
            self._hold_out(cohort, rows, with_selection_fixed(stages, cohort.recipe.selectors))[2]
            for rows in self._folds
        ]
        return cross_validated_auc(cohort.labels, folds)

    def _site(self, site: str) -> SiteResult:
        cohort = self.cohort
        sites = np.array([cohort.study.sites.get(patient, "") for patient in cohort.patients])
        tested = np.flatnonzero(sites[: len(cohort.labels)] == site)
        # A patient of unknown site may be from this one.
        training = cohort.apart_from(np.flatnonzero((sites == site) | (sites == "")))
        labels = cohort.labels[tested]
        result = SiteResult(site=site, n=len(labels), positives=int(labels.sum()), auc=None)
        if min(labels.sum(), (~labels).sum()) < MIN_PER_CLASS_AT_SITE:
            problem = f"An AUC needs {MIN_PER_CLASS_AT_SITE} or more patients with each outcome."
            return result.model_copy(update={"problem": problem})
        try:
            known = cohort.labels[training[training < len(cohort.labels)]].tolist()
            check_outcomes(known, cohort.study.classes, MIN_LABELLED, "train on the other sites")
            check_events(cohort.recipe, cohort.survival[training])
            model = fit(cohort, training, recipe_stages(cohort))
        except InputError as error:
            return result.model_copy(update={"problem": str(error)})
        self.after_fit()
        scores = model.scorer.score(model.prepare(cohort.values[tested], cohort.batches(tested)))
        return result.model_copy(update={"auc": estimate_auc(labels, scores)})

    def _hold_out(self, cohort: Cohort, rows: Rows, stages: Stages) -> tuple[Model, Numbers, dict[str, Any]]:
        model = self._fit(cohort, cohort.apart_from(rows), stages)
        prepared = model.prepare(cohort.values[rows], cohort.batches(rows))
        fold = {
            "rows": rows.tolist(),
            "scores": model.scorer.score(prepared).tolist(),
            "cutoff": model.scorer.cutoff,
            "is_probability": model.is_probability,
        }
        return model, prepared, fold

    def _fit(self, cohort: Cohort, training: Rows, stages: Stages) -> Model:
        model = fit(cohort, training, stages)
        self.after_fit()
        return model
