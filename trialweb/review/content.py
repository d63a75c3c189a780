"""What a signature is bound to: one visit of one read, in plain values that are stored with it."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from django.db.models import Q

from analysis.errors import InputError
from analysis.response import VisitCall, criteria_label, find_criteria
from trialweb.provenance import fingerprint
from trialweb.reads.cases import Case
from trialweb.reads.models import Lesion, Measurement, OrganRegion
from trialweb.scans.models import Scan
from trialweb.scans.services import scans_at
from trialweb.storage import hash_of
from trialweb.trials.models import CURRENT, Timepoint
from trialweb.ultrasound.stored import standing_outlines

# By criteria: the reader's call, and their reason.
Overrides = Mapping[str, tuple[str, str]]
Content = dict[str, Any]


def content_of(case: Case, timepoint: Timepoint) -> Content:
    """It leaves out what workers derive, which may arrive while the reader looks at the page."""
    found = ((lesion, case.finding(lesion, timepoint)) for lesion in case.lesions)
    by_reader = Q(created_by__isnull=False, read=case.read)
    regions = OrganRegion.objects.filter(CURRENT, by_reader, scan__study__timepoint=timepoint)
    outlines = standing_outlines().filter(read=case.read, recording__timepoint=timepoint)
    content: Content = {
        "trial": case.trial.name,
        "patient": case.patient.code,
        "visit": {"name": timepoint.name, "kind": timepoint.kind, "when": _text(timepoint.when)},
        "scans": sorted(hash_of(scan.volume_file) for scan in scans_at(timepoint)),
        "findings": [_finding(case, lesion, row) for lesion, row in found if row],
        "regions": [
            {"organ": each.organ, "scan": _scan(each.scan), "mask": hash_of(each.file)}
            for each in regions.order_by("scan", "organ")
        ],
        "outlines": [
            {
                "scanner": each.recording.scanner,
                "recording": hash_of(each.recording.file),
                "polygons": fingerprint(each.polygons),
            }
            for each in outlines.order_by("recording")
        ],
        "own_calls": {
            criteria: {"response": call.response, "reason": call.reason}
            for (visit, criteria), call in case.recorded_calls.items()
            if visit == timepoint.pk
        },
        "calls": {
            name: {"computed": call.response, "why": call.why, "sum_mm": _text(call.sum_mm)}
            | {"signed": call.response, "reason": ""}
            for name, call in computed_calls(case, timepoint).items()
        },
    }
    is_clear = timepoint.is_baseline and not (content["findings"] or content["outlines"])
    return content | {"no_disease": True} if is_clear else content


def computed_calls(case: Case, timepoint: Timepoint) -> dict[str, VisitCall]:
    """As known at that visit: nothing later is part of what is signed."""
    names = (name for name in case.trial.criteria if case.call(timepoint, name))
    calls = {name: case.review.call_as_of(timepoint.name, name) for name in names}
    return {name: call.computed or call for name, call in calls.items()}


def with_overrides(content: Content, overrides: Overrides) -> Content:
    calls = dict(content["calls"])
    for criteria, (response, reason) in overrides.items():
        if criteria not in calls:
            raise InputError(f"This visit has no {criteria} call to override.")
        label, computed = criteria_label(criteria), calls[criteria]["computed"]
        if response not in find_criteria(criteria).responses:
            raise InputError(f"{response} is not a call of {label}.")
        if response == computed:
            continue
        if not reason.strip():
            raise InputError(f"Give a reason for signing {response} where {label} gives {computed}.")
        calls[criteria] = calls[criteria] | {"signed": response, "reason": reason.strip()}
    return content | {"calls": calls}


def _finding(case: Case, lesion: Lesion, row: Measurement) -> Content:
    mask = case.mask(row)
    return Lesion.values_of(lesion.record) | {
        "status": row.status,
        **{name: _text(getattr(row, name)) for name in ("size_mm", "viable_mm", "mean_hu")},
        "lines": {
            kind: {"scan": _scan(scan), "points": [[f"{value:.4f}" for value in end] for end in line]}
            for kind, (scan, line) in row.drawn.items()
        },
        "mask": hash_of(mask.file) if mask and mask.is_readers else None,
    }


def _scan(scan: Scan) -> str:
    return hash_of(scan.volume_file)


def _text(value: object) -> str | None:
    """Numbers are text, since a database may write a JSON number back in another form."""
    if isinstance(value, Decimal):
        return f"{value.normalize():f}"
    return None if value is None else str(value)
