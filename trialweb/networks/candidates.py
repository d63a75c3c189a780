"""Which of a trial's scans the liver networks may learn from, and why the others may not.

Whatever is not outlined is taught as healthy tissue, so one missing mask rules its whole scan out.
"""

from msgspec import Struct

from analysis.errors import InputError
from analysis.imaging.overlap import shared_voxels
from analysis.response import Role, Status
from analysis.training.counting import check_scan_count
from trialweb.networks.outlines import Outlines, outlines_of
from trialweb.reads.cascade import answered_tumours
from trialweb.reads.cases import Case
from trialweb.reads.digests import Digest, Dossier, Source
from trialweb.reads.listing import Named
from trialweb.reads.models import Lesion, Proposal
from trialweb.scans.voxels import load_region

FOLDS = 5
LEAST_COVERED_SHARE = 0.5


class Candidate(Struct, array_like=True, gc=False):
    """A scan on which the accepted read has a liver region or a liver lesion."""

    patient: Named
    read_id: int
    timepoint_id: int
    timepoint: str
    scan_id: int
    scan: str
    # Empty if it qualifies.
    lack: str
    liver_file: str
    tumour_files: list[str]


def candidates_of(source: Source) -> list[Candidate]:
    return [each for own in source.digests(CANDIDATES).values() for each in own]


def check_enough(source: Source) -> list[Candidate]:
    """Those that qualify, provided that every fold can have a patient with a tumour."""
    usable = [each for each in candidates_of(source) if not each.lack]
    check_scan_count(len(usable))
    if len({each.patient.pk for each in usable if each.tumour_files}) < FOLDS:
        raise InputError(
            f"Training needs scans of at least {FOLDS} patients with a tumour, one for each fold, "
            "whose liver and liver lesions a reader has all outlined or accepted."
        )
    return usable


def _candidates(dossier: Dossier) -> list[Candidate]:
    case = dossier.case
    in_liver = [lesion for lesion in case.lesions if lesion.is_in_liver]
    ids = {lesion.pk for lesion in in_liver}
    drawn_on = {found.scan_id for found in case.measurements.values() if found.lesion_id in ids}
    return [
        Candidate(
            Named.of(case.patient),
            each.read.pk,
            each.timepoint.pk,
            each.timepoint.name,
            each.scan.pk,
            each.scan.label,
            _lack(case, each, in_liver),
            each.liver.file if each.liver else "",
            [mask.file for lesion, mask in each.masks if lesion.is_in_liver],
        )
        for each in outlines_of(dossier, case)
        if each.liver or each.scan.pk in drawn_on
    ]


def _lack(case: Case, outlines: Outlines, lesions: list[Lesion]) -> str:
    if not outlines.scan.is_ct:
        return "It is not a CT scan."
    if lack := outlines.liver_lack:
        return lack
    if lack := next(filter(None, (_lesion_lack(case, outlines, each) for each in lesions)), ""):
        return lack
    if outlines.read.proposals.filter(scan=outlines.scan, source=None, outcome="").exists():
        return "A tumour that the cascade proposed has been neither accepted nor dismissed."
    if _leaves_a_tumour_out(outlines):
        return (
            "The cascade found a tumour that has no mask and no answer. Run it again to have that proposed."
        )
    return ""


def _leaves_a_tumour_out(outlines: Outlines) -> bool:
    """Of the run whose tumours the read was last offered, or else of the scan's latest."""
    read, scan = outlines.read, outlines.scan
    offered = read.proposals.filter(scan=scan, source=None).exclude(outcome=Proposal.Outcome.REPLACED).last()
    result = offered.cascade if offered else scan.cascade_results.last()
    unanswered = set(result.tumour_files) - answered_tumours(read, scan) if result else set()
    if not unanswered:
        return False
    masks = [load_region(mask.file) for lesion, mask in outlines.masks if lesion.is_in_liver]
    return any(
        sum(shared_voxels(tumour, mask) for mask in masks) < LEAST_COVERED_SHARE * tumour.voxels.sum()
        for tumour in map(load_region, unanswered)
    )


def _lesion_lack(case: Case, outlines: Outlines, lesion: Lesion) -> str:
    finding = case.finding(lesion, outlines.timepoint)
    if finding is None:
        is_due = lesion.role != Role.NEW or lesion.name in case.unread_lesions(outlines.timepoint)
        return "A liver lesion has not been read at its timepoint." if is_due else ""
    if finding.status == Status.ABSENT:
        return ""
    mask = case.mask(finding)
    if mask is None or finding.scan_id != outlines.scan.pk:
        return "A liver lesion has no mask on it."
    return "" if mask.is_checked else "No reader has accepted or corrected the mask of a liver lesion."


CANDIDATES: Digest[list[Candidate]] = Digest("scans to train on", list[Candidate], _candidates)
