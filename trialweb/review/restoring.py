"""Putting a visit back as it was signed. History stays: what comes back is a new copy of the signed row."""

from collections.abc import Iterator
from typing import Any, TypeVar

from django.db.models import QuerySet

from analysis.errors import InputError
from analysis.response import Role
from trialweb.reads.cases import Case, signed_case
from trialweb.reads.extraction import follow_region, request_background
from trialweb.reads.locks import counting
from trialweb.reads.masks import carry_mask, request_mask
from trialweb.reads.models import Lesion, Mask, Measurement, Read
from trialweb.reads.services import withdraw_with_findings
from trialweb.trials.changes import Change
from trialweb.trials.models import CURRENT, Timepoint, Versioned
from trialweb.ultrasound.services import restore_outline

Version = TypeVar("Version", bound=Versioned)


def restore_visit(change: Change, read: Read, timepoint: Timepoint) -> None:
    """While its amendment is still open."""
    _restore_findings(change, read, signed_case(read), timepoint)
    for call in _set_back(change, read.recorded_calls.all(), "timepoint", timepoint):
        change.replace("own call restored", None, _copy(call))
    for region in _set_back(change, read.regions.all(), "scan__study__timepoint", timepoint):
        follow_region(change.replace("region restored", None, _copy(region)))
    for outline in _set_back(change, read.outlines.all(), "recording__timepoint", timepoint):
        restore_outline(change, _copy(outline))


def _set_back(change: Change, rows: QuerySet[Version], path: str, timepoint: Timepoint) -> Iterator[Version]:
    """Withdraws the amendment's rows, and gives the signed ones that it had replaced."""
    rows = rows.filter(**{path: timepoint})
    signed = list(rows.filter(counting("read", path)))
    for row in rows.filter(CURRENT).exclude(pk__in=[each.pk for each in signed]):
        change.withdraw("draft discarded", row)
    return (row for row in signed if row.superseded_at)


def _restore_findings(change: Change, read: Read, signed: Case, timepoint: Timepoint) -> None:
    findings = {each: row for each in signed.lesions if (row := signed.finding(each, timepoint))}
    drafts = timepoint.measurements.filter(CURRENT, lesion__read=read)
    for draft in drafts.exclude(pk__in=[row.pk for row in findings.values()]):
        change.withdraw("draft discarded", draft)
        request_background(draft)
    names = [each.name for each in signed.lesions]
    for added in read.lesions.filter(CURRENT).exclude(name__in=names):
        if not added.measurements.filter(CURRENT) or (timepoint.is_baseline and added.role != Role.NEW):
            withdraw_with_findings(change, added)
    for lesion, row in findings.items():
        finding = row
        if row.superseded_at:
            _check_scans(row, timepoint)
            owner = _current_lesion(change, read, lesion, timepoint)
            finding = change.replace("finding restored", None, _copy(row, lesion_id=owner.pk))
        _restore_mask(change, finding, signed.mask(row))


def _check_scans(finding: Measurement, timepoint: Timepoint) -> None:
    if any(scan.study.superseded_at for scan, _ in finding.drawn.values()):
        raise InputError(
            f"{timepoint} was signed on a study that has been withdrawn, so finish the amendment instead."
        )


def _current_lesion(change: Change, read: Read, lesion: Lesion, timepoint: Timepoint) -> Lesion:
    if current := read.lesions.filter(CURRENT, name=lesion.name).first():
        return current
    if lesion.role != Role.NEW and not timepoint.is_baseline:
        raise InputError(f"{lesion} has been withdrawn. Sign or abandon the baseline's amendment first.")
    return change.replace("lesion restored", None, _copy(lesion))


def _restore_mask(change: Change, finding: Measurement, signed: Mask | None) -> None:
    now = finding.masks.filter(CURRENT).first()
    if signed:
        if now != signed:
            carry_mask(change, signed, finding)
    elif finding.scan_id and (now is None or now.is_readers):
        if now:
            change.withdraw("draft discarded", now)
        request_mask(finding)


def _copy(row: Version, **changes: Any) -> Version:
    history = ("id", "created_at", "created_by_id", "superseded_at")
    names = (each.attname for each in row._meta.concrete_fields if each.attname not in history)
    return type(row)(**{name: getattr(row, name) for name in names} | changes)
