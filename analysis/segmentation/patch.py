"""The neighbourhood of a marked lesion on a working grid, and the way back to the scan's grid.

The working grid has square pixels and a size set by the reader's line, so that a method sees small and
large lesions alike and takes about the same time on both.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.imaging.volume import Region, Volume
from analysis.segmentation.marking import Marking
from analysis.segmentation.unknown import is_measured

Field = NDArray[np.float32]
Mask = NDArray[np.bool_]

PIXELS_ALONG_LINE = (28, 56)
# How far the patch reaches from the line's middle, in lengths of the line.
REACH_IN_PLANE = 0.85
REACH_ACROSS_SLICES = 1.5


@dataclass(frozen=True, eq=False)
class Sampling:
    """Where the working grid lies along one axis of the scan, in the scan's voxel indices."""

    positions: NDArray[np.float64]
    step: float
    scan_size: int

    @cached_property
    def span(self) -> slice:
        first, last = np.floor(self.positions[0]), np.ceil(self.positions[-1])
        return slice(max(int(first), 0), min(int(last) + 1, self.scan_size))

    @property
    def middle(self) -> int:
        return int(np.clip(round(self.positions.mean()), 0, self.scan_size - 1))

    @property
    def in_scan(self) -> Mask:
        return (self.positions >= -0.5) & (self.positions <= self.scan_size - 0.5)

    def from_scan(self) -> Field:
        """Weights that interpolate, or average where the working grid is the coarser."""
        voxels = np.arange(self.span.start, self.span.stop)
        return _tent_weights(self.positions, voxels, max(self.step, 1))

    def to_scan(self) -> Field:
        return _tent_weights(np.arange(self.span.start, self.span.stop), self.positions, self.step)


@dataclass(frozen=True, eq=False)
class Patch:
    """What a method works on.

    Attributes
    ----------
    image, known
        Values by (slice, row, column), and where the scan really has them.
    marked
        The slice of `image` that holds the lines.
    pixel, slice_step
        The grid's steps in radii, a radius being half the long axis.
    along, across
        Each pixel's place in radii. The long axis runs from (-1, 0) to (1, 0).
    short_axis
        Its ends as (along, across), if it was drawn.
    """

    image: Field
    known: Mask
    marked: int
    pixel: float
    slice_step: float
    along: Field
    across: Field
    short_axis: NDArray[np.float64] | None
    marking: Marking
    samplings: tuple[Sampling, ...]

    @property
    def heights(self) -> NDArray[np.float64]:
        """Each slice's distance from the marked one, in radii."""
        return np.arange(-self.marked, self.marked + 1, dtype=np.float64) * self.slice_step

    @property
    def in_scan(self) -> Mask:
        return _in_scan(self.samplings)

    def to_region(self, field: Field) -> Region:
        """The scan's voxels where a smooth field on the working grid is positive."""
        mask = _resample(field, [sampling.to_scan() for sampling in self.samplings]) > 0
        if not mask.any():
            # A lesion smaller than a voxel is the voxel at the middle of its line.
            mask[tuple(sampling.middle - sampling.span.start for sampling in self.samplings)] = True
        back = np.argsort(self.marking.order)
        first, second, third = (self.samplings[axis].span.start for axis in back)
        return Region.from_mask(mask.transpose(back), (first, second, third))


def cut_patch(volume: Volume, marking: Marking) -> Patch:
    voxels = volume.voxels.transpose(marking.order)
    spacing = np.take(volume.geometry.spacing, marking.order)
    length, radius = marking.length_mm, marking.length_mm / 2
    pixel_mm = np.clip(spacing[1:].min(), length / PIXELS_ALONG_LINE[1], length / PIXELS_ALONG_LINE[0])
    slice_mm = spacing[0] * max(1, round(1.5 * pixel_mm / spacing[0]))
    centre = np.array([marking.slice_index, *marking.centre / spacing[1:]])
    reaches = length * np.array([REACH_ACROSS_SLICES, REACH_IN_PLANE, REACH_IN_PLANE])
    steps = np.array([slice_mm, pixel_mm, pixel_mm])
    samplings = tuple(
        Sampling(middle + step * np.arange(-count, count + 1), step, size)
        for middle, step, count, size in zip(
            centre, steps / spacing, np.ceil(reaches / steps - 1e-6), voxels.shape, strict=True
        )
    )
    image, known = _sample(voxels, samplings)
    points = np.stack(np.meshgrid(samplings[1].positions, samplings[2].positions, indexing="ij"), axis=-1)
    along, across = np.moveaxis(marking.along_and_across(points * spacing[1:]), -1, 0).astype(np.float32)
    marked = len(image) // 2
    if not known[marked][np.hypot(along, across) < 1].any():
        raise InputError("The scan holds no finite values at the long axis.")
    return Patch(
        image=image,
        known=known,
        marked=marked,
        pixel=float(pixel_mm / radius),
        slice_step=float(slice_mm / radius),
        along=along,
        across=across,
        short_axis=None if marking.short_axis is None else marking.along_and_across(marking.short_axis),
        marking=marking,
        samplings=samplings,
    )


def _in_scan(samplings: tuple[Sampling, ...]) -> Mask:
    slices, rows, columns = (sampling.in_scan for sampling in samplings)
    return slices[:, None, None] & rows[:, None] & columns


def _sample(voxels: NDArray[np.generic], samplings: tuple[Sampling, ...]) -> tuple[Field, Mask]:
    crop = voxels[tuple(sampling.span for sampling in samplings)]
    weights = [sampling.from_scan() for sampling in samplings]
    known = _in_scan(samplings)
    measured = is_measured(crop)
    if measured.all():
        return _resample(crop, weights), known
    share = _resample(measured, weights)
    image = _resample(np.where(measured, crop, 0), weights)
    image /= np.maximum(share, 1e-6)
    return image, known & (share > 0.5)


def _resample(values: NDArray[np.generic], weights: list[Field]) -> Field:
    # A slice at a time, so that a large crop is never copied whole.
    planes = np.stack([weights[1] @ plane.astype(np.float32) @ weights[2].T for plane in values])
    return np.tensordot(weights[0], planes, axes=1)


def _tent_weights(targets: NDArray[np.number], sources: NDArray[np.number], width: float) -> Field:
    """A (target, source) matrix of linear interpolation that repeats the values at either end."""
    distances = np.abs(np.clip(targets, sources[0], sources[-1])[:, None] - sources)
    weights = np.maximum(1 - distances / width, 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
