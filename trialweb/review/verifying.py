"""Whether each reader's and adjudicator's signature is still the one that was made."""

from collections.abc import Iterator

from trialweb.audit.models import AuditEntry
from trialweb.provenance import fingerprint
from trialweb.reads.models import Signature
from trialweb.review.models import Decision

# What the audit entry of any signing holds of it. The trail's chain vouches for these in turn.
BOUND = ("read_id", "signer_name", "meaning", "content_hash", "reason")
# The row and its entry are stamped one after the other, in one transaction.
SECONDS_APART = 60


def signature_faults() -> Iterator[str]:
    yield from _faults(Signature, "visit signed", (*BOUND, "timepoint_id", "version"))
    yield from _faults(Decision, "adjudication decided", (*BOUND, "adjudication_id"))


def _faults(model: type[Signature | Decision], action: str, bound: tuple[str, ...]) -> Iterator[str]:
    signings = AuditEntry.objects.filter(subject_type=model._meta.label_lower, action=action)
    entries = {
        pk: (at, [actor, *(after.get(name) for name in bound)])
        for pk, actor, at, after in signings.values_list("subject_id", "actor", "at", "after").iterator()
    }
    for row in model.objects.iterator(200):
        name = f"{model.__name__} {row.pk} (of read {row.read_id})"
        if fingerprint(row.content) != row.content_hash:
            yield f"{name}: its content does not match its hash."
        if row.pk not in entries:
            yield f"{name}: the audit trail has no record of its signing."
            continue
        at, values = entries.pop(row.pk)
        same_time = abs((at - row.created_at).total_seconds()) < SECONDS_APART
        if not same_time or values != [getattr(row, each) for each in ("created_by_id", *bound)]:
            yield f"{name}: it differs from the audit trail's record of its signing."
    for pk in sorted(entries):
        yield f"{model.__name__} {pk} is in the audit trail, but was removed."
