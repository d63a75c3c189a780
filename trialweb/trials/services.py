"""Changes to a trial and to who belongs to it."""

from datetime import timedelta
from types import EllipsisType
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from analysis.errors import InputError
from analysis.response import CENSORING_RULES, CRITERIA, PROTOCOL_SETTINGS, Protocol, find_criteria
from trialweb.accounts.models import User
from trialweb.audit.services import snapshot
from trialweb.trials import blinding
from trialweb.trials.changes import Change, check_fields, user_change, worker_change
from trialweb.trials.models import Assignment, Invitation, Membership, Site, Trial
from trialweb.trials.patients import recount_endpoints
from trialweb.trials.roles import Right, Role

INVITATION_LIFETIME = timedelta(days=7)
CHANGEABLE_SETTINGS = {
    "name",
    "scan_interval_days",
    "scan_interval_changes",
    "scan_window_days",
    "schedule_criteria",
    "confirms_response",
    "early_visit_days",
    "criteria",
    "pfs_criteria",
    "censoring_rules",
    "protocol_choices",
    *blinding.REVIEW_SETTINGS,
}
# The rule set and schedule give the first two, pages speak of six months, and the compare page asks the last.
NOT_CHOSEN = {"censor_new_therapy", "max_gap_days", "landmark_days", "recist_predicts_yes"}
PROTOCOL_CHOICES = {name: each for name, each in PROTOCOL_SETTINGS.items() if name not in NOT_CHOSEN}


@transaction.atomic
def create_trial(actor: User, **settings: Any) -> Trial:
    trial = Trial.objects.create(**_checked(Trial(), settings))
    change = Change(actor, trial.pk)
    change.log("trial created", trial, after=snapshot(trial))
    change.add("member added", Membership(trial=trial, user=actor, role=Role.MANAGER))
    return trial


def change_settings(actor: User, trial: Trial, *, reason: str, **settings: Any) -> None:
    with user_change(actor, Right.MANAGE, trial, reason) as change:
        if fixed := sorted(settings.keys() - CHANGEABLE_SETTINGS):
            raise InputError(f"The setting {fixed[0]} is fixed when a trial is created.")
        old, new = Trial.objects.get(pk=trial.pk), Trial.objects.get(pk=trial.pk)
        values = _checked(new, settings)
        blinding.prepare_review_change(change, old, new)
        change.edit("settings changed", trial, **values)
        if new.protocol.origin != old.protocol.origin:
            recount_endpoints(change, new)
        change.outdate_results()


def add_member(
    actor: User,
    trial: Trial,
    user: User,
    *,
    role: str,
    site: Site | None = None,
    arm_access: bool | None = None,
) -> Membership:
    with user_change(actor, Right.MANAGE, trial) as change:
        return _join(change, user, _place(trial.pk, role, site, arm_access))


def change_member(
    actor: User,
    membership: Membership,
    *,
    role: str,
    site: Site | None,
    arm_access: bool | EllipsisType | None = ...,
) -> None:
    """A new role ends the member's assignments, and a new site those of patients elsewhere."""
    with user_change(actor, Right.MANAGE, membership.trial) as change:
        old = Membership.objects.get(pk=membership.pk)
        access = old.arm_access if isinstance(arm_access, EllipsisType) else arm_access
        new = _place(old.trial_id, role, site, access)
        new.user = old.user
        blinding.remember_unblinded(old)
        blinding.check_never_unblinded(new)
        if role != old.role:
            blinding.end_assignments(change, _assignments(old), f"The role of {old} changed.")
        elif site:
            elsewhere = _assignments(old).exclude(patient__site=site)
            blinding.end_assignments(change, elsewhere, f"{old} was limited to {site}.")
        change.edit("member changed", membership, role=role, site=site, arm_access=access)
        _check_managed(membership.trial)


def remove_member(actor: User, membership: Membership) -> None:
    with user_change(actor, Right.MANAGE, membership.trial) as change:
        blinding.remember_unblinded(Membership.objects.get(pk=membership.pk))
        blinding.end_assignments(change, _assignments(membership), f"{membership} left the trial.")
        change.remove("member removed", membership)
        _check_managed(membership.trial)


def invite(
    actor: User, trial: Trial, *, role: str, site: Site | None = None, arm_access: bool | None = None
) -> str:
    """The secret of a one-time link that makes whoever follows it a member."""
    with user_change(actor, Right.MANAGE, trial) as change:
        _place(trial.pk, role, site, arm_access)
        invitation, secret = Invitation.issue(
            INVITATION_LIFETIME, trial=trial, role=role, site=site, arm_access=arm_access
        )
        change.log("invitation made", invitation, after=snapshot(invitation))
        return secret


def open_invitations(trial: Trial) -> QuerySet[Invitation]:
    return trial.invitations.filter(expires_at__gt=timezone.now()).select_related("site").order_by("pk")


def cancel_invitation(actor: User, invitation: Invitation) -> None:
    with user_change(actor, Right.MANAGE, invitation.trial) as change:
        change.expire("invitation cancelled", invitation)


def accept_invitation(user: User, trial: Trial, secret: str) -> None:
    with worker_change(trial) as change:
        invitation = Invitation.find(secret)
        if invitation is None or invitation.trial != trial:
            raise InputError("This invitation has been used or has expired.")
        change.actor, change.reason = user, f"accepted invitation {invitation.pk}"
        change.expire("invitation used", invitation)
        _join(change, user, _place(trial.pk, invitation.role, invitation.site, invitation.arm_access))


def _assignments(membership: Membership) -> QuerySet[Assignment]:
    return Assignment.objects.filter(user=membership.user_id, patient__trial=membership.trial_id)


def _join(change: Change, user: User, membership: Membership) -> Membership:
    membership.user = user
    if membership.trial.memberships.filter(user=membership.user).exists():
        raise InputError(f"{membership.user} is already a member of this trial.")
    blinding.check_never_unblinded(membership)
    return change.add("member added", membership)


def _checked(draft: Trial, settings: dict[str, Any]) -> dict[str, Any]:
    """The settings to store. The criteria that define progression are always among the trial's."""
    for name, value in settings.items():
        setattr(draft, name, value)
    used = {find_criteria(name).name for name in (*draft.criteria, draft.pfs_criteria)}
    draft.criteria = [name for name in CRITERIA if name in used]
    draft.pfs_criteria = find_criteria(draft.pfs_criteria).name
    if not draft.adjudicated:
        raise InputError("Choose at least one thing that two readers must agree on.")
    check_fields(draft)
    if draft.censoring_rules not in CENSORING_RULES:
        raise InputError(f"Choose the censoring rules from {', '.join(CENSORING_RULES)}.")
    if unknown := sorted(draft.protocol_choices.keys() - PROTOCOL_CHOICES.keys()):
        raise InputError(f"A trial cannot set {unknown[0]}.")
    Protocol(**draft.protocol_choices)
    if draft.timetable is None and draft.scan_interval_changes:
        raise InputError("Give the days between the first scans, or remove the later intervals too.")
    if draft.schedule_criteria not in ("", *CRITERIA):
        raise InputError(f"Choose the criteria that end scanning from {', '.join(CRITERIA)}.")
    return settings | {"criteria": draft.criteria, "pfs_criteria": draft.pfs_criteria}


def _place(trial_id: int, role: str, site: Site | None, arm_access: bool | None) -> Membership:
    """A membership that lacks only its user, judged by the trial's settings as they are now."""
    if role not in Role.values:
        raise InputError(f"Choose a role from {', '.join(Role.values)}.")
    if site and site.trial_id != trial_id:
        raise InputError("That site belongs to another trial.")
    if role == Role.MANAGER and site:
        raise InputError("A manager looks after the whole trial, and cannot be limited to one site.")
    if role == Role.SITE and not site:
        raise InputError("A site user needs a site. A site is added with its first patient.")
    place = Membership(trial=Trial.objects.get(pk=trial_id), role=role, site=site, arm_access=arm_access)
    if place.is_blinded and arm_access:
        raise InputError(f"A blinded {role} cannot be shown the arms.")
    return place


def _check_managed(trial: Trial) -> None:
    if not trial.memberships.filter(role=Role.MANAGER, user__is_active=True).exists():
        raise InputError("A trial needs at least one manager.")
