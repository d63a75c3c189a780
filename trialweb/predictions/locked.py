"""Applying a locked model, which never learns again, to a trial's current patients."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from analysis.errors import InputError
from analysis.prediction import Model, judge
from analysis.prediction.results import Prediction as Result
from trialweb.predictions.cohort import Cohort, Row
from trialweb.predictions.models import Prediction, Predictor, TrainedModel
from trialweb.predictions.storing import (
    LINKS,
    Origin,
    Scored,
    add_predictions,
    hash_inputs,
    identifying,
    mark_checked,
    notes_on,
    outcome_rules,
    supersede,
)
from trialweb.trials.changes import worker_change
from trialweb.trials.models import CURRENT

# Fewer measured values than this may be equal in two patients by chance.
FEWEST_TO_MATCH = 3
CHANGED = "The locked model was trained on this patient, whose inputs have since changed."
TWIN = "The inputs are identical to those of a patient whom the locked model was trained on."


def apply_locked(predictor: Predictor, revision: int, cohort: Cohort) -> Callable[[], None]:
    """Scores now, and returns the function that stores the result."""
    stored = predictor.locked_model
    assert stored
    if stored.outcome_title != predictor.outcome_title:
        raise InputError(
            f"The locked model predicts “{stored.outcome_title}”, "
            f"but this trial's outcome is “{predictor.outcome_title}”."
        )
    model, notes = Model.from_stored(stored.parameters), notes_on(cohort)
    # The first of each patient's out-of-fold predictions is the one made in training.
    trained_on = {
        each.patient_id: each for each in stored.predictions.filter(out_of_fold=True).order_by("-id")
    }
    seen_inputs = {each.inputs_hash for each in trained_on.values()}
    scored: list[Scored] = []
    unseen: list[tuple[Row, Result]] = []
    for row in cohort.rows:
        own = trained_on.get(row.case.patient.pk)
        try:
            result = _as_in_training(model, row, own) if own else _score(model, row, seen_inputs)
        except InputError as reason:
            notes["left_out"][row.case.patient.pk] = str(reason)
            notes["unlabelled"].pop(row.case.patient.pk, None)
            continue
        scored.append(Scored(Origin.of(row), row.values, result, own.label if own else None))
        unseen += [] if own else [(row, result)]
    notes |= _validation(model, unseen)
    notes["cautions"] += _cautions(predictor, stored, unseen)
    return lambda: _store(predictor, stored, revision, notes, scored)


def _as_in_training(model: Model, row: Row, own: Prediction) -> Result:
    if own.inputs_hash != hash_inputs(model, row.values):
        raise InputError(CHANGED)
    result = Result.model_validate(own, from_attributes=True)
    # The folds' models are gone, so a repeat that is new or has changed cannot be scored fairly.
    same = {name: each for name, each in result.repeats.items() if each.values == row.repeats.get(name)}
    return result.model_copy(update={"repeats": same})


def _score(model: Model, row: Row, seen_inputs: set[str]) -> Result:
    values = identifying(model, row.values).values()
    measured = sum(isinstance(value, float) and not value.is_integer() for value in values)
    if measured >= FEWEST_TO_MATCH and hash_inputs(model, row.values) in seen_inputs:
        raise InputError(TWIN)
    code = row.case.patient.code
    result = model.predict({code: row.values}, {code: row.batch} if row.batch else {})[code]
    return result.model_copy(update={"repeats": model.score_repeats(row.repeats, row.batch)})


def _cautions(predictor: Predictor, stored: TrainedModel, unseen: list[tuple[Row, Result]]) -> Iterator[str]:
    then, now = stored.settings["outcome_rules"], outcome_rules(predictor.trial)
    if predictor.outcome.endpoint == "pfs" and then != now:
        yield f"The model was trained on progression by {then}. This trial now uses {now}."
    first = dict(predictor.predictions.filter(model=stored).order_by("-id").values_list("patient", "score"))
    changed = sum(
        row.label is not None and not math.isclose(first.get(row.case.patient.pk, result.score), result.score)
        for row, result in unseen
    )
    if changed:
        yield (
            f"The inputs of {changed} patients in the validation were changed after the locked model first "
            "scored them. The figures use their new scores; the audit trail says who changed what."
        )


def _validation(model: Model, unseen: list[tuple[Row, Result]]) -> dict[str, Any]:
    labels = {row.case.patient.code: row.label for row, _ in unseen}
    results = {row.case.patient.code: result for row, result in unseen}
    try:
        performance = judge(labels, results, model.is_probability)
    except InputError as error:
        return {"validated": None, "validation_problem": str(error)}
    return {"validated": performance.model_dump(mode="json"), "validation_problem": ""}


def _store(
    predictor: Predictor, model: TrainedModel, revision: int, notes: dict[str, Any], scored: list[Scored]
) -> None:
    """A prediction whose inputs are unchanged keeps its row, and so the time at which it was made."""
    with worker_change(predictor.trial) as change:
        if not mark_checked(predictor, revision, notes):
            return
        current, fitted = predictor.predictions.filter(CURRENT), Model.from_stored(model.parameters)
        stored = {
            _key(_origin(each), each.inputs_hash, Result.model_validate(each, from_attributes=True)): each.pk
            for each in current.prefetch_related(*LINKS)
        }
        wanted = {_key(each.origin, hash_inputs(fitted, each.values), each.result): each for each in scored}
        withdrawn = supersede(current.filter(pk__in=[stored[key] for key in stored.keys() - wanted.keys()]))
        new = [each for key, each in wanted.items() if key not in stored]
        add_predictions(predictor, model, new)
        if new or withdrawn:
            change.log("locked model applied", predictor, after={"scored": len(new), "withdrawn": withdrawn})


def _origin(prediction: Prediction) -> Origin:
    links = {name: [row.pk for row in getattr(prediction, name).all()] for name in LINKS}
    return Origin(prediction.patient_id, prediction.timepoint_id, **links)


def _key(origin: Origin, inputs_hash: str, result: Result) -> tuple[object, ...]:
    sources = (frozenset(getattr(origin, name)) for name in LINKS)
    repeats = frozenset((name, round(each.score, 12)) for name, each in result.repeats.items())
    return origin.patient_id, origin.timepoint_id, inputs_hash, round(result.score, 12), repeats, *sources
