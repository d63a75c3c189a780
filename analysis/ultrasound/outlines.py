"""A reader's outlines: for each frame, one polygon of (across, depth) points in mm, or an empty list."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.ultrasound.frames import Acquisition

MAX_POINTS = 2000
# Rounding on a screen can put a point on the frame's edge just outside it.
_EDGE_MM = 0.1

Polygons = list[list[list[float]]]


def check_polygons(polygons: Any, shape: Sequence[int], acquisition: Acquisition) -> Polygons:
    """The polygons as plain lists of floats, if they can be filled. `shape` is (frame, line, sample)."""
    frames, lines, samples = shape
    if not isinstance(polygons, list | tuple) or len(polygons) != frames:
        raise InputError(f"Give one outline for each of the {frames} frames, empty where there is no tumour.")
    size = lines * acquisition.line_spacing_mm, samples * acquisition.sample_spacing_mm
    checked = [_points(polygon, size, number) for number, polygon in enumerate(polygons, start=1)]
    for number, points in enumerate(checked, start=1):
        if points and not _filled(points, (lines, samples), acquisition).any():
            raise InputError(f"The outline on frame {number} encloses nothing.")
    if not any(checked):
        raise InputError("Outline the tumour on at least one frame.")
    return checked


def fill(polygons: Any, shape: Sequence[int], acquisition: Acquisition) -> NDArray[np.bool_]:
    """True (frame, line, sample) where a sample's centre is inside the polygon, by the even-odd rule."""
    masks = np.zeros(tuple(shape), bool)
    for mask, points in zip(masks, check_polygons(polygons, shape, acquisition), strict=True):
        if points:
            mask[:] = _filled(points, mask.shape, acquisition)
    return masks


def _points(polygon: Any, size_mm: tuple[float, float], frame: int) -> list[list[float]]:
    subject = f"The outline on frame {frame}"
    if not isinstance(polygon, list | tuple) or not (len(polygon) == 0 or 3 <= len(polygon) <= MAX_POINTS):
        raise InputError(f"{subject} needs from 3 to {MAX_POINTS:,} points.")
    for point in polygon:
        if not (isinstance(point, list | tuple) and len(point) == 2 and all(map(_is_number, point))):
            raise InputError(f"{subject} has a point that is not two numbers: across and depth, in mm.")
        if not all(-_EDGE_MM <= mm <= side + _EDGE_MM for mm, side in zip(point, size_mm, strict=True)):
            raise InputError(f"{subject} leaves the frame, which is {size_mm[0]:.1f} × {size_mm[1]:.1f} mm.")
    return [[float(across), float(depth)] for across, depth in polygon]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _filled(points: list[list[float]], shape: tuple[int, ...], acquisition: Acquisition) -> NDArray[np.bool_]:
    """Going down each line, every edge that crosses it switches between outside and inside."""
    lines, samples = shape
    x, z = (np.array(points) / (acquisition.line_spacing_mm, acquisition.sample_spacing_mm)).T
    next_x, next_z = np.roll(x, -1), np.roll(z, -1)
    every_line = np.arange(lines)[:, np.newaxis]
    line, edge = np.nonzero((x <= every_line) != (next_x <= every_line))
    depth = z[edge] + (line - x[edge]) / (next_x - x)[edge] * (next_z - z)[edge]
    switches = np.zeros((lines, samples + 1), bool)
    np.logical_xor.at(switches, (line, np.ceil(depth).clip(0, samples).astype(int)), True)
    return np.logical_xor.accumulate(switches[:, :-1], axis=1)
