"""From the folds' results to one prediction per patient, and the evaluation."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from analysis.evaluation.concordance import concordance
from analysis.evaluation.inputs import Flags, Numbers
from analysis.evaluation.repeated import mean_gain
from analysis.evaluation.roc import compare_aucs
from analysis.prediction.cautions import cautions
from analysis.prediction.cohort import FOLDS, Cohort
from analysis.prediction.describing import correlations, feature_summaries
from analysis.prediction.judging import Fold, as_estimate, fold_aucs, mean_by_patient, performance
from analysis.prediction.model import Effects, Model
from analysis.prediction.results import Estimate, Evaluation, Performance, Permutation, Prediction, Repeat
from analysis.prediction.steps.rules import Rule, Verdict, steady_mean
from analysis.prediction.study import Row, Study

CHANCE = 0.5

# A fold, and where a patient stands among those whom it held out.
Places = list[tuple[Fold, int]]


def held_out_predictions(cohort: Cohort, model: Model, folds: Sequence[Fold]) -> dict[str, Prediction]:
    """From the models that held each patient out. The final `model` lends only its names and wording."""
    places: dict[int, Places] = defaultdict(list)
    for fold in folds:
        for at, row in enumerate(fold["rows"]):
            places[row].append((fold, at))
    predictions = {}
    for row, patient in enumerate(cohort.patients):
        verdict, notes = _verdict(model, places[row]), []
        if not verdict.reason and np.isnan(cohort.values[row]).any():
            used = sorted(set().union(*(fold["used"] for fold, _ in places[row])))
            columns = list(dict.fromkeys(map(cohort.encoding.sources.__getitem__, used)))
            notes = model.gaps(cohort.study.rows[patient], columns)
        effects = _mean_effects(places[row])
        own = model.prediction(verdict, cohort.values[row], effects, notes, out_of_fold=True)
        repeats = _repeats(cohort.study.repeats.get(patient, {}), places[row], verdict.cutoff)
        predictions[patient] = own.model_copy(update={"repeats": repeats})
    return predictions


def evaluate(
    cohort: Cohort, model: Model, predictions: Mapping[str, Prediction], results: Mapping[str, list[Any]]
) -> Evaluation:
    """`results` has those of each kind of task, in order."""
    labels, folds = cohort.labels, results["fold"]
    scores = np.array([predictions[patient].score for patient in cohort.patients[: len(labels)]])
    cutoffs = np.array([predictions[patient].cutoff for patient in cohort.patients[: len(labels)]])
    aucs = fold_aucs(labels, folds)
    chosen = Counter(each for fold in folds for each in fold["used"])
    shares = {each: times / len(folds) for each, times in chosen.items()}
    features = feature_summaries(cohort, shares, set(model.used_inputs()))
    control = gain = None
    if any(controls := results.get("control", [])):
        control, gain = _control(labels, scores, aucs, controls)
    evaluation = Evaluation(
        performance=performance(labels, scores, scores >= cutoffs, _are_probabilities(folds), aucs),
        fold_aucs=aucs,
        control=control,
        gain_over_control=gain,
        concordance=_concordance(cohort.study, predictions),
        timed=len(cohort.study.survival.keys() & predictions.keys()),
        permutation=_permutation(*results["shuffle"]) if "shuffle" in results else None,
        sites=results.get("site", []),
        select_first_auc=results.get("select-first", [None])[0],
        features=features,
        correlations=correlations(cohort, features),
        traces=results["final"][0]["traces"],
        dropped=cohort.dropped,
    )
    return evaluation.model_copy(update={"cautions": cautions(cohort, model, evaluation)})


def _verdict(model: Model, places: Places) -> Verdict:
    if isinstance(model.scorer, Rule):
        # Inputs and cut-offs are averaged and judged once, so that the reason cannot contradict the call.
        rules = [type(model.scorer).model_validate(fold["rule"]) for fold, _ in places]
        scaled = steady_mean([np.array(fold["scaled"][at], dtype=float) for fold, at in places])
        return model.scorer.averaged(rules).verdict(scaled)
    score, cutoff = np.mean([(fold["scores"][at], fold["cutoff"]) for fold, at in places], axis=0)
    return Verdict(float(score), float(cutoff))


def _repeats(rows: Mapping[str, Row], places: Places, cutoff: float) -> dict[str, Repeat]:
    scores = [fold["repeats"][at] for fold, at in places] if rows else [{}]
    means = {name: float(np.mean([each[name] for each in scores])) for name in scores[0]}
    return {
        name: Repeat(values=rows[name], score=mean, positive=mean >= cutoff) for name, mean in means.items()
    }


def _mean_effects(places: Places) -> Effects:
    totals: dict[int, float] = defaultdict(float)
    for fold, at in places:
        for position, effect in fold["effects"][at]:
            totals[position] += effect / len(places)
    return list(totals.items())


def _are_probabilities(folds: Sequence[Fold]) -> bool:
    return all(fold["is_probability"] for fold in folds)


def _control(
    labels: Flags, model_scores: Numbers, model_aucs: list[float], folds: Sequence[Fold]
) -> tuple[Performance, Estimate | None]:
    scores, cutoffs = mean_by_patient(folds, len(labels))
    aucs = fold_aucs(labels, folds)
    control = performance(labels, scores, scores >= cutoffs, _are_probabilities(folds), aucs)
    if not aucs:
        # Pooled leave-one-out scores put a weak control far below chance, so any gain would be flattered.
        return control, None
    if control.auc.value < CHANCE:
        # Beating a control that is worse than guessing would be no gain.
        scores, aucs = np.zeros(len(labels)), [CHANCE] * len(aucs)
    paired = compare_aucs(labels.tolist(), model_scores.tolist(), scores.tolist())
    return control, as_estimate(mean_gain(model_aucs, aucs, FOLDS, paired))


def _concordance(study: Study, predictions: Mapping[str, Prediction]) -> Estimate | None:
    timed = sorted(study.survival.keys() & predictions.keys())
    found = concordance(
        [study.survival[patient][0] for patient in timed],
        [study.survival[patient][1] for patient in timed],
        [predictions[patient].score for patient in timed],
    )
    return found and as_estimate(found)


def _permutation(observed: float, *shuffled: float) -> Permutation:
    as_good = sum(auc >= observed - 1e-12 for auc in shuffled)
    return Permutation(
        p_value=(1 + as_good) / (1 + len(shuffled)), observed=observed, shuffled=list(shuffled)
    )
