"""A signed visit is locked until its reader amends it, and counts as signed until they sign it again."""

from datetime import datetime

from django.db.models import Exists, OuterRef, Q, Subquery, Value
from django.db.models.functions import Coalesce

from analysis.errors import InputError
from trialweb.reads.models import Read, Reopening, Signature
from trialweb.trials.changes import Change
from trialweb.trials.models import CURRENT, Timepoint

AMENDMENTS = CURRENT & Q(is_amendment=True)


def current_signature(read_id: int, timepoint: Timepoint) -> Signature | None:
    signatures = Signature.objects.filter(CURRENT, read__patient__trial__central_review=True)
    return signatures.filter(read=read_id, timepoint=timepoint).first()


def is_locked(read_id: int, timepoint: Timepoint) -> bool:
    signature = current_signature(read_id, timepoint)
    return signature is not None and not signature.reopenings.filter(AMENDMENTS).exists()


def check_unlocked(read_id: int, timepoint: Timepoint) -> None:
    if is_locked(read_id, timepoint):
        raise InputError(f"{timepoint} is signed, and so locked. Open an amendment to change it.")


def flag_visit(change: Change, read: Read, timepoint: Timepoint, why: str) -> None:
    """Ask for it to be signed again. A visit that is not signed needs no flag."""
    if signature := current_signature(read.pk, timepoint):
        change.replace("visit flagged", None, Reopening(signature=signature, reason=why))


def counting(read: str, timepoint: str) -> Q:
    """The rows of a versioned table that count in a central review, given the paths to their read and visit.

    Those of a signed visit are its current ones, or those that were current when its amendment was opened.
    """
    signatures = Signature.objects.filter(CURRENT, read=OuterRef(read), timepoint=OuterRef(timepoint))
    amendments = Reopening.objects.filter(
        AMENDMENTS, signature__read=OuterRef(read), signature__timepoint=OuterRef(timepoint)
    )
    is_draft = Exists(amendments.filter(created_at__lt=OuterRef("created_at")))
    was_current = Exists(amendments.filter(created_at__lte=OuterRef("superseded_at")))
    imported = CURRENT & Q(**{f"{read}__reader": None})
    return imported | (Q(Exists(signatures)) & ~is_draft & (CURRENT | was_current))


def standing_at(moment: datetime) -> Q:
    """The findings that were on record then. Under an open amendment, they are those from before it."""
    amendments = Reopening.objects.filter(
        Q(superseded_at=None) | Q(superseded_at__gt=moment),
        is_amendment=True,
        created_at__lte=moment,
        signature__read=OuterRef("lesion__read"),
        signature__timepoint=OuterRef("timepoint"),
    )
    then = Coalesce(Subquery(amendments.values("created_at")[:1]), Value(moment))
    return Q(created_at__lte=then) & (CURRENT | Q(superseded_at__gt=then))


def kept_rows(read: str, timepoint: str, *, as_signed: bool) -> Q:
    return counting(read, timepoint) if as_signed else CURRENT
