"""A study that takes another's place, and the reads that must then be looked at again."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import BinaryIO

from django.db.models import Min, Q, QuerySet
from django.db.models.functions import Coalesce

from analysis.errors import InputError
from trialweb.accounts.models import User
from trialweb.jobs.models import Job
from trialweb.reads.locks import flag_visit
from trialweb.reads.models import Measurement, Read
from trialweb.reads.sight import Sight
from trialweb.review import queries
from trialweb.review.drafts import follow_quality
from trialweb.review.models.queries import Query, Replacement, on_replaced_scans
from trialweb.scans.models import Study
from trialweb.scans.uploads import upload_study
from trialweb.trials.changes import Change, user_change
from trialweb.trials.models import CURRENT, Membership, Timepoint
from trialweb.trials.roles import Right

# Blinded members are told this, and never the uploader's own reason.
REPLACED = "The scan was replaced."


@dataclass(frozen=True)
class FlaggedRead:
    read: Read
    timepoint: Timepoint
    lesions: list[str]
    since: datetime


def upload_replacement(actor: User, old: Study, file: BinaryIO, *, reason: str) -> Job:
    """Nothing changes until a worker has taken the whole of it in."""
    with user_change(actor, Right.ENTER, old.timepoint.patient):
        check_replaceable(old, reason)
    return upload_study(actor, old.timepoint, file, reason=reason, replaces=old.pk)


def replace_with_stored(actor: User, old: Study, new: Study, *, reason: str) -> Replacement:
    """For a replacement that has already come, by the inbox or as a plain upload."""
    with user_change(actor, Right.ENTER, old.timepoint.patient, reason) as change:
        check_replaceable(old, reason)
        if not candidates_for(old).filter(pk=new.pk).exists():
            raise InputError(f"Choose another of the studies at {old.timepoint}.")
        check_whole(new.report.get("problems", []))
        set_aside(change, old)
        return record_replacement(change, old, new)


def candidates_for(old: Study) -> QuerySet[Study]:
    return Study.objects.filter(CURRENT, timepoint=old.timepoint_id).exclude(pk=old.pk).order_by("pk")


def check_replaceable(old: Study, reason: str) -> None:
    if not reason.strip():
        raise InputError("Give the reason why this study is replaced.")
    if not Study.objects.filter(CURRENT, pk=old.pk).exists():
        raise InputError("This study has already been replaced or withdrawn.")


def check_whole(problems: list[str]) -> None:
    if problems:
        raise InputError(f"The replacement is not whole, so the earlier study stays. {' '.join(problems)}")


def set_aside(change: Change, old: Study) -> None:
    change.withdraw("study superseded", old)


def record_replacement(change: Change, old: Study, new: Study) -> Replacement:
    """In the transaction that set `old` aside."""
    assert change.actor
    replacement = Replacement(old=old, new=new, reason=change.reason, created_by=change.actor)
    change.add("study replaced", replacement)
    findings = _resting_on(old)
    replacement.findings.set(findings)
    unworded = Change(change.actor, change.trial_id, change.patient_id, REPLACED)
    for read in Read.objects.filter(pk__in=findings.values("lesion__read")) | _signed_on(old):
        flag_visit(unworded, read, old.timepoint, REPLACED)
    for query in Query.objects.filter(scan__study=old, state=Query.State.OPEN):
        queries.write(unworded, query, "answered", REPLACED, for_asker=True, for_respondent=query.is_sent)
        queries.mark_answered(unworded, query)
    follow_quality(old.timepoint.patient)
    return replacement


def flagged_findings(member: Membership) -> QuerySet[Measurement]:
    """Those that rest on a replaced scan, and have been neither recorded again nor cleared."""
    return Sight(member).rows(Measurement).filter(on_replaced_scans())


def flagged_reads(member: Membership, patient_id: int | None = None) -> list[FlaggedRead]:
    """One for each read and visit, the oldest first, in one query."""
    findings = flagged_findings(member).annotate(
        since=Coalesce(Min("replacements__created_at"), "created_at")
    )
    if patient_id:
        findings = findings.filter(timepoint__patient=patient_id)
    related = ("lesion__read__reader", "lesion__read__patient", "timepoint__patient")
    groups = defaultdict(list)
    for each in findings.select_related(*related).order_by("since", "lesion"):
        groups[each.lesion.read, each.timepoint].append(each)
    return [
        FlaggedRead(read, timepoint, [each.lesion.name for each in own], own[0].since)
        for (read, timepoint), own in groups.items()
    ]


def _resting_on(study: Study) -> QuerySet[Measurement]:
    """A typed size or an "absent" names no scan, but its reader had this study in front of them."""
    drawn = Q(scan__study=study) | Q(viable_scan__study=study)
    judged = Q(scan=None, created_at__gte=study.created_at, lesion__read__reader__isnull=False)
    return Measurement.objects.filter(CURRENT, drawn | judged, timepoint=study.timepoint_id)


def _signed_on(study: Study) -> QuerySet[Read]:
    """Signing a visit also says that its scans show no new lesion."""
    signatures = study.timepoint.signatures.filter(CURRENT, created_at__gte=study.created_at)
    return Read.objects.filter(pk__in=signatures.values("read"))
