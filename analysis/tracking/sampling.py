"""Small working copies of a scan. NaN stands wherever the scanner saw nothing."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from analysis.imaging.volume import Geometry, Volume
from analysis.segmentation.unknown import PADDING_BELOW_HU
from analysis.tracking.alignment import Points

Field = NDArray[np.float32]
Mapping = Callable[[Points], Points]

# Lung and bone are compressed, or their edges would drown those between soft tissues.
_HU = (-1000, -150, 200, 1000, 30000)
_TONES = (-450, -150, 200, 350, 5800)
# A smooth map is evaluated at every few voxels, and interpolated between.
_MAP_STRIDE = 4


def centres(geometry: Geometry) -> Points:
    """The LPS position of every voxel, shape (*geometry.shape, 3)."""
    return geometry.to_patient(np.moveaxis(np.indices(geometry.shape), 0, -1))


def grid_over(points: Points, step: float) -> Geometry:
    """A grid of cubes along the patient's axes, centred on the box that holds the points."""
    low, high = points.min(axis=0), points.max(axis=0)
    counts = np.maximum(np.round((high - low) / step), 1).astype(int)
    origin = (low + high - (counts - 1) * step) / 2
    return Geometry(tuple(counts[::-1].tolist()), (step, step, step), tuple(origin.tolist()))


def cube_round(centre: Points, reach: int, step: float) -> Geometry:
    """A grid whose middle voxel lies at `centre`, with `reach` voxels on each side."""
    return grid_over(centre + step * (reach + 0.5) * np.array([[-1], [1]]), step)


def regridded(geometry: Geometry, shape: ArrayLike, first: ArrayLike, factors: ArrayLike) -> Geometry:
    """A grid that starts at index `first` of another, and steps by `factors` of its voxels."""
    return replace(
        geometry,
        shape=tuple(np.asarray(shape).tolist()),
        spacing=tuple(np.multiply(geometry.spacing, factors).tolist()),
        origin=tuple(geometry.to_patient(first).tolist()),
    )


def shrunk(volume: Volume, step: float) -> Volume:
    """Means of blocks about `step` mm wide, read a slab at a time so that the scan is never copied whole."""
    spacing, shape = np.array(volume.geometry.spacing), np.array(volume.geometry.shape)
    strides = np.clip(step / 3 / spacing, 1, shape).astype(int)
    factors = np.clip(np.round(step / spacing / strides), 1, shape // strides).astype(int)
    counts = shape // (strides * factors)
    source = volume.voxels[tuple(map(slice, (0, 0, 0), counts * factors * strides, strides))]
    voxels = np.empty(counts, np.float32)
    for index, slab in enumerate(np.split(source, counts[0])):
        values = slab.astype(np.float32)
        values[(values < PADDING_BELOW_HU) | np.isinf(values)] = np.nan
        voxels[index] = block_means(values, factors)[0]
    return Volume(voxels, regridded(volume.geometry, counts, (factors - 1) * strides / 2, factors * strides))


def block_means(values: Field, factors: ArrayLike) -> Field:
    sizes = np.broadcast_to(factors, 3)
    for axis, size in enumerate(sizes):
        # Adding strided views is several times faster than reducing a short axis.
        parts = [values[(slice(None),) * axis + (slice(start, None, size),)] for start in range(size)]
        values = sum(parts[1:], parts[0])
    return values / np.float32(sizes.prod())


def toned(hu: NDArray[Any]) -> Field:
    return np.interp(hu, _HU, _TONES).astype(np.float32)


def view(volume: Volume, grid: Geometry, mapping: Mapping = np.asarray) -> Field:
    """The scan's values at the places to which `mapping` takes the grid's voxels."""
    import SimpleITK as sitk

    from analysis.imaging.files import to_itk

    lattice = regridded(grid, np.array(grid.shape) // _MAP_STRIDE + 2, (0, 0, 0), _MAP_STRIDE)
    nodes = centres(lattice)
    targets = mapping(nodes)
    if (part := _part_holding(volume, targets.reshape(-1, 3))) is None:
        return np.full(grid.shape, np.nan, np.float32)
    image = sitk.Resample(
        to_itk(shrunk(part, grid.spacing[0])),
        to_itk(Volume(np.zeros(grid.shape, np.uint8), grid)),
        sitk.DisplacementFieldTransform(to_itk(Volume(targets - nodes, lattice))),
        sitk.sitkLinear,
        np.nan,
    )
    return np.asarray(sitk.GetArrayFromImage(image))


def _part_holding(volume: Volume, points: Points) -> Volume | None:
    indices = volume.geometry.to_index(points)
    low = np.maximum(np.floor(indices.min(axis=0)) - 2, 0).astype(int)
    high = np.minimum(np.ceil(indices.max(axis=0)) + 3, volume.geometry.shape).astype(int)
    if (high <= low).any():
        return None
    return Volume(volume.voxels[tuple(map(slice, low, high))], regridded(volume.geometry, high - low, low, 1))


def detail(hu: Field, *, width: int = 5, floor: float = 12) -> Field:
    """Each voxel against its neighbourhood's mean and spread, which a change of contrast phase leaves alike.

    It is 0 where nothing is known, and fades where the spread is under `floor`, which is about the noise.
    """
    known = np.isfinite(hu)
    share = np.maximum(ndimage.uniform_filter(known.astype(np.float32), width), 1e-3)
    tones = np.where(known, toned(hu), 0)
    excess = (tones - ndimage.uniform_filter(tones, width) / share) * known
    return np.asarray(excess / np.sqrt(np.abs(ndimage.uniform_filter(excess**2, width)) / share + floor**2))
