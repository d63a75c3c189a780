"""The long and short axes of a mask, as a reader would measure them on one slice."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import ConvexHull
from skimage.measure import find_contours

from analysis.imaging.volume import Geometry, Region

Points = NDArray[np.float64]
Ends = tuple[tuple[float, ...], ...]

CHORDS_TRIED = 200


@dataclass(frozen=True)
class Diameters:
    """Lengths in mm on the slice `slice_index` of the volume, and the ends of both axes in LPS mm."""

    long_mm: float
    short_mm: float
    slice_index: int
    long_axis: Ends
    short_axis: Ends


def in_plane_diameters(region: Region, geometry: Geometry) -> Diameters:
    """The longest diameter on any slice (first array axis), and the longest chord at a right angle to it.

    Both run between points of the outline, which passes halfway between voxel centres inside and outside.
    Neither spans the gap between separate pieces; holes count as lesion.
    """
    pixel = np.asarray(geometry.spacing[1:])
    pieces = [(index, outline * pixel) for index, outline in _outlines(region, pixel)]
    diameters = [_farthest_pair(outline) for _, outline in pieces]
    lengths = np.array([np.linalg.norm(ends[1] - ends[0]) for ends in diameters])
    # Thin slices often tie; the middle one is the one through the lesion's centre.
    tied = np.flatnonzero(lengths > lengths.max() - 1e-6)
    best = tied[len(tied) // 2]
    index, outline = pieces[best]
    chord = _longest_chord_across(outline, diameters[best])

    def in_patient(ends: Points) -> Ends:
        return tuple(map(tuple, geometry.to_patient(np.insert(ends / pixel, 0, index, axis=1)).tolist()))

    return Diameters(
        long_mm=float(lengths[best]),
        short_mm=float(np.linalg.norm(chord[1] - chord[0])),
        slice_index=index,
        long_axis=in_patient(diameters[best]),
        short_axis=in_patient(chord),
    )


def mask_diameters(region: Region, geometry: Geometry) -> Diameters:
    """In the scan's reading plane, however it is stored. `slice_index` counts across that plane."""
    order = np.roll(range(3), -geometry.reading_axes[0])

    def turned(values: Any) -> Any:
        return tuple(values[axis] for axis in order)

    upright = Geometry(
        turned(geometry.shape), turned(geometry.spacing), geometry.origin, turned(geometry.axes)
    )
    return in_plane_diameters(Region(region.voxels.transpose(order), turned(region.offset)), upright)


def sizes_agree(mask_mm: float, line_mm: float) -> bool:
    return 0.8 < mask_mm / line_mm < 1.25


def _outlines(region: Region, pixel: Points) -> Iterator[tuple[int, Points]]:
    """In order of slice, of only those slices that are wide enough to hold the longest diameter."""
    bounds = np.array([_longest_possible(plane, pixel) for plane in region.voxels])
    reached = max(
        np.linalg.norm(np.diff(_farthest_pair(outline * pixel), axis=0))
        for outline in _traced(region.voxels[bounds.argmax()])
    )
    for index in np.flatnonzero(bounds >= reached).tolist():
        for outline in _traced(region.voxels[index]):
            yield index + region.offset[0], outline - 1 + region.offset[1:]


def _traced(plane: NDArray[np.bool_]) -> list[Points]:
    return find_contours(ndimage.binary_fill_holes(np.pad(plane, 1)), 0.5, "high")


def _longest_possible(plane: NDArray[np.bool_], pixel: Points) -> float:
    """More than any diameter: the farthest pair of pixels is among the ends of rows, and each has a rim."""
    rows = np.flatnonzero(plane.any(axis=1))
    if not rows.size:
        return 0
    firsts, lasts = plane[rows].argmax(axis=1), plane.shape[1] - 1 - plane[rows, ::-1].argmax(axis=1)
    squares = ((rows[:, None] - rows) * pixel[0]) ** 2 + ((lasts[:, None] - firsts) * pixel[1]) ** 2
    return float(np.sqrt(squares.max()) + 1.01 * pixel.max())


def _farthest_pair(outline: Points) -> Points:
    corners = outline[ConvexHull(outline).vertices]
    distances = np.linalg.norm(corners[:, None] - corners, axis=-1)
    return corners[list(np.unravel_index(distances.argmax(), distances.shape))]


def _longest_chord_across(outline: Points, diameter: Points) -> Points:
    length = np.linalg.norm(diameter[1] - diameter[0])
    down, right = (diameter[1] - diameter[0]) / length
    frame = np.array([[down, right], [-right, down]])
    along, across = frame @ (outline - diameter[0]).T
    stations = np.linspace(0, length, CHORDS_TRIED + 1)[1:-1]
    station, side = np.nonzero(np.diff(along < stations[:, None], axis=1))
    share = (stations[station] - along[side]) / np.diff(along)[side]
    crossings = np.column_stack([stations[station], across[side] + share * np.diff(across)[side]])
    # Each perpendicular enters and leaves the closed outline in turn.
    chords = crossings[np.lexsort(crossings.T[::-1])].reshape(-1, 2, 2)
    return chords[np.argmax(chords[:, 1, 1] - chords[:, 0, 1])] @ frame + diameter[0]
