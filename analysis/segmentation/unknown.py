"""Voxels of a scan that hold no measurement, and which no mask may include."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from analysis.errors import InputError
from analysis.imaging.volume import Region, Volume

# Scanners fill the corners outside their field of view with a value far below air.
PADDING_BELOW_HU = -1500.0


def is_measured(values: NDArray[np.generic]) -> NDArray[np.bool_]:
    return np.isfinite(values) & np.greater_equal(values, PADDING_BELOW_HU)


def measured_part(region: Region, volume: Volume) -> Region:
    kept = region.voxels & is_measured(volume.voxels[region.box])
    if not kept.any():
        raise InputError("The scan holds no values where the lesion is marked.")
    return Region.from_mask(kept, region.offset)


def touches_unknown(region: Region, volume: Volume) -> bool:
    """Whether the region holds an unknown voxel, or shares a face with one."""
    around = tuple(slice(max(part.start - 1, 0), part.stop + 1) for part in region.box)
    unknown = ~is_measured(volume.voxels[around])
    if not unknown.any():
        return False
    within = tuple(
        slice(part.start - wider.start, part.stop - wider.start)
        for part, wider in zip(region.box, around, strict=True)
    )
    return bool(ndimage.binary_dilation(unknown)[within][region.voxels].any())
