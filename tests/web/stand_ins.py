"""In place of the networks and the registration, so that no test of the web depends on their quality."""

from types import SimpleNamespace

import numpy as np

from analysis import segmentation
from analysis.errors import InputError
from analysis.imaging.volume import Region
from analysis.segmentation.cascade import LiverOutline
from analysis.tracking import Found, NotFound

SHIFT_MM = 6.0


def outline_lesion(*arguments, method, **options):
    return segmentation.outline_lesion(
        *arguments, method=method.replace("network", "region-growing"), **options
    )


def segment_liver(volume, networks, progress):
    """All is liver, and its dark voxels are a tumour."""
    progress(0.5)
    dark = volume.voxels < 80
    if volume.voxels.min() < -500:
        raise InputError("No liver was found in this scan.")
    return LiverOutline(
        Region.from_mask(np.ones_like(dark)), [Region.from_mask(dark)] if dark.any() else [], []
    )


def register(prior, follow_up):
    matrix = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, SHIFT_MM]]
    return SimpleNamespace(warp=None, alignment=SimpleNamespace(matrix=matrix, failure=None))


def track_lesion(registration, prior, follow_up, long_axis, short_axis, region):
    dark = follow_up.voxels < 80
    if not dark.any():
        return NotFound(tuple(np.mean(long_axis, axis=0)), "Nothing stands out there.")
    found = Region.from_mask(dark)
    diameters = segmentation.in_plane_diameters(found, follow_up.geometry)
    return Found(found, diameters.long_axis, diameters.short_axis, ["It is faint."])
