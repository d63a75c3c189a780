"""Masks as runs of pixels, the form in which the reading room fetches and edits them."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.imaging.volume import Region

# By slice, a flat list of (first pixel, length) pairs; pixels are counted row by row.
Runs = dict[int, list[int]]


def to_runs(region: Region, shape: tuple[int, int, int]) -> Runs:
    runs = {}
    for index, plane in enumerate(region.voxels, start=region.offset[0]):
        rows, columns = np.nonzero(np.diff(plane, axis=1, prepend=False, append=False))
        edges = (rows + region.offset[1]) * shape[2] + columns + region.offset[2]
        edges[1::2] -= edges[::2]
        runs[index] = edges.tolist()
    return runs


def with_slices(region: Region | None, slices: Runs, shape: tuple[int, int, int]) -> Region | None:
    """The region with these slices replaced, or None if nothing is left of it."""
    pieces = [Region.from_mask(plane[None], (index, 0, 0)) for index, plane in _planes(slices, shape)]
    if region:
        kept = region.voxels.copy()
        kept[np.isin(np.arange(len(kept)) + region.offset[0], list(slices))] = False
        pieces += [Region.from_mask(kept, region.offset)] if kept.any() else []
    if not pieces:
        return None
    first = np.min([piece.offset for piece in pieces], axis=0)
    last = np.max([np.add(piece.offset, piece.voxels.shape) for piece in pieces], axis=0)
    whole = np.zeros(last - first, dtype=bool)
    for piece in pieces:
        whole[Region(piece.voxels, tuple(np.subtract(piece.offset, first))).box] |= piece.voxels
    return Region(whole, tuple(first.tolist()))


def _planes(slices: Runs, shape: tuple[int, int, int]) -> Iterator[tuple[int, NDArray[np.bool_]]]:
    size = shape[1] * shape[2]
    for index, runs in slices.items():
        starts, lengths = runs[::2], runs[1::2]
        fits = len(starts) == len(lengths) and all(
            0 <= at < at + n <= size for at, n in zip(starts, lengths, strict=True)
        )
        if not (fits and 0 <= index < shape[0]):
            raise InputError("The painted region reaches outside the scan.")
        if sum(lengths) > size:
            raise InputError(f"The runs of a slice come to more than its {size:,} pixels.")
        if runs:
            plane = np.zeros(size, dtype=bool)
            for start, length in zip(starts, lengths, strict=True):
                plane[start : start + length] = True
            yield index, plane.reshape(shape[1:])
