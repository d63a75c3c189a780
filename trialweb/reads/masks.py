"""Masks and their features. Whoever makes a mask, its features and predictions follow."""

from dataclasses import asdict
from typing import Any

from analysis.errors import InputError
from analysis.imaging.volume import Region
from trialweb.jobs.models import Queue
from trialweb.jobs.services import JobKind
from trialweb.provenance import library_versions
from trialweb.reads.extraction import follow_mask
from trialweb.reads.locks import check_unlocked, is_locked
from trialweb.reads.models import Mask, Measurement
from trialweb.scans.models import Scan
from trialweb.scans.voxels import store_region
from trialweb.trials.changes import Change, worker_change
from trialweb.trials.models import CURRENT

SEGMENT = JobKind("segment", Queue.SHORT)
NETWORK, REGION_GROWING = "network", "region-growing"
# What a mask keeps when it is copied, or when every stroke on it is undone.
ORIGIN = ("method", "weights", "doubts", "corrected_slices")


def segmenters_for(scan: Scan) -> dict[str, str]:
    """Their titles by name, the default first. The network has learnt from CT alone."""
    # Imported here to keep SciPy out of the server's start.
    from analysis.segmentation import DEFAULT_METHOD, METHOD_TITLES

    default = DEFAULT_METHOD if scan.is_ct else REGION_GROWING
    names = [default, *(name for name in METHOD_TITLES if name != NETWORK or scan.is_ct)]
    return {name: METHOD_TITLES[name] for name in names}


def segmenter_of(measurement: Measurement, mask: Mask | None) -> str:
    """The one that made its current `mask`, or was asked to. Empty stands for the scan's usual one."""
    if mask and measurement.scan:
        return mask.method if mask.method in segmenters_for(measurement.scan) else ""
    jobs = measurement.timepoint.patient.jobs.filter(kind=SEGMENT.name, arguments__measurement=measurement.pk)
    latest = jobs.order_by("id").last()
    return latest.arguments["segmenter"] if latest else ""


def request_mask(measurement: Measurement, segmenter: str = "", guide: Mask | None = None) -> None:
    """By default with the scan's usual segmenter. Counting earlier masks makes a redo a job of its own."""
    assert measurement.scan
    if segmenter and segmenter not in (choices := segmenters_for(measurement.scan)):
        raise InputError(f"A lesion on {measurement.scan.modality} is segmented by {' or '.join(choices)}.")
    SEGMENT.enqueue(
        measurement.timepoint.patient,
        f"Segment {measurement}",
        measurement=measurement.pk,
        earlier=measurement.masks.count(),
        segmenter=segmenter,
        guide=guide.pk if guide else None,
    )


def diameters_of(region: Region, scan: Scan) -> dict[str, Any]:
    # Imported here to keep SciPy out of the server's start.
    from analysis.segmentation import mask_diameters

    return asdict(mask_diameters(region, scan.geometry))


def make_mask(
    measurement: Measurement,
    region: Region,
    method: str,
    *,
    diameters: dict[str, Any] | None = None,
    **origin: Any,
) -> Mask:
    """`diameters` spares working them out again, for a caller who has them."""
    assert measurement.scan
    geometry = measurement.scan.geometry
    return Mask(
        measurement=measurement,
        file=store_region(region),
        method=method,
        volume_mm3=int(region.voxels.sum()) * geometry.voxel_mm3,
        diameters=diameters or diameters_of(region, measurement.scan),
        versions=library_versions(),
        **origin,
    )


def put_mask(change: Change, mask: Mask) -> Mask:
    measurement = mask.measurement
    if change.actor:
        check_unlocked(measurement.lesion.read_id, measurement.timepoint)
    change.replace("mask made", measurement.masks.filter(CURRENT).first(), mask)
    follow_mask(mask)
    return mask


def carry_mask(change: Change, mask: Mask, measurement: Measurement) -> None:
    kept = (*ORIGIN, "file", "volume_mm3", "diameters", "versions", "accepted_by_id")
    put_mask(change, Mask(measurement=measurement, **{name: getattr(mask, name) for name in kept}))


def why_not_needed(measurement: Measurement, guide: int | None) -> str:
    """A worker may replace only the mask that it was given as a `guide`, and only as that then stood."""
    if not Measurement.objects.filter(CURRENT, pk=measurement.pk).exists():
        return "Not needed: the line has been replaced."
    current = measurement.masks.filter(CURRENT).values_list("pk", "accepted_by").first()
    # A signed line still gets its first mask, which is derived from it.
    if current and is_locked(measurement.lesion.read_id, measurement.timepoint):
        return "Not needed: the visit has been signed."
    return "" if current == (guide and (guide, None)) else "Not needed: the reader has given it a mask."


def add_mask(mask: Mask, guide: int | None = None) -> str:
    """A worker's mask. It gives way to whatever the reader did meanwhile."""
    with worker_change(mask.measurement.timepoint.patient) as change:
        if not (why_not := why_not_needed(mask.measurement, guide)):
            put_mask(change, mask)
        return why_not
