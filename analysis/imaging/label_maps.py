"""Tells label maps from images, and puts each label on a scan's grid by position."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.imaging.volume import Geometry, Region, box_corners
from analysis.imaging.voxel_grids import VoxelFile

MAX_LABELS = 200
_LEAST_ALIKE = 0.8


@dataclass(frozen=True, eq=False)
class Label:
    """One value of a label map, on the map's own grid. A declared segment with no voxels has no region."""

    title: str
    words: list[str]
    region: Region | None
    geometry: Geometry

    def __str__(self) -> str:
        return self.title + (f" ({' '.join(self.words)})" if self.words else "")

    def lies_in(self, grid: Geometry) -> bool:
        """Whether no voxel's centre is further outside `grid` than the coarser of the two can explain."""
        if self.region is None:
            return False
        margin = 0.5 + 0.5 * min(self.geometry.spacing) / np.array(grid.spacing)

        def inside(indices: NDArray[Any]) -> bool:
            places = grid.to_index(self.geometry.to_patient(indices))
            return bool(np.all((places >= -margin) & (places <= np.array(grid.shape) - 1 + margin)))

        offset, voxels = self.region.offset, self.region.voxels
        return inside(offset + box_corners(voxels.shape)) or all(
            inside(np.argwhere(plane[None]) + offset + (index, 0, 0)) for index, plane in enumerate(voxels)
        )

    def on_grid(self, grid: Geometry) -> Region:
        """The nearest value at each voxel centre of `grid`."""
        if self.region is None:
            raise InputError("it is empty, and a lesion that has gone is recorded as absent")
        if _is_same_grid(self.geometry, grid):
            return self.region
        if not self.lies_in(grid):
            raise InputError("part of it lies outside the scan")
        # An empty border, for the voxels that fall outside the label's box.
        source, corner = np.pad(self.region.voxels, 1), np.array(self.region.offset) - 1
        box = grid.to_index(self.geometry.to_patient(corner + box_corners(source.shape)))
        low = np.floor(box.min(axis=0)).clip(0, grid.shape).astype(int)
        high = (np.ceil(box.max(axis=0)) + 1).clip(0, grid.shape).astype(int)
        mask = np.zeros(high - low, bool)
        places = np.moveaxis(np.indices((1, *mask.shape[1:]))[:, 0], 0, -1) + low
        for index, plane in enumerate(mask):
            indices = self.geometry.to_index(grid.to_patient(places + np.array([index, 0, 0]))) - corner
            # The nudge sends a centre on the border of two voxels the same way in every slice.
            nearest = np.floor(indices + 0.501).astype(int).clip(0, np.array(source.shape) - 1)
            plane[:] = source[tuple(np.moveaxis(nearest, -1, 0))]
        if not mask.any():
            raise InputError("it is empty on the scan's grid")
        return Region.from_mask(mask, tuple(low.tolist()))


def _is_same_grid(one: Geometry, other: Geometry) -> bool:
    apart = np.abs(other.to_index(one.corners(0.5)) - box_corners(other.shape, 0.5)).max()
    return one.shape == other.shape and bool(apart < 0.1)


def share_a_grid(one: Geometry, other: Geometry) -> bool:
    """Whether two grids have the same voxels, in whatever order."""
    apart = np.linalg.norm(one.corners(0.5)[:, None] - other.corners(0.5), axis=-1).min(axis=1).max()
    return sorted(one.shape) == sorted(other.shape) and bool(apart < 0.1 * min(one.spacing))


def is_label_map(file: VoxelFile) -> bool:
    """Whether it says so, or has one value besides zero, or has zero and a few values in solid patches."""
    if file.segments is not None:
        return True
    voxels, values = file.layers[0].voxels, set[float]()
    alike = pairs = 0
    for stored in voxels:
        plane = _whole(stored)
        if plane.min() < 0 or np.abs(plane - stored).max() > 0.01:
            return False
        values.update(np.unique(plane[plane != 0]).tolist())
        if len(values) > MAX_LABELS:
            return False
        for one, other in ((plane[1:], plane[:-1]), (plane[:, 1:], plane[:, :-1])):
            filled = (one != 0) & (other != 0)
            pairs += int(np.count_nonzero(filled))
            alike += int(np.count_nonzero(filled & (one == other)))
    if voxels.all():
        return values in ({1}, {255})
    return alike >= _LEAST_ALIKE * pairs


def _whole(values: NDArray[Any]) -> NDArray[Any]:
    """Some writers scale labels, which then come back as 0.99998."""
    return np.rint(values) if values.dtype.kind == "f" else values


def read_labels(file: VoxelFile) -> Iterator[Label]:
    declared = file.segments or {}
    for layer, volume in enumerate(file.layers):
        voxels = _whole(volume.voxels)
        slices: dict[int, list[int]] = {value: [] for own, value in declared if own == layer}
        for index, plane in enumerate(voxels):
            for value in np.unique(plane[plane != 0]).tolist():
                slices.setdefault(int(value), []).append(index)
            if len(slices) > MAX_LABELS:
                raise InputError(f"it has more than {MAX_LABELS} labels")
        for value, filled in sorted(slices.items()):
            region = None
            if filled:
                region = Region.from_mask(voxels[filled[0] : filled[-1] + 1] == value, (filled[0], 0, 0))
            title = f"Label {value}" + (f" of layer {layer + 1}" if len(file.layers) > 1 else "")
            yield Label(title, declared.get((layer, value), []), region, volume.geometry)
