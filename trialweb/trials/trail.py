"""The part of the audit trail that a member may see."""

from datetime import UTC, date, datetime, time
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet

from trialweb.audit.models import INSTALLATION, AuditEntry
from trialweb.audit.routes import Route
from trialweb.trials.changes import refuse_limited
from trialweb.trials.models import Membership, Patient
from trialweb.trials.roles import Right, Role

HIDDEN = "hidden"


def visible_entries(membership: Membership) -> QuerySet[AuditEntry]:
    """Each must pass through `redact` before it is shown."""
    refuse_limited(membership)
    entries = AuditEntry.objects.filter(trial_id=membership.trial_id)
    if not membership.site_id:
        return entries
    patients = Patient.objects.visible_to(membership.user).filter(trial=membership.trial_id)
    return entries.filter(Q(patient_id=None) | Q(patient_id__in=patients.values("pk")))


def sees_sign_ins(membership: Membership) -> bool:
    return membership.role in (Role.MANAGER, Role.MONITOR)


def may_export_trail(membership: Membership) -> bool:
    """A monitor exports nothing else, but inspecting the trail is their job."""
    return membership.has(Right.EXPORT) or membership.role == Role.MONITOR


def visible_sign_ins(membership: Membership) -> QuerySet[AuditEntry]:
    """What happened to the accounts of the trial's present members."""
    if not sees_sign_ins(membership):
        raise PermissionDenied("Only the trial's managers and monitors see its members' sign-ins.")
    members = Membership.objects.filter(trial=membership.trial_id)
    if membership.site_id:
        members = members.filter(Q(site=None) | Q(site=membership.site_id))
    accounts = AuditEntry.objects.filter(chain=INSTALLATION, subject_type="accounts.user")
    return accounts.filter(subject_id__in=members.values("user"))


def matching(
    entries: QuerySet[AuditEntry],
    *,
    actor: str | None = None,
    action: str | None = None,
    route: Route | None = None,
    since: date | None = None,
    until: date | None = None,
    people_only: bool = False,
) -> QuerySet[AuditEntry]:
    """Both days are included, in UTC."""
    if actor:
        # Nobody is known to have made a failed sign-in, so it is found by its account.
        entries = entries.filter(Q(actor_name=actor) | Q(subject_type="accounts.user", subject=actor))
    lookups = {
        "action": action,
        "route": route,
        "at__gte": since and datetime.combine(since, time.min, UTC),
        "at__lte": until and datetime.combine(until, time.max, UTC),
    }
    entries = entries.filter(**{lookup: value for lookup, value in lookups.items() if value})
    return entries.exclude(actor=None) if people_only else entries


def redact(membership: Membership, entry: AuditEntry) -> bool:
    """Hide arms in this copy of the entry, and say whether there were any to hide."""
    if membership.sees_arm:
        return False
    whole = entry.before, entry.after
    entry.before, entry.after = map(_without_arms, whole)
    return (entry.before, entry.after) != whole


def _without_arms(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_arms(each) for each in value]
    if not isinstance(value, dict):
        return value
    # A model's subgroup.
    if value.get("field") == "arm":
        return {"arm": HIDDEN}
    return {
        key: HIDDEN if key.casefold() == "arm" and each else _without_arms(each)
        for key, each in value.items()
    }
