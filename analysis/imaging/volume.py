"""Voxel grids in patient space.

Arrays are indexed (slice, row, column). Indices of points follow that order, with whole numbers at
voxel centres. Patient coordinates are (x, y, z) in LPS millimetres, as in DICOM.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from analysis.errors import InputError

Triple = tuple[float, float, float]


def box_corners(shape: tuple[int, ...], margin: float = 0) -> NDArray[np.float64]:
    """The indices of an array's corner voxels, or of points `margin` voxels further out."""
    return np.array(list(product(*((-margin, size - 1 + margin) for size in shape))), dtype=float)


@dataclass(frozen=True)
class Geometry:
    """Where a grid lies in the patient.

    Attributes
    ----------
    shape, spacing
        Voxel count and step in mm along (slice, row, column).
    origin
        LPS position of the centre of voxel (0, 0, 0).
    axes
        LPS unit vectors along which the slice, row and column indices grow.
    """

    shape: tuple[int, int, int]
    spacing: Triple
    origin: Triple = (0.0, 0.0, 0.0)
    axes: tuple[Triple, Triple, Triple] = ((0.0, 0.0, 1.0), (0.0, 1.0, 0.0), (1.0, 0.0, 0.0))

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`, also after a trip through JSON."""
        first, second, third = (tuple(axis) for axis in values["axes"])
        return cls(
            tuple(values["shape"]), tuple(values["spacing"]), tuple(values["origin"]), (first, second, third)
        )

    @property
    def voxel_mm3(self) -> float:
        return float(np.prod(self.spacing))

    @property
    def reading_axes(self) -> list[int]:
        """The array axes, first that across the plane in which lesions are measured.

        RECIST 1.1 measures in the plane of acquisition. Storage order does not tell it, but thick slices or a
        lone one do. Without either it is the axial plane.
        """
        is_thick = np.asarray(self.spacing) > 1.5 * np.median(self.spacing)
        return sorted(range(3), key=lambda k: (self.shape[k] > 1, not is_thick[k], -abs(self.axes[k][2])))

    @property
    def _steps(self) -> NDArray[np.float64]:
        return np.asarray(self.axes, dtype=float) * np.asarray(self.spacing, dtype=float)[:, None]

    def to_patient(self, indices: ArrayLike) -> NDArray[np.float64]:
        """LPS points (..., 3) of (slice, row, column) indices (..., 3)."""
        return np.asarray(indices, dtype=float) @ self._steps + self.origin

    def corners(self, margin: float = 0) -> NDArray[np.float64]:
        """The LPS centres of the corner voxels, or points `margin` voxels further out: 0.5 is the edge."""
        return self.to_patient(box_corners(self.shape, margin))

    def to_index(self, points: ArrayLike) -> NDArray[np.float64]:
        """Fractional (slice, row, column) indices (..., 3) of LPS points (..., 3)."""
        return (np.asarray(points, dtype=float) - self.origin) @ np.linalg.inv(self._steps)

    def contains(self, points: ArrayLike) -> bool:
        """Whether every LPS point lies in a voxel of the grid."""
        indices = self.to_index(points)
        return bool(np.all((indices >= -0.5) & (indices <= np.asarray(self.shape) - 0.5)))


@dataclass(frozen=True, eq=False)
class Volume:
    """An image in real units (HU for CT). `voxels` may be a read-only memory map: crop before copying."""

    voxels: NDArray[Any]
    geometry: Geometry


@dataclass(frozen=True, eq=False)
class Region:
    """A non-empty mask, held as its bounding box on a volume's grid so that a small lesion stays small."""

    voxels: NDArray[np.bool_]
    offset: tuple[int, int, int]

    @classmethod
    def from_mask(cls, mask: NDArray[Any], offset: tuple[int, int, int] = (0, 0, 0)) -> Self:
        """Crop `mask`, whose first voxel lies at `offset` on the grid, to its non-zero voxels."""
        box: list[slice] = []
        for other_axes in ((1, 2), (0, 2), (0, 1)):
            # Only the first axis needs a pass over the whole scan.
            filled = np.flatnonzero(mask[tuple(box)].any(axis=other_axes))
            if not filled.size:
                raise InputError("The mask is empty. A lesion that has gone is recorded as absent.")
            box.append(slice(int(filled[0]), int(filled[-1]) + 1))
        first, second, third = (start + part.start for start, part in zip(offset, box, strict=True))
        return cls(mask[tuple(box)] != 0, (first, second, third))

    @property
    def box(self) -> tuple[slice, ...]:
        """The index of the bounding box in the whole volume."""
        return tuple(
            slice(start, start + size) for start, size in zip(self.offset, self.voxels.shape, strict=True)
        )

    def to_mask(self, shape: tuple[int, int, int]) -> NDArray[np.uint8]:
        mask = np.zeros(shape, dtype=np.uint8)
        mask[self.box] = self.voxels
        return mask
