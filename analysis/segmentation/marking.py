"""A reader's lines, checked and placed on a voxel grid."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from analysis.errors import InputError
from analysis.imaging.volume import Geometry

SHORTEST_LINE_MM = 0.1
LONGEST_LINE_MM = 600.0
SMALLEST_CROSSING_DEGREES = 30


@dataclass(frozen=True, eq=False)
class Marking:
    """Lines on one slice of a grid whose axes have been put in `order`, the slice axis first.

    The ends, shape (2, 2), are in mm along the other two axes, from the centre of their first voxel.
    """

    order: tuple[int, int, int]
    slice_index: int
    long_axis: NDArray[np.float64]
    short_axis: NDArray[np.float64] | None

    @property
    def length_mm(self) -> float:
        return _length(self.long_axis)

    @property
    def centre(self) -> NDArray[np.float64]:
        return self.long_axis.mean(axis=0)

    def along_and_across(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Points (..., 2) relative to the long axis, whose ends become (-1, 0) and (1, 0)."""
        down, right = (self.long_axis[1] - self.long_axis[0]) * 2 / self.length_mm**2
        return (points - self.centre) @ np.array([[down, -right], [right, down]])


def place_marking(geometry: Geometry, long_axis: ArrayLike, short_axis: ArrayLike | None = None) -> Marking:
    """Find the slice that holds the lines, each (2, 3) in LPS mm, or raise `InputError` saying why not."""
    ends = _checked_indices(geometry, long_axis, "long axis")
    if not (axes := _axes_holding(geometry, ends)):
        raise InputError("The long axis does not lie in one slice: its ends are on different slices.")
    if short_axis is not None:
        ends = np.vstack([ends, _checked_indices(geometry, short_axis, "short axis")])
        if not (axes := _axes_holding(geometry, ends)):
            raise InputError("The short axis does not lie in the same slice as the long axis.")
    normal = axes[0]
    rows, columns = (axis for axis in range(3) if axis != normal)
    in_plane = (ends * geometry.spacing)[:, [rows, columns]]
    marking = Marking(
        order=(normal, rows, columns),
        slice_index=int(np.clip(np.round(ends[:, normal].mean()), 0, geometry.shape[normal] - 1)),
        long_axis=in_plane[:2],
        short_axis=None if short_axis is None else in_plane[2:],
    )
    _check_crossing(marking)
    return marking


def _checked_indices(geometry: Geometry, line: ArrayLike, name: str) -> NDArray[np.float64]:
    try:
        ends = np.asarray(line, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {name} must be two points of three numbers each.") from error
    if ends.shape != (2, 3):
        raise InputError(f"The {name} must be two points of three numbers each.")
    if not np.isfinite(ends).all():
        raise InputError(f"The {name} has a coordinate that is not a finite number.")
    for end in ends:
        if not geometry.contains(end):
            point = ", ".join(f"{value:g}" for value in end)
            raise InputError(f"The {name} ends outside the scan, at ({point}). {_extent(geometry)}")
    if _length(ends) < SHORTEST_LINE_MM:
        raise InputError(f"The {name} has no length: its ends are the same point.")
    if _length(ends) > LONGEST_LINE_MM:
        raise InputError(f"The {name} is {_length(ends):.0f} mm long; the limit is {LONGEST_LINE_MM:.0f} mm.")
    return geometry.to_index(ends)


def _extent(geometry: Geometry) -> str:
    corners = geometry.corners(margin=0.5)
    spans = (
        f"{name} {values.min():.1f} to {values.max():.1f}"
        for name, values in zip("xyz", corners.T, strict=True)
    )
    return f"The scan covers {', '.join(spans)} in LPS mm."


def _axes_holding(geometry: Geometry, indices: NDArray[np.float64]) -> list[int]:
    """The array axes along which all points share a slice, the likeliest reading plane first.

    A line along a row lies in two planes.
    """
    level = (np.ptp(np.round(indices), axis=0) == 0) | (np.ptp(indices, axis=0) < 0.5)
    # A line shorter than a voxel is level along every axis, even the one that it follows.
    level[np.argmax(np.abs(indices[1] - indices[0]) * geometry.spacing)] = False
    return [axis for axis in geometry.reading_axes if level[axis]]


def _check_crossing(marking: Marking) -> None:
    if marking.short_axis is None:
        return
    ends = marking.along_and_across(marking.short_axis)
    along, across = np.abs(ends[1] - ends[0])
    if np.degrees(np.arctan2(across, along)) < SMALLEST_CROSSING_DEGREES:
        raise InputError("The short axis runs along the long axis. Draw it at a right angle.")
    if np.abs(ends.mean(axis=0)).max() > 1:
        raise InputError("The short axis lies away from the long axis. Draw both on the same lesion.")


def _length(ends: NDArray[np.float64]) -> float:
    return float(np.linalg.norm(ends[1] - ends[0]))
