"""Evaluate a recipe on patients that it has not seen, in parts that any worker can do, and fit its model."""

from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import count
from multiprocessing import get_context
from typing import Any

from analysis.errors import InputError
from analysis.prediction.cohort import FOLDS, REPEATS, Cohort, find_recipe, gather, training_patients
from analysis.prediction.concluding import evaluate, held_out_predictions
from analysis.prediction.model import Model
from analysis.prediction.results import Evaluation, Prediction
from analysis.prediction.study import Study

PARTS = 6
# With more fits than this, even a quick recipe is worth spreading.
MANY_FITS = 300

Progress = Callable[[float], None]


@dataclass(frozen=True)
class Training:
    """The model is fitted on everyone. No patient's prediction comes from a model that was fitted on them."""

    model: Model
    evaluation: Evaluation
    predictions: dict[str, Prediction]
    settings: dict[str, Any]
    # Who was held out of each fold's model.
    folds: list[list[str]] = field(default_factory=list)


def check_study(study: Study) -> None:
    """Raise InputError for a study that cannot be trained, without fitting anything."""
    _checked(study)


def parts(study: Study) -> list[str]:
    """Independent pieces, each worth a job."""
    quick = find_recipe(study.recipe, study.variant).quick and sum(_tasks(study).values()) <= MANY_FITS
    total = 1 if quick else PARTS
    return [f"{number}-of-{total}" for number in range(1, total + 1)]


def run_part(study: Study, part: str, progress: Progress | None = None) -> dict[str, Any]:
    """JSON values. `progress` is given the fraction done after each fit, and may raise to cancel."""
    return _run(gather(study), part, progress)


def conclude(study: Study, results: Mapping[str, Mapping[str, Any]]) -> Training:
    """From the result of every part, by its name."""
    return _conclude(gather(study), results)


def train(study: Study, jobs: int = 1, progress: Progress | None = None) -> Training:
    """The result is the same for any number of `jobs`, which are processes."""
    cohort, names = _checked(study), parts(study)
    if jobs > 1 and len(names) > 1:
        return _conclude(cohort, _run_in_processes(cohort, names, jobs, progress))
    return _conclude(cohort, {"all": _run(cohort, "1-of-1", progress)})


def _checked(study: Study) -> Cohort:
    cohort = gather(study)
    if others := [study.rows[patient] for patient in study.rows.keys() - set(cohort.patients)]:
        cohort.encoding.apply(others)
    return cohort


def _tasks(study: Study) -> dict[str, int]:
    """The name of each task, and how many fits it takes."""
    patients, labelled = training_patients(study)
    folds = len(patients) if study.scheme == "leave-one-out" else FOLDS * REPEATS
    tasks = {f"fold {number}": 1 for number in range(folds)} | {"final": 1}
    if study.select_first:
        tasks["select-first"] = folds + 1
    if len(sites := {study.sites.get(patient, "") for patient in patients[:labelled]} - {""}) > 1:
        tasks |= {f"site {site}": 1 for site in sorted(sites)}
    if study.covariates:
        tasks |= {f"control {number}": 1 for number in range(folds)}
    if study.permutations:
        tasks |= {f"shuffle {number}": FOLDS for number in range(study.permutations + 1)}
    return tasks


def _run(cohort: Cohort, part: str, progress: Progress | None) -> dict[str, Any]:
    from threadpoolctl import threadpool_limits

    from analysis.prediction.tasks import Tasks

    number, total = map(int, part.split("-of-"))
    share = dict(list(_tasks(cohort.study).items())[number - 1 :: total])
    fits, done = sum(share.values()), count(1)
    tasks = Tasks(cohort, lambda: progress(next(done) / fits) if progress else None)
    # On matrices this small, more threads cost more than they give, and they crowd out other workers.
    with threadpool_limits(1):
        return {task: tasks.run(task) for task in share}


def _run_in_processes(
    cohort: Cohort, names: list[str], jobs: int, progress: Progress | None
) -> dict[str, dict[str, Any]]:
    # Spawned, because forking a process that has threads can deadlock.
    pool = ProcessPoolExecutor(min(jobs, len(names)), mp_context=get_context("spawn"))
    try:
        running = {pool.submit(run_part, cohort.study, name): name for name in names}
        results = {}
        for finished in as_completed(running):
            results[running[finished]] = finished.result()
            if progress:
                progress(len(results) / len(names))
        return results
    finally:
        pool.shutdown(cancel_futures=True)


def _conclude(cohort: Cohort, results: Mapping[str, Mapping[str, Any]]) -> Training:
    study = cohort.study
    done = {task: result for part in results.values() for task, result in part.items()}
    if done.keys() != _tasks(study).keys():
        raise InputError("The parts of this training do not add up to the whole. Train again.")
    by_kind: dict[str, list[Any]] = {}
    for task in _tasks(study):
        by_kind.setdefault(task.partition(" ")[0], []).append(done[task])
    model = Model.model_validate(done["final"]["model"])
    predictions = held_out_predictions(cohort, model, by_kind["fold"])
    others = {patient: study.rows[patient] for patient in sorted(study.rows.keys() - predictions.keys())}
    for patient, own in model.score_rows(others, study.batches).items():
        repeats = model.score_repeats(study.repeats.get(patient, {}), study.batches.get(patient, ""))
        predictions[patient] = own.model_copy(update={"repeats": repeats})
    folds = [[cohort.patients[row] for row in fold["rows"]] for fold in by_kind["fold"]]
    evaluation = evaluate(cohort, model, predictions, by_kind)
    return Training(model, evaluation, predictions, _settings(cohort), folds)


def _settings(cohort: Cohort) -> dict[str, Any]:
    study = cohort.study
    left_out = study.scheme == "leave-one-out"
    return {
        **study.model_dump(
            mode="json", exclude={"rows", "labels", "survival", "sites", "batches", "repeats"}
        ),
        "folds": len(cohort.patients) if left_out else FOLDS,
        "repeats": 1 if left_out else REPEATS,
        "harmonised": bool(study.batches),
        "versions": {name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
    }
