"""A cut's models and predictions, which rest on nothing outside the cut."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from datetime import date

from analysis.errors import InputError
from analysis.prediction import Model, train
from trialweb.predictions.choices import check_available
from trialweb.predictions.cohort import Cohort, build_cohort
from trialweb.predictions.models import Prediction, Predictor, TrainedModel
from trialweb.predictions.storing import Origin, identifying, new_model, new_predictions, scored_in_training
from trialweb.provenance import fingerprint
from trialweb.reads.cases import Case
from trialweb.trials.models import CURRENT

STORED = "The stored model, which was trained on exactly the cut's data."
REFITTED = "Trained for this cut, on the cut's data."
LOCKED = "The locked model."


@dataclass(frozen=True)
class Fit:
    """`predictor` is a copy that answers with the cut's model and predictions, or has no model."""

    predictor: Predictor
    # Where the model came from, or why it is left out.
    note: str
    cautions: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        if (model := self.predictor.model) is None:
            return "left out"
        return f"AUC {model.auc:.3f} ({model.auc_low:.3f} to {model.auc_high:.3f}), {model.patients} patients"


def fit(
    predictor: Predictor, cases: list[Case], cutoff: date | None, progress: Callable[[float], None]
) -> Fit:
    own = copy(predictor)
    own.checked_revision, own.problem = predictor.trial.revision, ""
    try:
        check_available(predictor.trial, predictor.design)
        cohort = build_cohort(cases, predictor.design)
        if predictor.locked_model:
            found = LOCKED, predictor.locked_model, _locked(predictor, predictor.locked_model, cohort, cutoff)
        else:
            found = _trained(predictor, cohort, progress)
    except InputError as error:
        own.model, own.held_predictions = None, []
        return Fit(own, f"Left out. {error}")
    note, own.model, own.held_predictions = found
    left_out = {str(case.patient.pk): why for case, why in cohort.left_out}
    own.left_out = (predictor.left_out if predictor.locked_model else {}) | left_out
    return Fit(own, note, cohort.cautions)


def _trained(
    predictor: Predictor, cohort: Cohort, progress: Callable[[float], None]
) -> tuple[str, TrainedModel, list[Prediction]]:
    stored = predictor.model
    if stored and (stored.inputs_hash, stored.outcome_title) == (cohort.inputs_hash, predictor.outcome_title):
        return STORED, stored, _current(predictor)
    if predictor.paused:
        raise InputError("Its training is cancelled, and it was last trained on other data.")
    training = train(cohort.study, progress=progress)
    model = new_model(predictor, cohort.inputs_hash, cohort.study, training)
    origins = {row.case.patient.code: Origin.of(row) for row in cohort.rows}
    return (
        REFITTED,
        model,
        new_predictions(predictor, model, scored_in_training(origins, cohort.study, training)),
    )


def _locked(
    predictor: Predictor, model: TrainedModel, cohort: Cohort, cutoff: date | None
) -> list[Prediction]:
    if cutoff and model.created_at.date() > cutoff:
        raise InputError(
            f"It is locked, and was trained on {model.created_at.date()}, so it may have learned from "
            "outcomes after the cut-off."
        )
    if predictor.problem or predictor.is_stale:
        raise InputError(predictor.problem or "It is locked, and has yet to be applied to the latest data.")
    fitted = Model.from_stored(model.parameters)
    inputs = {row.case.patient.pk: fingerprint(identifying(fitted, row.values)) for row in cohort.rows}
    return [each for each in _current(predictor) if inputs.get(each.patient_id) == each.inputs_hash]


def _current(predictor: Predictor) -> list[Prediction]:
    return list(predictor.predictions.filter(CURRENT).prefetch_related("model"))
