"""One order of voxels for a scan, whichever its file had."""

import numpy as np

from analysis.imaging.volume import Geometry, Region, Volume


def in_reading_plane(volume: Volume, region: Region) -> tuple[Volume, Region]:
    """Views with slices in the plane of reading, and axes that run towards the head, back and left."""
    grid = volume.geometry
    axes, shape = np.array(grid.axes, dtype=float), np.array(grid.shape)
    nearest = np.abs(axes).argmax(axis=1)
    across, *within = grid.reading_axes
    order = [across, *sorted(within, key=lambda axis: -nearest[axis])]
    is_reversed = axes[range(3), nearest] < 0
    flips = tuple(np.flatnonzero(is_reversed).tolist())
    voxels, mask = (np.flip(array, flips).transpose(order) for array in (volume.voxels, region.voxels))
    offset = np.where(is_reversed, shape - region.offset - region.voxels.shape, region.offset)
    turned = {
        "shape": voxels.shape,
        "spacing": [grid.spacing[axis] for axis in order],
        "origin": grid.to_patient(is_reversed * (shape - 1)).tolist(),
        "axes": np.where(is_reversed[:, None], -axes, axes)[order].tolist(),
    }
    return Volume(voxels, Geometry.from_dict(turned)), Region(mask, tuple(offset[order].tolist()))
