"""Counts over neighbouring voxels, as pyradiomics' C routines give them, in whole-array steps.

Grey levels start at 1, and are 0 outside the lesion. `directions` holds one of each opposite pair.
"""

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer]


def run_counts(levels: Integers, directions: Integers) -> NDArray[np.float64]:
    """By level less one, length less one, and direction."""
    flat, steps = _flattened(levels, directions)
    top, longest = int(flat.max()), max(levels.shape)
    counts = np.zeros((top, longest, len(steps)))
    for index, step in enumerate(steps):
        # Every line in this direction, one after another, with background between them.
        lines = np.concatenate([flat, np.zeros(-len(flat) % step, flat.dtype)]).reshape(-1, step).T.ravel()
        lasts = np.flatnonzero(lines[:-1] != lines[1:])
        # Only background is longer than the box.
        keys = lines[lasts] * np.intp(longest) + np.minimum(np.diff(lasts, prepend=-1), longest) - 1
        found = np.bincount(keys, minlength=(top + 1) * longest).reshape(-1, longest)[1:]
        if found[:, 1:].any() or _any_in_line(levels, directions[index]):
            counts[..., index] = found
    return counts


def dependence_counts(levels: Integers, directions: Integers, tolerance: int) -> NDArray[np.float64]:
    """By level less one, and by the number of neighbours within `tolerance` of that level."""
    flat, steps = _flattened(levels, directions)
    inside, width = flat > 0, 2 * len(steps) + 1
    alike = np.zeros(flat.shape, np.min_scalar_type(width))
    for step in steps:
        here, there = flat[:-step], flat[step:]
        pairs = (np.maximum(here, there) - np.minimum(here, there) <= tolerance) & inside[:-step]
        pairs &= inside[step:]
        alike[:-step] += pairs
        alike[step:] += pairs
    keys = (flat[inside] - 1) * np.intp(width) + alike[inside]
    return np.bincount(keys, minlength=int(flat.max()) * width).reshape(-1, width).astype(float)


def tone_differences(levels: Integers, directions: Integers) -> NDArray[np.float64]:
    """By level less one, the sum of its voxels' distances from the mean level of their neighbours."""
    flat, steps = _flattened(levels, directions)
    inside = flat > 0
    totals, counts = (_neighbour_sums(each, steps)[inside] for each in (flat, inside))
    own = flat[inside]
    distances = np.abs(own - totals / np.maximum(counts, 1)) * (counts > 0)
    return np.bincount(own, distances)[1:].astype(float)


def _neighbour_sums(flat: NDArray[np.generic], steps: list[int]) -> Integers:
    values = flat.astype(np.min_scalar_type(int(flat.max()) * max(2 * len(steps), 1)))
    sums = np.zeros_like(values)
    for step in steps:
        sums[:-step] += values[step:]
        sums[step:] += values[:-step]
    return sums


def _flattened(levels: Integers, directions: Integers) -> tuple[Integers, list[int]]:
    """With a border, so that a direction is one step through the flat array that never wraps round."""
    reach = int(np.abs(directions).max(initial=1))
    padded = np.zeros(np.add(levels.shape, 2 * reach), np.min_scalar_type(int(levels.max())))
    padded[(slice(reach, -reach),) * levels.ndim] = levels
    return padded.ravel(), np.abs(directions @ padded.strides // padded.itemsize).tolist()


def _any_in_line(levels: Integers, direction: Integers) -> bool:
    """pyradiomics leaves out a direction in which no line meets the lesion twice."""
    places, axis = np.argwhere(levels), int(np.flatnonzero(direction)[0])
    starts = places - places[:, axis, None] * direction[axis] * direction
    return len(np.unique(starts, axis=0)) < len(places)
