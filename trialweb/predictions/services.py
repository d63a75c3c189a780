"""What members do with models: ask for them, stop them, lock them and try them on another trial."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import F, QuerySet
from django.utils import timezone

from analysis.errors import InputError
from analysis.prediction import RECIPES
from trialweb.accounts.models import User
from trialweb.predictions.choices import (
    check_available,
    rival_design,
    trainable,
    weekly_designs,
    with_scanner,
)
from trialweb.predictions.design import TABLE_SOURCES, Design
from trialweb.predictions.echoes import scanners
from trialweb.predictions.models import Prediction, Predictor
from trialweb.predictions.refresh import add_predictor, discard_run, request_refresh, statuses
from trialweb.reads.cases import load_cases
from trialweb.reads.features import feature_choices
from trialweb.trials.changes import Change, locked_together, membership_of, require, user_change
from trialweb.trials.models import CURRENT, Trial
from trialweb.trials.roles import Right

# Each is trained again whenever its data changes.
MOST_PREDICTORS = 100


def current_predictions(trial: Trial) -> QuerySet[Prediction]:
    return Prediction.objects.filter(CURRENT, predictor__trial=trial, predictor__removed=False)


def request_training(actor: User, trial: Trial, design: Design) -> Predictor:
    _require_whole_trial(actor, trial, Right.TRAIN)
    check_available(trial, design)
    design = trainable(load_cases(trial, trial.patients.all()), with_scanner(trial, design))
    with _model_change(actor, trial) as change:
        predictor = _wanted(change, trial, design)
        request_refresh(trial)
        return predictor


def request_leaderboard(actor: User, trial: Trial, design: Design) -> tuple[list[Predictor], dict[str, str]]:
    """Every recipe on the design's question, and the reason for each that cannot answer it."""
    _require_whole_trial(actor, trial, Right.TRAIN)
    check_available(trial, design)
    cases = load_cases(trial, trial.patients.all())
    designs, refused = [], {}
    for recipe in RECIPES:
        try:
            designs.append(rival_design(trial, cases, design, recipe))
        except InputError as error:
            refused[recipe] = str(error)
    if not designs:
        raise InputError(refused[design.recipe])
    return _want_all(actor, trial, designs), refused


def request_weekly_models(
    actor: User, trial: Trial, scanner: str = ""
) -> tuple[list[Predictor], dict[str, str]]:
    """Three classifiers at each ultrasound follow-up, and by visit the reason why any cannot be trained."""
    _require_whole_trial(actor, trial, Right.TRAIN)
    cases = load_cases(trial, trial.patients.all())
    designs, refused = [], {}
    for design in weekly_designs(trial, scanner):
        try:
            designs.append(trainable(cases, design))
        except InputError as error:
            refused[design.visit] = str(error)
    if not designs:
        raise InputError(" ".join(f"{visit}: {reason}" for visit, reason in list(refused.items())[:3]))
    return _want_all(actor, trial, designs), refused


def cancel_training(actor: User, predictor: Predictor) -> None:
    with _model_change(actor, predictor.trial) as change:
        _check_open(predictor)
        change.edit("training cancelled", predictor, paused=True)
        discard_run(predictor)


def resume_training(actor: User, predictor: Predictor) -> None:
    """After a cancellation or a failure."""
    with _model_change(actor, predictor.trial) as change:
        _check_open(predictor)
        discard_run(predictor)
        _resume(change, predictor)
        request_refresh(predictor.trial)


def remove_predictor(actor: User, predictor: Predictor) -> None:
    """It is hidden and no longer trained. Its results stay, and still count among the models tried."""
    with _model_change(actor, predictor.trial) as change:
        change.edit("model removed", predictor, removed=True)
        discard_run(predictor)


def lock_model(actor: User, predictor: Predictor, model_id: int) -> None:
    """For good. `model_id` is the trained model that the actor looked at."""
    with _model_change(actor, predictor.trial) as change:
        _check_open(predictor)
        model = predictor.trained_models.filter(CURRENT, pk=model_id).first()
        if model is None:
            raise InputError(
                "The model has been trained again since you opened it. Look at it, then lock it."
            )
        if predictor.is_stale:
            raise InputError(
                "The trial's data has changed since this model was trained. Lock it once it is current."
            )
        locked = {"locked_model": model, "locked_at": timezone.now(), "locked_by": actor}
        change.edit("model locked", predictor, **locked)
        _resume(change, predictor)
        request_refresh(predictor.trial)


def validate_on(actor: User, source: Predictor, trial: Trial) -> Predictor:
    """Apply a locked model to every patient of another trial, now and as they arrive."""
    _require_whole_trial(actor, source.trial, Right.EXPORT)
    with locked_together(source.trial_id, trial.pk), _model_change(actor, trial) as change:
        source.refresh_from_db()
        model = source.locked_model
        if model is None or source.is_from_another_trial or source.trial_id == trial.pk:
            raise InputError("Only a model that is locked in its own trial can be validated, and on another.")
        if model.trained_on_simulated and not trial.simulated:
            raise InputError("A model trained on simulated data cannot be used in a real trial.")
        if source.design.features not in TABLE_SOURCES | feature_choices(trial):
            raise InputError("The model's features come from a parameter file that belongs to its own trial.")
        if predictor := trial.predictors.filter(locked_model=model).first():
            _resume(change, predictor)
        else:
            # Arms and sites are each trial's own; a model's clinical subgroup goes with it.
            clinical = tuple(each for each in source.design.subgroup if each.field not in ("arm", "site"))
            scanner = source.design.scanner if source.design.scanner in scanners(trial) else ""
            own = {"subgroup": clinical, "scanner": scanner}
            design = with_scanner(trial, source.design.model_copy(update=own))
            predictor = _add(change, trial, design, locked_model=model, locked_at=source.locked_at)
        Change(actor, source.trial_id, reason=f"For {trial}").log("model sent for validation", source)
        request_refresh(trial)
        return predictor


def _require_whole_trial(actor: User, trial: Trial, right: Right) -> None:
    membership = membership_of(actor, trial.pk)
    require(membership, right)
    if membership.site_id:
        raise PermissionDenied("Models learn from every site, so a member of one site may not manage them.")


@contextmanager
def _model_change(actor: User, trial: Trial) -> Iterator[Change]:
    with user_change(actor, Right.TRAIN, trial) as change:
        _require_whole_trial(actor, trial, Right.TRAIN)
        yield change


def _check_open(predictor: Predictor) -> None:
    predictor.refresh_from_db()
    predictor.trial.refresh_from_db()
    if predictor.locked_model_id or predictor.removed:
        raise InputError(f"{predictor} is {'removed' if predictor.removed else 'locked'}.")


def _want_all(actor: User, trial: Trial, designs: list[Design]) -> list[Predictor]:
    with _model_change(actor, trial) as change:
        predictors = [_wanted(change, trial, each) for each in designs]
        request_refresh(trial)
        return predictors


def _wanted(change: Change, trial: Trial, design: Design) -> Predictor:
    for predictor in trial.predictors.filter(locked_model=None):
        if predictor.design == design:
            if predictor.removed or statuses([predictor])[predictor.pk].state in ("cancelled", "failed"):
                discard_run(predictor)
                _resume(change, predictor)
            return predictor
    return _add(change, trial, design)


def _add(change: Change, trial: Trial, design: Design, **values: Any) -> Predictor:
    if trial.predictors.in_use().count() >= MOST_PREDICTORS:
        raise InputError(f"A trial can keep {MOST_PREDICTORS} models. Remove some before adding more.")
    return add_predictor(change, trial, design, **values)


def _resume(change: Change, predictor: Predictor) -> None:
    change.edit("training resumed", predictor, paused=False, removed=False)
    Predictor.objects.filter(pk=predictor.pk).update(requests=F("requests") + 1, checked_revision=-1)
