"""The largest distances between vertices of a mask's mesh.

A vertex lies midway between a voxel of the mask and a neighbour outside it. The farthest pair are corners
of the convex hull, so a point between two others never needs comparing.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from analysis.imaging.volume import Triple

# Points compared at a time. For fewer than this, finding the hull costs more than it saves.
_BLOCK = 256


@dataclass(frozen=True)
class Diameters:
    """In mm: in any direction, and between vertices that share a slice, a row or a column index."""

    overall: float
    in_slice: float
    in_row: float
    in_column: float


def maximum_diameters(mask: NDArray[np.bool_], spacing: Triple) -> Diameters:
    """For a non-empty mask indexed (slice, row, column)."""
    padded = np.pad(mask, 1)
    ends = np.concatenate([_line_ends(padded, axis, beyond=0.5) for axis in range(3)])
    planar = (
        _planar_diameter(np.concatenate([ends, _between_layers(padded, axis)]) * spacing, axis)
        for axis in range(3)
    )
    return Diameters(_diameter(ends * spacing), *planar)


def _line_ends(padded: NDArray[np.bool_], axis: int, *, beyond: float) -> NDArray[np.float64]:
    """For every line along `axis`, the points `beyond` its first and last filled voxels."""
    filled = padded.any(axis=axis)
    lines = np.argwhere(filled).astype(float)
    first = padded.argmax(axis=axis)[filled] - beyond
    last = padded.shape[axis] - 1 - np.flip(padded, axis).argmax(axis=axis)[filled] + beyond
    return np.concatenate([np.insert(lines, axis, end, axis=1) for end in (first, last)])


def _between_layers(padded: NDArray[np.bool_], axis: int) -> NDArray[np.float64]:
    """The vertices between layers of voxels, which share planes of their own: those outermost in a line."""
    crossings = np.diff(padded, axis=axis)
    along = 1 if axis == 2 else 2
    ends = _line_ends(crossings, along, beyond=0.0)
    ends[:, axis] += 0.5
    return ends


def _planar_diameter(points: NDArray[np.float64], axis: int) -> float:
    points = points[np.argsort(points[:, axis])]
    starts = np.flatnonzero(np.diff(points[:, axis], prepend=-np.inf))
    stops = np.append(starts[1:], len(points))
    centres = (np.maximum.reduceat(points, starts) + np.minimum.reduceat(points, starts)) / 2
    radii = np.linalg.norm(points - np.repeat(centres, stops - starts, axis=0), axis=1)
    bounds = 2 * np.maximum.reduceat(radii, starts)
    longest = 0.0
    for plane in np.argsort(-bounds):
        if bounds[plane] <= longest:
            break
        longest = _diameter(np.delete(points[starts[plane] : stops[plane]], axis, axis=1), longest)
    return longest


def _diameter(points: NDArray[np.float64], at_least: float = 0.0) -> float:
    """The largest distance between two points, or `at_least` if that is more."""
    radii = np.linalg.norm(points - (points.min(axis=0) + points.max(axis=0)) / 2, axis=1)
    at_least = max(at_least, float(np.linalg.norm(points - points[radii.argmax()], axis=1).max()))
    # Two points are no farther apart than the sum of their distances from the centre.
    hopeful = radii + radii.max() > at_least
    points, radii = points[hopeful], radii[hopeful]
    if len(points) > _BLOCK:
        # Joggling lets Qhull take points that lie in one line or plane.
        corners = ConvexHull(points, qhull_options="QJ").vertices
        points, radii = points[corners], radii[corners]
    outermost_first = np.argsort(-radii)
    points, radii = points[outermost_first], radii[outermost_first]
    longest = at_least
    for start in range(0, len(points), _BLOCK):
        partners = points[start:][radii[start:] + radii[start] > longest]
        longest = math.sqrt(cdist(partners[:_BLOCK], partners, "sqeuclidean").max(initial=longest**2))
    return longest
