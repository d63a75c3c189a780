from typing import Any

from django.db import models, transaction
from django.utils import timezone

from trialweb.audit.hashing import link
from trialweb.audit.models import INSTALLATION, TRAIL_OPENED, AuditEntry, Chain
from trialweb.audit.routes import current_arrival


def snapshot(row: models.Model | None) -> dict[str, Any]:
    """A row's values for the audit trail. Secrets and bulky results are left out by `editable=False`."""
    if row is None:
        return {}
    fields = (field for field in row._meta.concrete_fields if field.editable and not field.primary_key)
    return {field.attname: field.value_from_object(row) for field in fields}


def record(actor: models.Model | None, action: str, subject: models.Model, **details: Any) -> None:
    append([draft(actor, action, subject, **details)])


@transaction.atomic
def record_on_installation(action: str, what: str) -> None:
    """Something that no account is known to have done, and that has no row."""
    entry = draft(None, action, Chain(pk=INSTALLATION))
    entry.subject = what
    append([entry])


def draft(actor: models.Model | None, action: str, subject: models.Model, **details: Any) -> AuditEntry:
    arrival = current_arrival()
    return AuditEntry(
        actor_id=actor.pk if actor else None,
        actor_name=str(actor or ""),
        route=arrival.route,
        route_detail=arrival.detail,
        action=action,
        subject_type=subject._meta.label_lower,
        subject_id=subject.pk,
        subject=str(subject),
        **details,
    )


def append(entries: list[AuditEntry]) -> None:
    """Add drafts, all of one trial or of none, to the end of their chain."""
    if not transaction.get_connection().in_atomic_block:
        raise RuntimeError("An audit entry belongs in the transaction that makes its change.")
    chain, opened = Chain.objects.select_for_update().get_or_create(pk=entries[0].trial_id or INSTALLATION)
    now = timezone.now()
    for entry in entries:
        chain.length += 1
        entry.chain, entry.number, entry.at, entry.previous = chain, chain.length, now, chain.head
        chain.head = entry.hash = link(entry.previous, entry.content)
    if len(entries) == 1:
        entries[0].save(force_insert=True)
    else:
        AuditEntry.objects.bulk_create(entries)
    chain.save(force_update=True)
    if opened and chain.pk != INSTALLATION:
        # So that a trial cannot vanish together with its whole chain.
        record(entries[0].actor, TRAIL_OPENED, chain, after={"first_hash": entries[0].hash})
