"""From a user's mask file to a region on the image's grid."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.imaging.files import to_itk
from analysis.imaging.volume import Geometry, Region, Volume, box_corners

# File formats round their geometry, NIfTI to single precision.
SAME_PLACE_VOXELS = 0.01


def labelled_region(mask: Volume, label: float | None = None, column: str = "label") -> Region:
    """The voxels with `label`. Without one, the mask must have just one value besides zero."""
    marked = Region.from_mask(mask.voxels)
    box = mask.voxels[marked.box]
    labels = np.unique(box[marked.voxels])
    if not np.isfinite(labels).all():
        raise InputError("The mask has NaN or infinite voxels.")
    listed = ", ".join(f"{value:g}" for value in labels[:8]) + (", …" if labels.size > 8 else "")
    if label is None:
        if labels.size > 1:
            raise InputError(
                f"The mask has {labels.size} labels ({listed}). Pick one in a column named {column}."
            )
        return marked
    if label not in labels:
        raise InputError(f"The mask has no label {label:g}, only {listed}.")
    return Region.from_mask(box == label, marked.offset)


def shares_voxels(region: Region, source: Geometry, target: Geometry) -> bool:
    """Whether the region's voxels have the same indices on both grids."""
    corners = box_corners(region.voxels.shape, 0.5) + region.offset
    return bool(np.abs(target.to_index(source.to_patient(corners)) - corners).max() < SAME_PLACE_VOXELS)


def resample_region(region: Region, source: Geometry, target: Geometry) -> Region:
    """The voxels of `target` whose centres lie, in the patient, inside `region` of `source`."""
    corners = source.to_patient(box_corners(region.voxels.shape, 0.5) + region.offset)
    if not (
        target.contains(corners)
        or target.contains(source.to_patient(np.argwhere(region.voxels) + region.offset))
    ):
        raise InputError("The mask lies partly or wholly outside the image. Was it drawn on this scan?")
    reach = target.to_index(corners)
    start = np.floor(reach.min(axis=0)).clip(min=0).astype(int)
    stop = np.minimum(np.ceil(reach.max(axis=0)) + 1, target.shape).astype(int)
    moving = _box_image(region.voxels.astype(np.uint8), source, np.array(region.offset))
    fixed = _box_image(np.zeros(stop - start, dtype=np.uint8), target, start)
    voxels = sitk.GetArrayFromImage(sitk.Resample(moving, fixed, interpolator=sitk.sitkNearestNeighbor))
    if not voxels.any():
        raise InputError("The mask is so small that it covers no voxel centre of the image.")
    return Region.from_mask(voxels, tuple(start.tolist()))


def _box_image(voxels: NDArray[np.uint8], grid: Geometry, start: NDArray[np.intp]) -> sitk.Image:
    return to_itk(
        Volume(voxels, replace(grid, shape=voxels.shape, origin=tuple(grid.to_patient(start).tolist())))
    )
