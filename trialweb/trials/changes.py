"""The steps that every service shares: permission, transaction and audit entry."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import models, transaction
from django.db.models import F
from django.http import Http404
from django.utils import timezone

from analysis.errors import InputError
from trialweb.accounts.models import Secret, User
from trialweb.audit.routes import current_arrival
from trialweb.audit.services import append, draft, record, snapshot
from trialweb.trials.models import Membership, Patient, Trial, Versioned
from trialweb.trials.roles import Right

Row = TypeVar("Row", bound=models.Model)
Version = TypeVar("Version", bound=Versioned)


def membership_of(user: User, trial_id: int) -> Membership:
    """Outsiders get 404, so that they cannot tell which trials exist."""
    try:
        membership = Membership.objects.select_related("trial", "site").get(user=user, trial_id=trial_id)
    except (Membership.DoesNotExist, OverflowError):
        raise Http404 from None
    membership.trial.hides_arms = not membership.sees_arm
    return membership


def require(membership: Membership, right: Right) -> None:
    if not membership.has(right):
        raise PermissionDenied(f"A {membership.role} may not {right}.")


def refuse_limited(membership: Membership) -> None:
    if membership.is_limited:
        raise PermissionDenied(f"This is closed to the trial's {membership.get_role_display().lower()}s.")


def require_arm(membership: Membership, why: str) -> None:
    """For what cannot be given with the arms left out."""
    if not membership.sees_arm:
        raise PermissionDenied(f"{why}, and you may not see arms.")


def check_fields(row: models.Model) -> None:
    """Hold plain values to their model's limits, which SQLite does not enforce."""
    try:
        row.clean_fields(exclude=[field.name for field in row._meta.concrete_fields if field.is_relation])
    except ValidationError as error:
        name, messages = next(iter(error.message_dict.items()))
        raise InputError(f"Check {name.replace('_', ' ')}. {messages[0]}") from None


def lock_trial(trial_id: int) -> None:
    """Changes to one trial take turns, so that a check still holds when its change is written."""
    Trial.objects.select_for_update(no_key=True).filter(pk=trial_id).values_list("pk").get()


@contextmanager
def locked_together(*trial_ids: int) -> Iterator[None]:
    """For a change that writes to several trials' trails. In one order, so that two cannot deadlock."""
    with transaction.atomic():
        for trial_id in sorted(trial_ids):
            lock_trial(trial_id)
        yield


@dataclass
class Change:
    """Writes rows with their audit entries. `actor` is None for a worker."""

    actor: User | None
    trial_id: int
    patient_id: int | None = None
    reason: str = ""

    def log(self, action: str, row: models.Model, **values: dict[str, Any]) -> None:
        scope = {"trial_id": self.trial_id, "patient_id": self.patient_id}
        record(self.actor, action, row, reason=self.reason, **scope, **values)
        if self.patient_id:
            Patient.objects.filter(pk=self.patient_id).update(revision=F("revision") + 1)
            self.outdate_results()

    def log_patients(self, action: str, values: dict[Patient, dict[str, Any]]) -> None:
        """As `log` for each patient, with their `before` and `after`, in a fixed number of queries."""
        shared = {"trial_id": self.trial_id, "reason": self.reason}
        append([draft(self.actor, action, row, patient_id=row.pk, **shared, **values[row]) for row in values])
        Patient.objects.filter(pk__in=[row.pk for row in values]).update(revision=F("revision") + 1)
        self.outdate_results()

    def outdate_results(self) -> None:
        Trial.objects.filter(pk=self.trial_id).update(revision=F("revision") + 1)

    def add(self, action: str, row: Row) -> Row:
        row.save(force_insert=True)
        self.log(action, row, after=snapshot(row))
        return row

    def edit(self, action: str, row: Row, **values: Any) -> Row:
        row.refresh_from_db()
        before = snapshot(row)
        for name, value in values.items():
            setattr(row, name, value)
        if snapshot(row) != before:
            row.save(update_fields=values)
            self.log(action, row, before=before, after=snapshot(row))
        return row

    def replace(self, action: str, old: Version | None, new: Version) -> Version:
        if old:
            old.supersede()
        new.created_by = self.actor
        new.save()
        self.log(action, new, before=snapshot(old), after=snapshot(new))
        return new

    def withdraw(self, action: str, row: Versioned) -> None:
        row.supersede()
        self.log(action, row, before=snapshot(row))

    def expire(self, action: str, secret: Secret) -> None:
        self.edit(action, secret, expires_at=timezone.now())

    def remove(self, action: str, row: models.Model) -> None:
        self.log(action, row, before=snapshot(row))
        row.delete()


@contextmanager
def worker_change(scope: Trial | Patient) -> Iterator[Change]:
    trial_id, patient_id = (scope.pk, None) if isinstance(scope, Trial) else (scope.trial_id, scope.pk)
    with transaction.atomic():
        lock_trial(trial_id)
        yield Change(None, trial_id, patient_id)


@contextmanager
def user_change(
    actor: User, right: Right | None, scope: Trial | Patient, reason: str = ""
) -> Iterator[Change]:
    """With no right named, any member may make the change."""
    with worker_change(scope) as change:
        if change.patient_id and not Patient.objects.visible_to(actor).filter(pk=scope.pk).exists():
            raise Http404
        membership = membership_of(actor, change.trial_id)
        if right:
            require(membership, right)
        change.actor, change.reason = actor, reason
        yield change


def log_access(
    actor: User, trial: Trial, action: str, what: str, patient: Patient | None = None, **asked: Any
) -> None:
    """Record an export or a download. No data changes, so no revision rises."""
    scope = {"trial_id": trial.pk, "patient_id": patient.pk if patient else None}
    with worker_change(trial):
        entry = draft(actor, action, patient or trial, after=asked, **scope)
        entry.subject = what
        append([entry])
    current_arrival().access_logged = True
