"""Changes to patients, their dates and their timepoints."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from typing import Any

from django.db.models import ProtectedError

from analysis.errors import InputError
from analysis.patients.chronology import ChronologyError, check_chronology
from analysis.patients.records import DATED_DURATIONS, DURATIONS, Covariate, VisitKind
from analysis.patients.recounting import recount
from analysis.response import Protocol
from analysis.response.checks import MAX_VISITS
from trialweb.accounts.models import User
from trialweb.audit.services import snapshot
from trialweb.trials.changes import Change, check_fields, membership_of, refuse_limited, user_change
from trialweb.trials.models import CURRENT, Course, Covariates, Patient, Site, Timepoint, Trial
from trialweb.trials.roles import Right

RECORDED_ENDPOINTS = frozenset(f"{name}_{part}" for name in DURATIONS for part in ("days", "event"))


def add_patient(
    actor: User, trial: Trial, *, code: str, site: str = "", arm: str = "", **dates: Any
) -> Patient:
    with user_change(actor, Right.ENTER, trial) as change:
        _check_may_record(actor, trial, dates)
        patient = Patient.objects.create(trial=trial, **_identity(change, trial, None, code, site, arm))
        change.patient_id = patient.pk
        change.log("patient added", patient, after=snapshot(patient))
        _set_course(change, None, Course(patient=patient, **dates), trial.protocol)
        return patient


def change_patient(
    actor: User, patient: Patient, *, code: str, site: str, arm: str = "", reason: str, **dates: Any
) -> None:
    """Dates and outcomes that are not given stay as they are."""
    with user_change(actor, Right.ENTER, patient, reason) as change:
        _check_may_record(actor, patient.trial, dates)
        change.edit("patient changed", patient, **_identity(change, patient.trial, patient, code, site, arm))
        old = patient.courses.get(CURRENT)
        new = Course(patient=patient, **Course.values_of(old.to_record([])) | dates)
        new.imputed = [name for name in old.imputed if getattr(new, name) == getattr(old, name)]
        for name in DATED_DURATIONS:
            if any(getattr(new, part) != getattr(old, part) for part in (f"{name}_days", f"{name}_event")):
                setattr(new, f"{name}_end", None)
        _set_course(change, old, new, Trial.objects.get(pk=patient.trial_id).protocol)


def recount_endpoints(change: Change, trial: Trial) -> None:
    """After a change of the day that the trial counts from."""
    dated = Course.objects.filter(CURRENT, patient__trial=trial, pfs_end__isnull=False)
    for old in dated.select_related("patient__site"):
        new = Course(patient=old.patient, **Course.values_of(old.to_record([])))
        try:
            _set_course(replace(change, patient_id=old.patient_id), old, new, trial.protocol)
        except InputError as error:
            raise InputError(f"{old.patient.code}: {error}") from None


def set_covariates(actor: User, patient: Patient, values: dict[str, Covariate], *, reason: str = "") -> None:
    with user_change(actor, Right.ENTER, patient, reason) as change:
        refuse_limited(membership_of(actor, change.trial_id))
        old = patient.covariates.filter(CURRENT).first()
        change.replace("covariates recorded", old, Covariates(patient=patient, values=values))


def add_timepoint(
    actor: User,
    patient: Patient,
    *,
    name: str,
    kind: str = VisitKind.FOLLOW_UP,
    date: date | None = None,
    study_day: int | None = None,
) -> Timepoint:
    timepoint = Timepoint(patient=patient, name=name, kind=str(kind), date=date, study_day=study_day)
    with user_change(actor, Right.ENTER, patient) as change:
        if timepoint.when is None:
            timepoint.sequence = 1 + max(patient.timepoints.values_list("sequence", flat=True), default=0)
        _check_timepoint(change, timepoint)
        return change.add("timepoint added", timepoint)


def change_timepoint(
    actor: User, timepoint: Timepoint, *, name: str, date: date | None, study_day: int | None, reason: str
) -> None:
    """A timepoint's kind never changes, because lesion roles depend on it."""
    values: dict[str, Any] = {"name": name, "date": date, "study_day": study_day}
    patient = timepoint.patient
    with user_change(actor, Right.ENTER, patient, reason) as change:
        timepoint.refresh_from_db()
        is_moved = (date, study_day) != (timepoint.date, timepoint.study_day)
        values["sequence"], values["imputed"] = (
            (0, False) if is_moved else (timepoint.sequence, timepoint.imputed)
        )
        _check_timepoint(change, Timepoint(pk=timepoint.pk, patient=patient, kind=timepoint.kind, **values))
        change.edit("timepoint changed", timepoint, **values)


def remove_timepoint(actor: User, timepoint: Timepoint) -> None:
    with user_change(actor, Right.ENTER, timepoint.patient) as change:
        try:
            change.remove("timepoint removed", timepoint)
        except ProtectedError:
            raise InputError(
                f"{timepoint.name} has scans, findings or queries on record, so it stays."
            ) from None


def _check_may_record(actor: User, trial: Trial, values: dict[str, Any]) -> None:
    if values.keys() & RECORDED_ENDPOINTS and membership_of(actor, trial.pk).is_limited:
        raise InputError("A recorded endpoint replaces the central one, so a coordinator enters it.")


def _identity(
    change: Change, trial: Trial, patient: Patient | None, code: str, site: str, arm: str
) -> dict[str, Any]:
    check_fields(Patient(code=code, arm=arm))
    # Without the arms, a member neither sets one nor blanks one.
    keeps_arm = change.actor is not None and not membership_of(change.actor, trial.pk).sees_arm
    if keeps_arm and arm:
        raise InputError("You may not see arms, so cannot enter one.")
    others = trial.patients.exclude(pk=patient.pk) if patient else trial.patients.all()
    if taken := others.filter(code__iexact=code).first():
        if change.actor and not Patient.objects.visible_to(change.actor).filter(pk=taken.pk).exists():
            raise InputError("That code cannot be used. Check it, or ask the trial's coordinator for one.")
        raise InputError(f"This trial already has a patient {code}.")
    identity = {"code": code, "site": _site(change, trial, site)}
    if keeps_arm:
        return identity
    # "placebo" joins an existing "Placebo" instead of starting a third arm.
    known_arm = others.filter(arm__iexact=arm).values_list("arm", flat=True).first()
    return identity | {"arm": known_arm or arm}


def _site(change: Change, trial: Trial, name: str) -> Site | None:
    own_site = membership_of(change.actor, trial.pk).site if change.actor else None
    if own_site and name and name.casefold() != own_site.name.casefold():
        raise InputError(f"You can enter patients only for {own_site}.")
    if own_site or not name:
        return own_site
    known = trial.sites.filter(name__iexact=name).first()
    return known or change.add("site added", Site(trial=trial, name=name))


@contextmanager
def _endpoints_kept_from_sites(change: Change) -> Iterator[None]:
    try:
        yield
    except ChronologyError as error:
        is_about_endpoint = not set(error.fields).isdisjoint(DURATIONS)
        if is_about_endpoint and change.actor and membership_of(change.actor, change.trial_id).is_limited:
            raise InputError("That date conflicts with the trial's records. Ask the coordinator.") from None
        raise


def _set_course(change: Change, old: Course | None, new: Course, protocol: Protocol) -> None:
    check_fields(new)
    for name in DURATIONS:
        if (getattr(new, f"{name}_days") is None) != (getattr(new, f"{name}_event") is None):
            raise InputError(
                f"A recorded {name.upper()} needs both its days and whether it ended in an event."
            )
    record = new.to_record(new.patient.timepoints.all())
    with _endpoints_kept_from_sites(change):
        recount(record, old.to_record([]).dates if old else {}, protocol)
        check_chronology(record)
    new = Course(patient=new.patient, **Course.values_of(record))
    if snapshot(old) != snapshot(new):
        change.replace("dates recorded", old, new)


def _check_timepoint(change: Change, timepoint: Timepoint) -> None:
    check_fields(timepoint)
    stored = list(timepoint.patient.timepoints.all())
    # Only a patient imported without dates can have more visits without one.
    fewest = 0 if any(each.when is None for each in stored) else 1
    if not fewest <= (timepoint.date is not None) + (timepoint.study_day is not None) <= 1:
        raise InputError("Give either the date of the scan or its study day.")
    others = [other for other in stored if other.pk != timepoint.pk]
    if len(others) >= MAX_VISITS:
        raise InputError(f"A patient can have at most {MAX_VISITS:,} timepoints.")
    for other in others:
        if other.name.casefold() == timepoint.name.casefold():
            raise InputError(f"This patient already has a timepoint named {other.name}.")
        if other.is_baseline and timepoint.is_baseline:
            raise InputError(f"This patient already has a baseline: {other.name}.")
    with _endpoints_kept_from_sites(change):
        check_chronology(timepoint.patient.courses.get(CURRENT).to_record([*others, timepoint]))
