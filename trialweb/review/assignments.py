"""Who reads and who adjudicates each patient of a central review."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from django.db.models import F, QuerySet
from django.http import Http404

from analysis.errors import InputError
from trialweb.accounts.models import User
from trialweb.reads.models import Read
from trialweb.review.adjudication import reconcile
from trialweb.trials.changes import Change, user_change
from trialweb.trials.models import CURRENT, Assignment, Membership, Patient, Seat, Trial
from trialweb.trials.roles import Right, Role


def seats_of(trial: Trial) -> list[Seat]:
    if not trial.central_review:
        return []
    return list(Seat) if trial.readers_per_patient == 2 else [Seat.FIRST]


def fit_for(trial: Trial, seat: str) -> QuerySet[Membership]:
    role = Role.ADJUDICATOR if seat == Seat.ADJUDICATOR else Role.READER
    members = trial.memberships.filter(role=role, user__is_active=True)
    return members.select_related("user").order_by("user__username")


def assign(
    actor: User, patients: Iterable[Patient], user: User, seat: str, *, reason: str = ""
) -> list[Assignment]:
    return share_out(actor, patients, [user], seat, reason=reason)


def share_out(
    actor: User, patients: Iterable[Patient], users: Sequence[User], seat: str, *, reason: str = ""
) -> list[Assignment]:
    """Give each patient's seat to whichever of `users` may take it and has had fewest of these patients.

    A seat that one of them holds stays theirs. Taking it from anyone else needs a reason.
    If one patient cannot be placed, none is.
    """
    chosen = sorted(set(patients), key=lambda patient: patient.code)
    if not chosen or not users:
        raise InputError("Choose at least one patient and one member.")
    with user_change(actor, Right.ASSIGN, chosen[0].trial, reason.strip()) as change:
        trial = Trial.objects.get(pk=change.trial_id)
        visible = set(Patient.objects.visible_to(actor).filter(trial=trial).values_list("pk", flat=True))
        if any(patient.pk not in visible for patient in chosen):
            raise Http404
        seating = _Seating(trial, seat, _members(trial, users, seat))
        return [seating.fill(replace(change, patient_id=each.pk), each) for each in seating.to_fill(chosen)]


def _members(trial: Trial, users: Sequence[User], seat: str) -> list[Membership]:
    if not trial.central_review:
        raise InputError("Readers are assigned only in a central review. Turn that on in the settings.")
    if seat not in seats_of(trial):
        raise InputError(f"This trial has no such seat. Choose from {', '.join(seats_of(trial))}.")
    members = list(fit_for(trial, seat).filter(user__in=users))
    for user in set(users) - {member.user for member in members}:
        role = "an adjudicator" if seat == Seat.ADJUDICATOR else "a reader"
        raise InputError(f"{user} is not {role} of this trial.")
    return members


class _Seating:
    def __init__(self, trial: Trial, seat: str, members: list[Membership]) -> None:
        self.seat, self.members = seat, members
        self.load: Counter[int] = Counter()
        self.held: dict[int, Assignment] = {}
        # By patient, those who hold another seat or have been on the other side of an adjudication.
        self.barred: defaultdict[int, set[int]] = defaultdict(set)
        adjudicating = seat == Seat.ADJUDICATOR
        for each in Assignment.objects.filter(patient__trial=trial):
            is_current = each.superseded_at is None
            if is_current and each.seat == seat:
                self.held[each.patient_id] = each
            elif is_current or (each.seat == Seat.ADJUDICATOR) != adjudicating:
                self.barred[each.patient_id].add(each.user_id)
        self.with_reads = set()
        # By patient, who left this seat with a read that still stands.
        self.left: dict[int, Assignment] = {}
        vacated = Assignment.last_held().filter(patient__trial=trial, patient__reads__reader=F("user"))
        for each in vacated.exclude(CURRENT):
            if each.seat == seat:
                self.left[each.patient_id] = each
            else:
                self.barred[each.patient_id].add(each.user_id)
        for patient, reader in Read.objects.filter(patient__trial=trial).values_list("patient", "reader"):
            self.with_reads.add(patient)
            if adjudicating and reader:
                self.barred[patient].add(reader)

    def to_fill(self, patients: list[Patient]) -> list[Patient]:
        """Those with least choice come first, which keeps the shares even."""
        users = {member.user_id for member in self.members}
        kept = {pk: each.user_id for pk, each in self.held.items() if each.user_id in users}
        self.load.update(kept[each.pk] for each in patients if each.pk in kept)
        return sorted(
            (each for each in patients if each.pk not in kept), key=lambda each: len(self._able(each))
        )

    def fill(self, change: Change, patient: Patient) -> Assignment:
        old, able = self.held.get(patient.pk), self._able(patient)
        if not able:
            raise InputError(
                f"Nobody was assigned, as none of those chosen can take {patient}. A patient's readers and "
                "adjudicator are different people, past ones included, and each must have access to the site."
            )
        if old and not change.reason:
            raise InputError(f"{old.user} is the {old}. Give a reason to replace them.")
        user = min(able, key=lambda member: self.load[member.user_id]).user
        last = old or self.left.get(patient.pk)
        if last and last.user_id != user.pk and not change.reason:
            raise InputError(
                f"{last.user} has left, but their read of {patient} stands. Give a reason to replace it."
            )
        self.load[user.pk] += 1
        new = Assignment(patient=patient, user=user, seat=self.seat)
        change.replace("member reassigned" if old else "member assigned", old, new)
        if self.seat != Seat.ADJUDICATOR and patient.pk in self.with_reads:
            for read in patient.reads.filter(reader__in=[user.pk, last.user_id] if last else [user.pk]):
                is_replaced = read.reader_id != user.pk
                change.edit("read replaced" if is_replaced else "read restored", read, replaced=is_replaced)
            reconcile(change, patient)
        return new

    def _able(self, patient: Patient) -> list[Membership]:
        barred = self.barred[patient.pk]
        return [m for m in self.members if m.user_id not in barred and m.site_id in (None, patient.site_id)]
