"""What each read has outlined on each scan, and which of that is a reader's own opinion."""

from collections import defaultdict
from dataclasses import dataclass, field

from trialweb.reads.cases import Case
from trialweb.reads.digests import Dossier
from trialweb.reads.locks import kept_rows
from trialweb.reads.models import Lesion, Mask, Organ, OrganRegion, Read
from trialweb.scans.models import Scan
from trialweb.trials.models import Timepoint

# Readers also paint a mere sample of liver, for its features. An adult's whole liver is well above this.
SMALLEST_LIVER_ML = 500


@dataclass
class Outlines:
    """One read's current masks on one scan, reviewed or not."""

    read: Read
    timepoint: Timepoint
    scan: Scan
    masks: list[tuple[Lesion, Mask]] = field(default_factory=list)
    liver: OrganRegion | None = None

    @property
    def liver_lack(self) -> str:
        """Why `liver` is not a reader's outline of the whole organ."""
        if self.liver is None:
            return "It has no liver region."
        if not self.liver.is_checked:
            return "Its liver region is the cascade's, and no reader has worked on it."
        if self.liver.volume_mm3 < 1000 * SMALLEST_LIVER_ML:
            return f"Its liver region is under {SMALLEST_LIVER_ML} mL, so it is not the whole liver."
        return ""


def outlines_of(dossier: Dossier, case: Case) -> list[Outlines]:
    """Every change to a region raises its patient's revision, so a digest may call this."""
    if case.read is None or case.read.reader_id is None:
        return []
    found: dict[int, Outlines] = {}
    for timepoint in case.read_timepoints:
        for lesion in case.lesions:
            if (finding := case.finding(lesion, timepoint)) and finding.scan:
                on_scan = found.setdefault(finding.scan.pk, Outlines(case.read, timepoint, finding.scan))
                if mask := case.mask(finding):
                    on_scan.masks.append((lesion, mask))
    timepoints = {each.pk: each for each in case.timepoints if each.pk not in case.partial_timepoints}
    for region in dossier.batch.fetched(_livers)[case.read.pk]:
        if visit := timepoints.get(region.scan.study.timepoint_id):
            found.setdefault(region.scan_id, Outlines(case.read, visit, region.scan)).liver = region
    return sorted(found.values(), key=lambda each: (case.day(each.timepoint), each.scan.pk))


def _livers(cases: list[Case]) -> dict[int, list[OrganRegion]]:
    """Of every read of these patients, by its id."""
    kept = kept_rows("read", "scan__study__timepoint", as_signed=cases[0].trial.central_review)
    regions = OrganRegion.objects.filter(
        kept,
        read__patient__in=[case.patient.pk for case in cases],
        organ=Organ.LIVER,
        scan__study__superseded_at=None,
    )
    by_read = defaultdict(list)
    for region in regions.select_related("scan__study"):
        by_read[region.read_id].append(region)
    return by_read


def is_untouched(mask: Mask) -> bool:
    """Whether every voxel of it is a machine's."""
    return mask.method not in (Mask.CORRECTED, Mask.UPLOADED) and not mask.corrected_slices
