"""The demo's second trial: breast tumours watched by ultrasound. It starts once the first is read."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from analysis.errors import InputError
from analysis.patients.records import VisitKind
from analysis.response import Role
from analysis.simulation.ultrasound.patients import WEEKS, BreastPatient, visit_name
from analysis.ultrasound.frames import Frames
from trialweb.accounts.models import User
from trialweb.demo.accounts import COORDINATOR, READER, STATISTICIAN, account
from trialweb.jobs.models import Job, Queue
from trialweb.jobs.services import JobKind
from trialweb.predictions.design import SIZE_CHANGE, Design
from trialweb.predictions.refresh import add_predictor
from trialweb.predictions.services import request_weekly_models
from trialweb.reads.services import Observation, add_lesion, record_finding
from trialweb.trials import roles
from trialweb.trials.changes import Change
from trialweb.trials.models import CURRENT, Timepoint, Trial
from trialweb.trials.patients import add_patient, add_timepoint
from trialweb.trials.services import add_member, create_trial
from trialweb.ultrasound.services import MAPS, add_recording, register_phantom, save_outline

NAME = "Breast ultrasound during chemotherapy"
SIMULATE_TRIAL = JobKind("simulate_breast_trial", Queue.LONG)
SIMULATE_PATIENT = JobKind("simulate_breast_patient", Queue.LONG)
SIMULATE_MODELS = JobKind("simulate_breast_models", Queue.LONG)
# Enough to train on, with a few to spare.
MOST_PATIENTS = 24
SETTING = "Breast"


@dataclass(frozen=True)
class Sweep:
    """A recording as read from its file, and what the reader will outline on it."""

    visit: str
    scanner: str
    frames: Frames
    polygons: list[list[list[float]]]


def request_breast_trial(host: Trial, *, after: Iterable[Job] = (), patients: int) -> None:
    """It has two patients for every five of the CT trial's. `host` is that trial, or this one if alone."""
    if count := min(patients * 2 // 5, MOST_PATIENTS):
        people = {"coordinator": account(COORDINATOR).pk, "reader": account(READER).pk}
        SIMULATE_TRIAL.enqueue(host, "Start the ultrasound trial", after=after, patients=count, **people)


def create_breast_trial() -> Trial:
    coordinator = account(COORDINATOR)
    trial = create_trial(coordinator, name=NAME, simulated=True, criteria=["RECIST1.1"])
    for name, role in ((READER, roles.Role.READER), (STATISTICIAN, roles.Role.STATISTICIAN)):
        add_member(coordinator, trial, account(name), role=role)
    # The plain rival at each week.
    for week in WEEKS:
        design = Design.of(SIZE_CHANGE, outcome="modified-response", visit=visit_name(week))
        add_predictor(Change(coordinator, trial.pk), trial, design)
    return trial


def open_trial(job: Job, phantoms: dict[str, Frames]) -> None:
    trial = job.trial if job.trial.name == NAME else create_breast_trial()
    for scanner, frames in phantoms.items():
        register_phantom(account(COORDINATOR), trial, frames, scanner=scanner, setting=SETTING)
    # The first trial's last patients go ahead.
    _request_patient(trial, after=job.trial.jobs.unfinished().exclude(patient=None), index=0, **job.arguments)


def enrol(job: Job, simulated: BreastPatient, sweeps: list[Sweep]) -> None:
    trial, index = job.trial, job.arguments["index"]
    coordinator, reader = (User.objects.get(pk=job.arguments[who]) for who in ("coordinator", "reader"))
    maps = trial.jobs.filter(kind=MAPS.name).unfinished()
    # The next patient waits for these, so that a real reader never finds a long queue.
    earlier_maps = list(maps.all())
    timepoints = _enter_patient(coordinator, trial, simulated)
    _measure(reader, timepoints, simulated)
    for sweep in sweeps:
        phantom = trial.phantoms.get(CURRENT, scanner=sweep.scanner, setting=SETTING)
        recording = add_recording(coordinator, timepoints[sweep.visit], sweep.frames, phantom=phantom)
        save_outline(reader, recording, sweep.polygons)
    if index + 1 < job.arguments["patients"]:
        _request_patient(trial, after=earlier_maps, **job.arguments | {"index": index + 1})
    else:
        SIMULATE_MODELS.enqueue(trial, "Ask for the models", after=maps, coordinator=coordinator.pk)


def request_models(job: Job) -> str:
    """Returns why there are none, as in a demo with few patients."""
    try:
        request_weekly_models(User.objects.get(pk=job.arguments["coordinator"]), job.trial)
    except InputError as error:
        return str(error)
    return ""


def _request_patient(trial: Trial, *, after: Iterable[Job] = (), **arguments: Any) -> None:
    title = f"Simulate patient {arguments['index'] + 1} of {arguments['patients']}"
    SIMULATE_PATIENT.enqueue(trial, title, after=after, **arguments)


def _enter_patient(coordinator: User, trial: Trial, simulated: BreastPatient) -> dict[str, Timepoint]:
    patient = add_patient(
        coordinator,
        trial,
        code=simulated.code,
        treatment_start=simulated.treatment_start,
        recurrence=simulated.recurrence,
        last_alive=simulated.last_alive,
        complete_pathology=simulated.complete_pathology,
        residual_mm=simulated.residual_mm,
    )
    kinds = [VisitKind.BASELINE] + [VisitKind.FOLLOW_UP] * len(WEEKS)
    return {
        visit.name: add_timepoint(coordinator, patient, name=visit.name, kind=kind, date=visit.date)
        for visit, kind in zip(simulated.visits, kinds, strict=True)
    }


def _measure(reader: User, timepoints: dict[str, Timepoint], simulated: BreastPatient) -> None:
    (baseline, size), *later = (
        (timepoints[visit.name], Observation(size_mm=visit.size_mm)) for visit in simulated.visits
    )
    lesion = add_lesion(
        reader, baseline, role=Role.TARGET, organ="breast", nodal=False, observation=size
    ).lesion
    for timepoint, size in later:
        record_finding(reader, lesion, timepoint, size)
