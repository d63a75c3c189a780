"""The checks that keep a change of settings or roles from unblinding anyone, or from orphaning their work."""

from dataclasses import replace

from django.db.models import QuerySet

from analysis.errors import InputError
from trialweb.trials.changes import Change
from trialweb.trials.models import CURRENT, Assignment, Membership, Seat, Trial
from trialweb.trials.roles import Role

REVIEW_SETTINGS = ("central_review", "readers_per_patient", "adjudicated")


def check_never_unblinded(membership: Membership) -> None:
    if membership.is_blinded and membership.trial.unblinded.filter(pk=membership.user_id).exists():
        raise InputError(
            f"{membership.user} has seen this trial unblinded, so cannot be a blinded {membership.role}."
        )


def remember_unblinded(membership: Membership) -> None:
    """Before a membership changes or ends. A trial without patients has shown nothing."""
    if not membership.is_blinded and membership.trial.patients.exists():
        membership.trial.unblinded.add(membership.user_id)


def end_assignments(change: Change, assignments: QuerySet[Assignment], why: str) -> None:
    for each in assignments.filter(CURRENT).select_related("patient"):
        replace(change, patient_id=each.patient_id, reason=why).withdraw("assignment ended", each)


def prepare_review_change(change: Change, old: Trial, new: Trial) -> None:
    if all(getattr(old, name) == getattr(new, name) for name in REVIEW_SETTINGS):
        return
    if old.patients.filter(reads__signatures__isnull=False).exists():
        raise InputError(
            "Visits have been signed, so the central review, its number of readers and what is adjudicated "
            "can no longer change."
        )
    assignments = Assignment.objects.filter(CURRENT, patient__trial=old)
    if new.central_review and not old.central_review:
        _check_can_blind(old)
    elif old.central_review and not new.central_review:
        end_assignments(change, assignments, "The central review was switched off.")
    elif new.readers_per_patient < old.readers_per_patient and assignments.filter(seat=Seat.SECOND).exists():
        raise InputError("Second readers are assigned. End their assignments before changing to one reader.")


def _check_can_blind(trial: Trial) -> None:
    if patient := trial.patients.filter(reads__reader__isnull=False).first():
        raise InputError(
            f"Members have already read scans unblinded, such as those of {patient}, and nobody could sign "
            "those reads. Hold the central review in a new trial."
        )
    readers = trial.memberships.filter(role=Role.READER).select_related("user")
    if readers and trial.patients.exists():
        raise InputError(
            "These readers have seen the patients unblinded, so cannot take part in a central review: "
            f"{', '.join(sorted(map(str, readers)))}. Give them another role, or remove them, first."
        )
