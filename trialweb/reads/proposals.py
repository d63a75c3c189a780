"""What a reader does with proposals. Until one is accepted, nothing else in a trial knows of it."""

import math
from typing import Any

import numpy as np
from django.db.models import Q, QuerySet

from analysis.errors import InputError
from analysis.imaging.overlap import shared_voxels
from analysis.imaging.runs import Runs, to_runs
from analysis.imaging.volume import Region
from analysis.response import Role
from trialweb.accounts.models import User
from trialweb.reads import services
from trialweb.reads.cases import Case
from trialweb.reads.lines import axes_of
from trialweb.reads.masks import diameters_of, make_mask, put_mask
from trialweb.reads.models import Lesion, Measurement, Proposal, Read
from trialweb.reads.tracking import Lead, case_of, leads_of
from trialweb.scans.models import Scan
from trialweb.scans.voxels import load_region, store_region
from trialweb.trials.horizon import reader_change
from trialweb.trials.models import CURRENT


def make_proposal(scan: Scan, region: Region, axes: dict[str, Any] | None = None, **values: Any) -> Proposal:
    """Without `axes`, it has the region's own."""
    axes = axes or axes_of(diameters_of(region, scan))
    return Proposal(
        scan=scan,
        file=store_region(region),
        volume_mm3=int(region.voxels.sum()) * scan.geometry.voxel_mm3,
        place=np.mean(axes["long_axis"], axis=0).tolist(),
        **axes,
        **values,
    )


def proposed_runs(proposal: Proposal) -> Runs:
    return to_runs(load_region(proposal.file), proposal.scan.geometry.shape) if proposal.file else {}


def still_open(proposals: QuerySet[Proposal], leads: list[Lead] | None = None) -> QuerySet[Proposal]:
    """Those neither answered nor out of date. A caller that has their reads' `leads` may pass them."""
    unanswered = proposals.filter(outcome="", scan__study__superseded_at=None)
    if leads is None:
        reads = Read.objects.filter(pk__in=unanswered.exclude(source=None).values("read"))
        leads = [lead for read in reads.select_related("patient__trial") for lead in leads_of(case_of(read))]
    return unanswered.filter(Q(source=None) | Q(key__in=[lead.key for lead in leads]))


def accept_proposal(
    actor: User, proposal: Proposal, target: Lesion | Role | None = None, *, replaces: int | None = None
) -> Measurement:
    """A tracked lesion needs no `target`. A liver tumour needs its lesion, or the role of one to add.

    A mask that is the reader's own is set aside only if `replaces` is its id.
    """
    reason = f"Accepted from proposal {proposal.pk}"
    with reader_change(actor, proposal.scan.study.timepoint) as change:
        _check_open(actor, proposal)
        change.edit("proposal accepted", proposal, outcome=Proposal.Outcome.ACCEPTED)
        change.reason = reason
        if not proposal.file:
            raise InputError("The lesion was not found, so there is nothing to accept. Record what you see.")
        if proposal.source and target not in (None, proposal.source.lesion):
            raise InputError(f"This proposal is for {proposal.source.lesion}.")
        finding = _finding(actor, proposal, proposal.source.lesion if proposal.source else target, reason)
        old = finding.masks.filter(CURRENT).first()
        if old and old.is_readers and old.pk != replaces:
            raise InputError(
                f"{finding.lesion} has a mask that you have worked on or chosen. To set it aside, "
                "reload the page and accept again, or give its id as `replaces`."
            )
        doubts = proposal.all_doubts + _size_doubts(proposal, finding)
        origin: dict[str, Any] = {"weights": proposal.weights, "doubts": doubts}
        put_mask(change, make_mask(finding, load_region(proposal.file), proposal.method, **origin))
        return finding


def dismiss_proposal(actor: User, proposal: Proposal) -> None:
    with reader_change(actor, proposal.scan.study.timepoint) as change:
        _check_open(actor, proposal)
        change.edit("proposal dismissed", proposal, outcome=Proposal.Outcome.DISMISSED)


def lesions_under(case: Case, tumour: Proposal, leads: list[Lead]) -> list[Lesion]:
    """Those whose line runs through a cascade's tumour, or whose open tracked proposal overlaps it."""
    region, timepoint = load_region(tumour.file), tumour.scan.study.timepoint
    tracked = Proposal.objects.filter(read=tumour.read_id, scan=tumour.scan_id).exclude(source=None)
    found = still_open(tracked.exclude(file=""), leads).values_list("source__lesion", "file")
    overlapped = {lesion for lesion, file in found if shared_voxels(region, load_region(file))}
    findings = ((lesion, case.finding(lesion, timepoint)) for lesion in case.lesions)
    return [
        lesion
        for lesion, finding in findings
        if lesion.pk in overlapped or (finding and is_drawn_over(tumour, finding))
    ]


def why_not(case: Case, tumour: Proposal, under: list[Lesion], target: Lesion | Role) -> str:
    """Why a cascade's tumour, with these lesions `under` it, may not be accepted as `target`."""
    timepoint = tumour.scan.study.timepoint
    if isinstance(target, Lesion):
        if not target.is_in_liver:
            return f"{target} is not a liver lesion."
        if case.finding(target, timepoint) and target not in under:
            return f"{target} is already recorded here, and not by a line through this tumour."
    if len(under) > 1:
        return f"This tumour covers {' and '.join(map(str, under))}, so it cannot be one lesion's mask."
    if under and target not in under:
        return f"This tumour lies on {under[0]}, so it cannot be another lesion."
    # Tracking may be pending, or may have missed the lesion, and a new lesion would be progression.
    unrecorded = [
        each.name for each in case.lesions if each.is_in_liver and not case.finding(each, timepoint)
    ]
    if target == Role.NEW and unrecorded:
        return f"Record {', '.join(unrecorded)} here before you add this tumour as a new lesion."
    return ""


def is_drawn_over(proposal: Proposal, finding: Measurement) -> bool:
    """Whether the finding's long axis passes through the proposed mask."""
    if finding.scan_id != proposal.scan_id or not (proposal.file and finding.long_axis):
        return False
    region = load_region(proposal.file)
    along = np.linspace(finding.long_axis[0], finding.long_axis[1], 50)
    voxels = proposal.scan.geometry.to_index(along).round().astype(int) - region.offset
    voxels = voxels[np.all((voxels >= 0) & (voxels < region.voxels.shape), axis=1)]
    return bool(region.voxels[tuple(voxels.T)].any())


def _check_open(actor: User, proposal: Proposal) -> None:
    if proposal.read.reader_id != actor.pk:
        raise InputError("This proposal belongs to another reader's read.")
    if not still_open(Proposal.objects.filter(pk=proposal.pk)).exists():
        raise InputError("This proposal has been answered, or what it came from has changed.")


def _finding(actor: User, proposal: Proposal, target: Lesion | Role | None, reason: str) -> Measurement:
    """A lesion that is already drawn keeps its lines, and takes only the mask."""
    timepoint = proposal.scan.study.timepoint
    seen = services.Observation(
        scan=proposal.scan, long_axis=proposal.long_axis, short_axis=proposal.short_axis
    )
    if target is None:
        raise InputError("Choose which lesion this tumour is.")
    if isinstance(target, Lesion) and target.read_id != proposal.read_id:
        raise InputError(f"{target} belongs to another read.")
    if not proposal.source:
        case = case_of(proposal.read)
        if refusal := why_not(case, proposal, lesions_under(case, proposal, leads_of(case)), target):
            raise InputError(refusal)
    if isinstance(target, Role):
        return services.add_lesion(
            actor, timepoint, role=target, organ="Liver", nodal=False, observation=seen, reason=reason
        )
    drawn = target.measurements.filter(CURRENT, timepoint=timepoint).first()
    if drawn is None:
        # Given a reason, `record_finding` would let this through, and move progression earlier.
        if services.is_before_first_sighting(target, timepoint):
            raise InputError(f"{target} was first seen later. To record it here, draw it and give a reason.")
        return services.record_finding(actor, target, timepoint, seen, reason=reason)
    return drawn


def _size_doubts(proposal: Proposal, finding: Measurement) -> list[str]:
    from analysis.segmentation.diameters import sizes_agree

    assert proposal.long_mm and finding.long_axis
    line_mm = math.dist(*finding.long_axis)
    if sizes_agree(proposal.long_mm, line_mm):
        return []
    return [f"The mask is {proposal.long_mm} mm across, but your line is {line_mm:.1f} mm."]
