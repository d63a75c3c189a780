"""Signs that an automatic outline needs a reader's eye, whichever method drew it."""

import numpy as np
from scipy import ndimage

from analysis.segmentation.patch import Mask, Patch

# A reader's error explains a shortfall of this share of the line and these mm, and seldom more.
SHORTFALL_SHARE, SHORTFALL_MM = 0.07, 2
LONGEST_SHARE_OF_LINE = 1.3
BROADEST_FACE = 0.4
CUT_OFF = "The lesion reaches the edge of the scan, so its volume may be too small."


def shape_doubts(patch: Patch, mask: Mask) -> list[str]:
    """Plain sentences about a mask on the patch's grid."""
    doubts = []
    along = patch.along[mask[patch.marked]]
    shortest = 1 - SHORTFALL_SHARE - SHORTFALL_MM / patch.marking.length_mm
    if not along.size or (np.ptp(along) + patch.pixel) / 2 < shortest:
        doubts.append("The outline is shorter than the line, so it may leave out a rim.")
    if _widest(patch, mask) / 2 > LONGEST_SHARE_OF_LINE:
        doubts.append("The outline is much wider than the line is long, so it may take in a neighbour.")
    if _is_cut_off(patch, mask):
        doubts.append(CUT_OFF)
    return doubts


def _widest(patch: Patch, mask: Mask) -> float:
    """The greatest extent on any slice, in radii, among eight directions."""
    angles = np.linspace(0, np.pi, 8, endpoint=False)
    points = np.stack([patch.along, patch.across], axis=-1) @ np.array([np.cos(angles), np.sin(angles)])
    return max((float(np.ptp(points[plane], axis=0).max()) for plane in mask if plane.any()), default=0)


def _is_cut_off(patch: Patch, mask: Mask) -> bool:
    """Whether the lesion meets the scan's edge with a broad face, and not just with its tip."""
    seen = mask & patch.known
    ends = seen & ndimage.maximum_filter1d(~patch.known, 3, axis=0)
    sides = seen & ndimage.maximum_filter(~patch.known, (1, 3, 3))
    # In pixels: a voxel's side is as tall as its slice is thick.
    face = ends.sum() + sides.sum() * patch.slice_step / patch.pixel
    return bool(face > BROADEST_FACE * seen.sum(axis=(1, 2)).max())
