"""Asking workers to keep each trial's models in step with its data."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import Exists, F, Max, OuterRef, Q, QuerySet
from django.utils import timezone

from trialweb.jobs.models import Job, Queue, State
from trialweb.jobs.services import JobKind, cancel
from trialweb.predictions.design import SIZE_CHANGE, Design
from trialweb.predictions.models import Predictor, Run
from trialweb.reads.models import ImportedFeatures, Read
from trialweb.scans.models import Study
from trialweb.trials.changes import Change, worker_change
from trialweb.trials.models import Trial
from trialweb.ultrasound.models import Phantom

REFRESH = JobKind("refresh_models", Queue.LONG)
# Quick, and in need of no choice, so that a trial has predictions without anyone asking.
FIRST_RECIPES = ("delta-fusion", "delta-tree", SIZE_CHANGE)
# While scans are still being processed, train again no more often than this.
BUSY_TRAINING_GAP = timedelta(seconds=15)


@dataclass(frozen=True)
class Status:
    # "current", "locked", "waiting", "training", "cancelled", "failed" or "refused".
    state: str
    percent: int = 0
    message: str = ""


def add_predictor(change: Change, trial: Trial, design: Design, **values: Any) -> Predictor:
    number = (trial.predictors.aggregate(last=Max("number"))["last"] or 0) + 1
    choices = design.model_dump(mode="json")
    return change.add("model added", Predictor(trial=trial, number=number, choices=choices, **values))


def due_predictors() -> QuerySet[Predictor]:
    """A training under way is left to finish, or a busy trial would never get a slow model."""
    return Predictor.objects.in_use().filter(
        paused=False, run=None, checked_revision__lt=F("trial__revision")
    )


def request_refresh(trial: Trial) -> None:
    trial.refresh_from_db()
    due = list(due_predictors().filter(trial=trial).values_list("pk", "requests", "checked_revision"))
    if due:
        REFRESH.ensure(trial, "Bring models up to date", revision=trial.revision, predictors=due)


def request_scoring(trial: Trial) -> None:
    """Once a trial's last job is done, its locked models need not wait for the sweep."""
    is_due = due_predictors().filter(trial=trial).exclude(locked_model=None).exists()
    if is_due and not trial.jobs.unfinished().exists():
        request_refresh(trial)


def request_refreshes() -> None:
    """For every trial whose data has changed since its predictors were last checked."""
    for run in Run.objects.filter(jobs__state=State.FAILED, revision__lt=F("predictor__trial__revision")):
        with worker_change(run.predictor.trial):
            discard_run(run.predictor)
    is_due = Q(pk__in=due_predictors().values("trial"))
    for trial in Trial.objects.filter(_wants_first_models() | is_due, revision__gt=0):
        if not _should_wait(trial):
            with worker_change(trial) as change:
                for recipe in () if trial.predictors.exists() else _first_recipes(trial):
                    add_predictor(change, trial, Design.of(recipe))
                request_refresh(trial)


def _wants_first_models() -> Q:
    """Patients and visits alone do not yet show whether the trial is one of CT."""
    trial = OuterRef("pk")
    has_data = (
        Exists(Study.objects.filter(timepoint__patient__trial=trial))
        | Exists(Read.objects.filter(patient__trial=trial))
        | Exists(ImportedFeatures.objects.filter(patient__trial=trial))
    )
    return has_data & ~Exists(Predictor.objects.filter(trial=trial))


def _first_recipes(trial: Trial) -> tuple[str, ...]:
    has_scans = Study.objects.filter(timepoint__patient__trial=trial).exists()
    return (SIZE_CHANGE,) if Phantom.objects.filter(trial=trial).exists() and not has_scans else FIRST_RECIPES


def discard_run(predictor: Predictor) -> None:
    cancel(Job.objects.filter(runs__predictor=predictor))
    Run.objects.filter(predictor=predictor).delete()


def statuses(predictors: list[Predictor]) -> dict[int, Status]:
    """By predictor id."""
    runs = Run.objects.filter(predictor__in=predictors).only("predictor").prefetch_related("jobs")
    jobs = {run.predictor_id: list(run.jobs.all()) for run in runs}
    refreshes = Job.objects.filter(trial__in={each.trial_id for each in predictors}, kind=REFRESH.name)
    latest = refreshes.order_by().values("trial").annotate(last=Max("pk")).values("last")
    failures = {job.trial_id: job for job in Job.objects.filter(pk__in=latest, state=State.FAILED)}
    return {each.pk: _status(each, jobs.get(each.pk, []), failures.get(each.trial_id)) for each in predictors}


def _status(predictor: Predictor, jobs: list[Job], failed_refresh: Job | None) -> Status:
    if failed := next((job for job in jobs if job.state == State.FAILED), None):
        return Status("failed", message=failed.message)
    if any(job.state != State.QUEUED for job in jobs):
        return Status("training", int(100 * sum(job.progress for job in jobs) / len(jobs)))
    if predictor.paused:
        return Status("cancelled")
    if predictor.is_stale:
        return (
            Status("failed", message=failed_refresh.message)
            if failed_refresh and not jobs
            else Status("waiting")
        )
    if predictor.problem:
        return Status("refused", message=predictor.problem)
    return Status("locked" if predictor.locked_model_id else "current")


def _should_wait(trial: Trial) -> bool:
    refreshes = trial.jobs.filter(kind=REFRESH.name)
    failed_on_same_data = refreshes.filter(arguments__revision=trial.revision, state=State.FAILED)
    if refreshes.unfinished().exists() or failed_on_same_data.exists():
        return True
    recent = refreshes.filter(finished_at__gt=timezone.now() - BUSY_TRAINING_GAP)
    return recent.exists() and trial.jobs.unfinished().exists()
