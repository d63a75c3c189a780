"""Writing what workers find. Each function runs inside its job's transaction."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

from django.db.models import QuerySet
from django.utils import timezone

from analysis.prediction import Model, Training
from analysis.prediction.cohort import IDENTIFYING_VALUES
from analysis.prediction.results import Prediction as Result
from analysis.prediction.study import Row as Values
from analysis.prediction.study import Study
from trialweb.jobs.models import Queue
from trialweb.jobs.services import JobKind
from trialweb.predictions.cohort import Cohort, Row
from trialweb.predictions.models import Prediction, Predictor, Run, TrainedModel
from trialweb.provenance import fingerprint, library_versions
from trialweb.trials.changes import worker_change
from trialweb.trials.models import CURRENT, Trial

SHORT_ROW = 20
# A prediction's links to the rows that it was made from, with the column of each.
LINKS = {"feature_sets": "featureset_id", "imported_features": "importedfeatures_id", "spectra": "spectra_id"}
TRAIN_PART = JobKind("train_part", Queue.LONG)
TRAIN = JobKind("train", Queue.LONG)


@dataclass(frozen=True)
class Origin:
    """The rows that one prediction is made from."""

    patient_id: int
    timepoint_id: int | None
    feature_sets: list[int]
    imported_features: list[int]
    spectra: list[int]

    @classmethod
    def of(cls, row: Row) -> Self:
        visit, found = row.visit.pk if row.visit else None, row.found
        return cls(row.case.patient.pk, visit, found.feature_set_ids, found.imported_ids, found.spectra_ids)


class Scored(NamedTuple):
    origin: Origin
    values: Values
    result: Result
    # The outcome that the model was trained on, if any.
    label: bool | None


def identifying(model: Model, values: Values) -> Values:
    """What the model reads of a row, rounded as a file might. Too few would not tell patients apart."""
    columns = model.used_columns if len(model.used_columns) >= IDENTIFYING_VALUES else model.columns
    read = {column: values.get(column) for column in columns}
    return {
        column: float(f"{value:.6g}") if isinstance(value, float) else value for column, value in read.items()
    }


def hash_inputs(model: Model, values: Values) -> str:
    return fingerprint(identifying(model, values))


def outcome_rules(trial: Trial) -> str:
    origin = ", counted from randomisation" if trial.protocol.origin == "randomisation" else ""
    return f"{trial.pfs_criteria}, with the {trial.censoring_rules} censoring rules{origin}"


def notes_on(cohort: Cohort) -> dict[str, Any]:
    return {
        "left_out": {case.patient.pk: reason for case, reason in cohort.left_out},
        "unlabelled": {row.case.patient.pk: row.why for row in cohort.rows if row.label is None},
        "cautions": cohort.cautions,
    }


def mark_checked(predictor: Predictor, revision: int, notes: dict[str, Any], problem: str = "") -> bool:
    """False when a member has acted on the predictor meanwhile, or a result from newer data is stored."""
    return bool(_as_found(predictor, revision).update(checked_revision=revision, problem=problem, **notes))


def store_untrainable(predictor: Predictor, revision: int, notes: dict[str, Any], problem: str) -> None:
    with worker_change(predictor.trial) as change:
        if mark_checked(predictor, revision, notes, problem):
            supersede(predictor.predictions.all())
            if not predictor.locked_model_id and (old := predictor.trained_models.filter(CURRENT).first()):
                change.reason = problem
                change.withdraw("model withdrawn", old)


def start_run(predictor: Predictor, revision: int, cohort: Cohort, parts: list[str]) -> None:
    if not _as_found(predictor, revision).filter(run=None).exists():
        return
    run = Run.objects.create(
        predictor=predictor,
        revision=revision,
        inputs_hash=cohort.inputs_hash,
        study=cohort.study.model_dump_json(),
        origins={row.case.patient.code: asdict(Origin.of(row)) for row in cohort.rows},
        notes=notes_on(cohort),
    )
    title, trial = f"Train model {predictor.number}, {predictor.design.recipe}", predictor.trial
    # The last job does any part that has no job of its own.
    shares = [
        TRAIN_PART.enqueue(trial, f"{title}: part {number} of {len(parts)}", run=run.pk, part=part)
        for number, part in enumerate(parts if len(parts) > 1 else [], 1)
    ]
    run.jobs.add(*shares, TRAIN.enqueue(trial, title, after=shares, run=run.pk))


def new_model(predictor: Predictor, inputs_hash: str, study: Study, training: Training) -> TrainedModel:
    performance = training.evaluation.performance
    return TrainedModel(
        predictor=predictor,
        inputs_hash=inputs_hash,
        trained_on_simulated=predictor.trial.simulated,
        outcome_title=predictor.outcome_title,
        patients=performance.n,
        positives=performance.positives,
        auc=performance.auc.value,
        auc_low=performance.auc.low,
        auc_high=performance.auc.high,
        seed=study.seed,
        settings=training.settings | {"outcome_rules": outcome_rules(predictor.trial)},
        parameters=training.model.model_dump(mode="json"),
        results=training.evaluation.model_dump(mode="json"),
        versions=library_versions(),
    )


def scored_in_training(origins: dict[str, Origin], study: Study, training: Training) -> list[Scored]:
    results = training.predictions.items()
    return [Scored(origins[code], study.rows[code], result, study.labels[code]) for code, result in results]


def store_training(run: Run, study: Study, training: Training) -> None:
    predictor = run.predictor
    model = new_model(predictor, run.inputs_hash, study, training)
    with worker_change(predictor.trial) as change:
        if mark_checked(predictor, run.revision, run.notes):
            change.replace("model trained", predictor.trained_models.filter(CURRENT).first(), model)
            supersede(predictor.predictions.all())
            origins = {code: Origin(**origin) for code, origin in run.origins.items()}
            add_predictions(predictor, model, scored_in_training(origins, study, training))


def supersede(predictions: QuerySet[Prediction]) -> int:
    return predictions.filter(CURRENT).update(superseded_at=timezone.now())


def new_predictions(predictor: Predictor, model: TrainedModel, scored: list[Scored]) -> list[Prediction]:
    fitted = Model.from_stored(model.parameters)
    return [
        Prediction(
            predictor=predictor,
            model=model,
            patient_id=origin.patient_id,
            timepoint_id=origin.timepoint_id,
            inputs_hash=hash_inputs(fitted, values),
            inputs=values if len(values) <= SHORT_ROW else {},
            label=label,
            **result.model_dump(mode="json"),
        )
        for origin, values, result, label in scored
    ]


def add_predictions(predictor: Predictor, model: TrainedModel, scored: list[Scored]) -> None:
    predictions = Prediction.objects.bulk_create(new_predictions(predictor, model, scored))
    for name, column in LINKS.items():
        link = getattr(Prediction, name).through
        link.objects.bulk_create(
            link(prediction_id=prediction.pk, **{column: used})
            for each, prediction in zip(scored, predictions, strict=True)
            for used in getattr(each.origin, name)
        )


def _as_found(predictor: Predictor, revision: int) -> QuerySet[Predictor]:
    same = Predictor.objects.filter(pk=predictor.pk, requests=predictor.requests, paused=False, removed=False)
    return same.filter(checked_revision__lt=revision)
