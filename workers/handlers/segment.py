"""From a reader's line to a 3D mask."""

import hashlib
from functools import cache

from analysis.segmentation import Guide, outline_lesion
from analysis.segmentation.runtime import shipped_weights
from trialweb.jobs.models import Job
from trialweb.reads.masks import NETWORK, add_mask, make_mask, segmenters_for, why_not_needed
from trialweb.reads.models import Measurement
from trialweb.scans.voxels import load_region, load_volume
from workers.handlers import Progress, StoreResults


def run(job: Job, progress: Progress) -> StoreResults:
    measurements = Measurement.objects.select_related("scan", "lesion", "timepoint__patient")
    measurement, guide_id = measurements.get(pk=job.arguments["measurement"]), job.arguments["guide"]
    if why_not := why_not_needed(measurement, guide_id):
        return lambda: why_not
    assert measurement.scan and measurement.long_axis
    progress(0.1, "Outlining the lesion")
    method = job.arguments["segmenter"] or next(iter(segmenters_for(measurement.scan)))
    corrected = measurement.masks.get(pk=guide_id) if guide_id else None
    kept = corrected.corrected_slices if corrected else []
    outline = outline_lesion(
        load_volume(measurement.scan),
        measurement.long_axis,
        measurement.short_axis,
        method=method,
        guide=Guide(load_region(corrected.file), 0, kept) if corrected else None,
    )
    weights, doubts = weights_of(method), outline.doubts
    mask = make_mask(
        measurement, outline.region, method, weights=weights, doubts=doubts, corrected_slices=kept
    )
    return lambda: add_mask(mask, guide_id)


@cache
def weights_of(method: str) -> str:
    return f"lesion {hashlib.sha256(shipped_weights('lesion')).hexdigest()}" if method == NETWORK else ""
