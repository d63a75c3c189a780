"""What the reading room's scripts are told about the scans and what is drawn on them."""

from typing import Any

from analysis.response import ALLOWED_STATUSES, Status
from trialweb.dashboard.page import TrialPage
from trialweb.dashboard.templatetags.display import status_label
from trialweb.dashboard.views.images import default_window
from trialweb.dashboard.views.proposals import Offers
from trialweb.reads.cases import Case
from trialweb.reads.lines import Line
from trialweb.reads.models import Lesion, Measurement, OrganRegion, Proposal
from trialweb.reads.organs import LYMPH_NODES
from trialweb.reads.services import BASELINE_STATUSES
from trialweb.reads.tracking import ways_back
from trialweb.scans.models import Phase, Scan
from trialweb.scans.services import scans_at
from trialweb.trials.models import Timepoint


def room_state(
    page: TrialPage, case: Case, timepoint: Timepoint, regions: list[OrganRegion], offers: Offers
) -> dict[str, Any]:
    return {
        "now": _visit(page, case, timepoint),
        "earlier": [
            _visit(page, case, each) | {"roles": roles} for each, roles in _earlier(case, timepoint).items()
        ],
        "proposals": [_proposal(page, each, name) for name, each in offers.named()],
        # By this visit's scan and then an earlier one's, the matrix that takes a place to it.
        "waysBack": {
            scan.pk: {earlier: matrix[:3].round(5).tolist() for earlier, matrix in ways_back(scan).items()}
            for scan in scans_at(timepoint)
        },
        "regions": [
            {
                "id": each.pk,
                "scan": each.scan_id,
                "organ": each.organ,
                "runs": page.url("region-runs", each.pk),
            }
            for each in regions
        ],
        "statuses": BASELINE_STATUSES if timepoint.is_baseline else ALLOWED_STATUSES,
        "statusLabels": {status: status_label(status) for status in Status},
        "lymphNodes": LYMPH_NODES,
        # The scripts put an id in place of the 0.
        "addresses": {name: page.url(name, 0) for name in ("amend-finding", "correct-mask", "paint-organ")},
    }


def _earlier(case: Case, timepoint: Timepoint) -> dict[Timepoint, list[str]]:
    """The baseline, nadir and prior timepoints that have scans, each with which of these it is."""
    before = [
        each for each in case.timepoints if case.day(each) < case.day(timepoint) and scans_at(each).exists()
    ]
    if not (before and timepoint.is_follow_up):
        return {}
    assessment = case.assessments[case.trial.pfs_criteria]
    sums = {
        call.visit: call.sum_mm for call in assessment.visits if call.complete and call.sum_mm is not None
    }
    if case.baseline and assessment.baseline_sum_mm is not None:
        sums[case.baseline.name] = assessment.baseline_sum_mm
    roles = {
        "baseline": next((each for each in before if each.is_baseline), None),
        "nadir": min(
            (each for each in before if each.name in sums), key=lambda each: sums[each.name], default=None
        ),
        "prior": before[-1],
    }
    return {
        each: [role for role, its in roles.items() if its == each]
        for each in before
        if each in roles.values()
    }


def _visit(page: TrialPage, case: Case, timepoint: Timepoint) -> dict[str, Any]:
    findings = ((lesion, case.finding(lesion, timepoint)) for lesion in case.lesions)
    scans = list(scans_at(timepoint))
    return {
        "id": timepoint.pk,
        "name": timepoint.name,
        "scans": [_scan(page, scan) for scan in scans],
        "drawings": [
            _drawing(page, case, lesion, found) for lesion, found in findings if found and found.scan in scans
        ],
    }


def _scan(page: TrialPage, scan: Scan) -> dict[str, Any]:
    return scan.grid | {
        "id": scan.pk,
        "dtype": scan.dtype,
        "slices": page.url("scan-slice", scan.pk, 0, 0).removesuffix("0/0"),
        "unit": "HU" if scan.is_ct else "",
        "window": default_window(scan),
        "needsPhase": scan.needs_phase,
        "phase": scan.phase or scan.proposed_phase,
        "label": scan.get_phase_display() or scan.label,
        "isPreferred": (scan.phase or scan.proposed_phase) == Phase.PORTAL_VENOUS,
    }


def _proposal(page: TrialPage, proposal: Proposal, name: str) -> dict[str, Any]:
    lesion = proposal.source.lesion if proposal.source else None
    kinds = ["short_axis", "long_axis"] if lesion and lesion.nodal and proposal.short_axis else ["long_axis"]
    size_mm = proposal.short_mm if kinds[0] == "short_axis" else proposal.long_mm
    labels = {kinds[0]: f"{name} proposed · {size_mm} mm"}
    return {
        "id": proposal.pk,
        "lesion": lesion.pk if lesion else None,
        "name": name,
        "scan": proposal.scan_id,
        "place": proposal.place,
        "lines": [
            _line(kind, proposal.scan, getattr(proposal, kind), labels) for kind in kinds if proposal.file
        ],
        "runs": page.url("proposal-runs", proposal.pk) if proposal.file else None,
    }


def _line(kind: str, scan: Scan, line: Line, labels: dict[str, str]) -> dict[str, Any]:
    points = scan.geometry.to_index(line).round(5).tolist()
    return {"kind": kind, "scan": scan.pk, "points": points, "label": labels.get(kind, "")}


def _drawing(page: TrialPage, case: Case, lesion: Lesion, measurement: Measurement) -> dict[str, Any]:
    sized = "short_axis" if lesion.nodal else "long_axis"
    labels = {
        sized: f"{lesion} · {measurement.size_mm} mm",
        "viable_axis": f"{lesion} viable · {measurement.viable_mm} mm",
    }
    mask = case.mask(measurement)
    return {
        "lesion": lesion.pk,
        "name": lesion.name,
        "measurement": measurement.pk,
        "scan": measurement.scan_id,
        "lines": [
            _line(kind, scan, line, labels)
            for kind, (scan, line) in measurement.drawn.items()
            if not scan.study.superseded_at
        ],
        "mask": {"id": mask.pk, "runs": page.url("mask-runs", mask.pk)} if mask else None,
    }
