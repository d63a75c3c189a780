"""Whether each signature is still the one that was made."""

from collections.abc import Iterator

from trialweb.audit.models import AuditEntry
from trialweb.provenance import fingerprint
from trialweb.reads.models import Signature

# What the audit entry of a signing holds of it. The trail's chain vouches for these in turn.
BOUND = ("read_id", "timepoint_id", "version", "signer_name", "meaning", "content_hash", "reason")
# The row and its entry are stamped one after the other, in one transaction.
SECONDS_APART = 60


def signature_faults() -> Iterator[str]:
    signings = AuditEntry.objects.filter(subject_type=Signature._meta.label_lower, action="visit signed")
    entries = {
        pk: (actor, at, [after.get(name) for name in BOUND])
        for pk, actor, at, after in signings.values_list("subject_id", "actor", "at", "after").iterator()
    }
    for signature in Signature.objects.iterator(200):
        name = f"Signature {signature.pk} (read {signature.read_id}, timepoint {signature.timepoint_id})"
        if fingerprint(signature.content) != signature.content_hash:
            yield f"{name}: its content does not match its hash."
        if signature.pk not in entries:
            yield f"{name}: the audit trail has no record of its signing."
            continue
        actor, at, values = entries.pop(signature.pk)
        same_time = abs((at - signature.created_at).total_seconds()) < SECONDS_APART
        if not same_time or [actor, *values] != [
            getattr(signature, each) for each in ("created_by_id", *BOUND)
        ]:
            yield f"{name}: it differs from the audit trail's record of its signing."
    for pk in sorted(entries):
        yield f"Signature {pk} is in the audit trail, but was removed."
