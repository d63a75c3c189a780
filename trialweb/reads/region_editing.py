"""What a reader does with organ regions: paint, accept or withdraw them, and use uploaded ones."""

from analysis.errors import InputError
from analysis.imaging.runs import Runs, with_slices
from analysis.imaging.volume import Region
from trialweb.accounts.models import User
from trialweb.reads import lines, services
from trialweb.reads.extraction import follow_region
from trialweb.reads.locks import check_unlocked
from trialweb.reads.mask_editing import check_in_sight
from trialweb.reads.models import Mask, Organ, OrganRegion, Read
from trialweb.scans.models import ImportedMask, Scan
from trialweb.scans.voxels import load_region, store_region, values_within
from trialweb.trials.changes import Change
from trialweb.trials.horizon import reader_change
from trialweb.trials.models import CURRENT


def paint_organ(
    actor: User, scan: Scan, organ: Organ, slices: Runs, *, replaces: int | None
) -> OrganRegion | None:
    """`replaces` is the region that the reader saw. Erasing all of a region withdraws it."""
    with reader_change(actor, scan.study.timepoint) as change:
        old = OrganRegion.objects.filter(CURRENT, read__reader=actor, scan=scan, organ=organ).first()
        if (old.pk if old else None) != replaces:
            raise InputError(services.changed_elsewhere(f"The {organ} region"))
        region = with_slices(load_region(old.file) if old else None, slices, scan.geometry.shape)
        if region:
            return _put_organ(change, actor, scan, organ, region, Mask.CORRECTED)
        if old:
            check_unlocked(old.read_id, scan.study.timepoint)
            change.withdraw("region withdrawn", old)
        return None


def outline_organ(
    actor: User, scan: Scan, organ: Organ, region: Region, *, method: str, reason: str = ""
) -> OrganRegion:
    with reader_change(actor, scan.study.timepoint, reason) as change:
        return _put_organ(change, actor, scan, organ, region, method)


def accept_region(actor: User, region: OrganRegion) -> OrganRegion:
    """The cascade's liver as it is, in a new version that is the reader's."""
    with reader_change(actor, region.scan.study.timepoint) as change:
        _check_own_region(actor, region)
        if not OrganRegion.objects.filter(CURRENT, pk=region.pk).exists():
            raise InputError(services.changed_elsewhere(f"The {region.organ} region"))
        if region.is_checked:
            return region
        kept = ("read", "scan", "organ", "file", "method", "weights", "volume_mm3", "mean_value")
        accepted = OrganRegion(**{name: getattr(region, name) for name in kept})
        follow_region(change.replace("region recorded", region, accepted))
        change.log("region accepted", accepted, after={"file": accepted.file, "method": accepted.method})
        return accepted


def withdraw_region(actor: User, region: OrganRegion, *, reason: str) -> None:
    with reader_change(actor, region.scan.study.timepoint, reason) as change:
        _check_own_region(actor, region)
        change.withdraw("region withdrawn", region)


def _check_own_region(actor: User, region: OrganRegion) -> None:
    if region.read.reader_id != actor.pk:
        raise InputError(f"The {region.organ} region belongs to another reader's read.")
    check_unlocked(region.read_id, region.scan.study.timepoint)


def attach_to_organ(actor: User, source: ImportedMask, organ: Organ) -> OrganRegion:
    check_in_sight(actor, source)
    return outline_organ(
        actor, source.scan, organ, load_region(source.file), method=Mask.UPLOADED, reason=f"From {source}"
    )


def _put_organ(
    change: Change, reader: User, scan: Scan, organ: Organ, region: Region, method: str
) -> OrganRegion:
    timepoint = scan.study.timepoint
    lines.current_scan(timepoint, scan)
    read = services.own_read(change, reader, timepoint.patient)
    return put_organ(change, read, scan, organ, region, method)


def put_organ(
    change: Change, read: Read, scan: Scan, organ: Organ, region: Region, method: str, weights: str = ""
) -> OrganRegion:
    check_unlocked(read.pk, scan.study.timepoint)
    old = read.regions.filter(CURRENT, scan=scan, organ=organ).first()
    values = values_within(scan, region)
    new = OrganRegion(
        read=read,
        scan=scan,
        organ=organ,
        file=store_region(region),
        method=method,
        weights=old.weights if old and method == Mask.CORRECTED else weights,
        volume_mm3=values.size * scan.geometry.voxel_mm3,
        mean_value=float(values.mean()),
    )
    change.replace("region recorded", old, new)
    follow_region(new)
    return new
