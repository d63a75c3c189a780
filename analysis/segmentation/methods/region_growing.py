"""Multilayer topographic region growing with Canny edges, carried from the marked slice to the lesion's ends.

Each slice gets a terrain: the evidence of its grey values plus the shape expected there, which comes from
the reader's lines on the marked slice and from the slice before on the others. Lengths are in radii, as in
`Patch`. docs/methods/segmentation.md describes the method and how its constants were chosen.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from analysis.segmentation.growing.contrast import Density, GreyScale, Section, density, evidence
from analysis.segmentation.growing.layers import depth_inside, grow, rounded, without_holes
from analysis.segmentation.growing.sides import side_widths
from analysis.segmentation.methods.ellipsoid import cross_section
from analysis.segmentation.patch import Field, Mask, Patch

# The marked slice.
EXPECTED_WIDTH = 0.7
CORE_LENGTH = 0.85
CORE_WIDTH = 0.5
RIM_PLACE = 0.8
RIM_WIDTH = 0.15
RIM_WEIGHT = 0.7
LEEWAY = 0.45
LEEWAY_WITH_SHORT_AXIS = 0.2
LINE_PULL = 1.2
LONGEST_CHORD = 0.97
WALL = 15.0
BAND_START = 0.15
BAND_END = 0.5

# The other slices.
EXPECTED_HEIGHT = 1.08
STEEPEST_TAPER = 1.75
LEEWAY_INWARD = 2.6
LEEWAY_OUTWARD = 0.56
MOST_TRUST_IN_SHAPE = 0.5
LONGEST_CHORD_ELSEWHERE = 1.15
SEED_DEPTH = 0.2
FADE = 0.05
SMALLEST_AREA = 0.02
WAIST_AREA = 0.5
REGROWTH = 1.5
OUTSIDE = -0.5


@dataclass(frozen=True, eq=False)
class Start:
    """What the marked slice says of the lesion."""

    scale: GreyScale
    outline: Field
    lesion: Density
    around: Density
    likeness: Field


def segment(patch: Patch) -> Field:
    start = _marked_slice(patch)
    field = np.full(patch.image.shape, OUTSIDE, dtype=np.float32)
    field[patch.marked] = start.outline
    for indices in (range(patch.marked - 1, -1, -1), range(patch.marked + 1, len(field))):
        for index, outline in _follow(patch, start, indices):
            field[index] = outline
    return field


def _marked_slice(patch: Patch) -> Start:
    line, inside, rim, ring = _samples(patch)
    image, known = patch.image[patch.marked], patch.known[patch.marked]
    scale = GreyScale.fit(image, known, lesion=inside, around=ring)
    section = scale.prepare(image, known)
    expected, on_edges = _expected_depth(patch, section)
    shape = _shape_from_lines(patch, expected)
    beside = np.where(on_edges, _band(expected), ring)
    # A dead centre fills the core, but the rim, which the line crosses near its ends, makes the boundary.
    like_rim = RIM_WEIGHT * density(section, rim)
    lesion, around = np.maximum(density(section, inside), like_rim), density(section, ring)
    # The first outline gives better samples of the lesion and its surroundings than the line alone.
    for _ in range(2):
        likeness = evidence(section, lesion=lesion, around=around, band=beside, pixel=patch.pixel)
        region = grow(likeness + shape, line, section.edges)
        outline = rounded(without_holes(region | line), patch.pixel)
        depth = depth_inside(outline > 0, patch.pixel)
        lesion = np.maximum(density(section, depth > min(patch.pixel, depth.max() / 2)), like_rim)
        around = _blend(around, section, _band(depth), share=1)
    return Start(scale, outline, lesion, around, likeness)


def _samples(patch: Patch) -> tuple[Mask, Mask, Mask, Mask]:
    """The line, a core round it, the lesion's rim near its ends, and a ring beyond the lesion."""
    known = patch.known[patch.marked]
    width, middle = cross_section(patch, usual_width=EXPECTED_WIDTH)
    along, across = np.abs(patch.along), patch.across - middle
    line = (np.abs(patch.across) < 0.75 * patch.pixel) & (along < CORE_LENGTH)
    core = np.hypot(along / CORE_LENGTH, across / (CORE_WIDTH * width)) < 1
    rim = (np.abs(patch.across) < RIM_WIDTH) & (np.abs(along - RIM_PLACE) < 0.1)
    ring = (np.hypot(along, across / max(width, 0.9)) > 1.1) & (np.hypot(along, across) < 1.55)
    return line, _known_part(line | core, known), rim, _known_part(ring, known)


def _expected_depth(patch: Patch, section: Section) -> tuple[Field, Mask]:
    """Roughly the depth inside an ellipse on the lines, and the sides on which edges gave its width."""
    width, middle = cross_section(patch, usual_width=EXPECTED_WIDTH)
    found = side_widths(patch, section) if patch.short_axis is None else np.full_like(patch.along, np.nan)
    widths = np.nan_to_num(found, nan=width)
    return (1 - np.hypot(patch.along, (patch.across - middle) / widths)) * np.sqrt(widths), np.isfinite(found)


def _shape_from_lines(patch: Patch, depth: Field) -> Field:
    """High in the expected ellipse and on the long axis; steeply low where that would not be longest."""
    leeway = LEEWAY if patch.short_axis is None else LEEWAY_WITH_SHORT_AXIS
    on_line = np.exp(-((patch.across / 0.15) ** 2)) * np.clip((1 - np.abs(patch.along)) / 0.15, -1, 1)
    return depth / leeway + LINE_PULL * on_line - _wall(patch, LONGEST_CHORD)


def _wall(patch: Patch, longest_chord: float) -> Field:
    """A cost for pixels farther from either end of the long axis than `longest_chord` times its length."""
    chord = np.hypot(np.abs(patch.along) + 1, patch.across) / 2
    return WALL * np.maximum(chord - longest_chord, 0)


def _follow(patch: Patch, start: Start, indices: range) -> Iterator[tuple[int, Field]]:
    """The outline on each slice in turn, until the lesion ends."""
    region = start.outline > 0
    marked_area = narrowest = np.count_nonzero(region)
    radius = np.sqrt(marked_area / np.pi) * patch.pixel
    wall = _wall(patch, LONGEST_CHORD_ELSEWHERE)
    passed_over = start.likeness * ~region
    for steps, index in enumerate(indices, start=1):
        section = start.scale.prepare(patch.image[index], patch.known[index])
        depth = depth_inside(region, patch.pixel)
        band = _band(depth)
        around = _blend(start.around, section, band, share=0.5)
        likeness = evidence(section, lesion=start.lesion, around=around, band=band, pixel=patch.pixel)
        # What looked like the lesion on the slice before, yet was left out, is a neighbour.
        neighbours = ndimage.maximum_filter(passed_over, 3) * (depth < 0)
        fresh = likeness - np.clip(neighbours, 0, np.maximum(likeness, 0))
        shape = _shape_from_previous(depth, radius, steps, patch.slice_step)
        region = grow(fresh + shape - wall, depth > SEED_DEPTH * depth.max(), section.edges)
        area = np.count_nonzero(region)
        if area < SMALLEST_AREA * marked_area:
            return
        # Widening again after a waist is the start of something else.
        if narrowest < WAIST_AREA * marked_area and area > REGROWTH * narrowest:
            return
        narrowest = min(narrowest, area)
        outline = rounded(region, patch.pixel)
        region = outline > 0
        passed_over = likeness * ~ndimage.maximum_filter(region, 3)
        yield index, outline


def _shape_from_previous(depth: Field, radius: float, steps: int, slice_step: float) -> Field:
    """High inside the previous outline, once that has tapered as an ellipsoid would."""
    height = EXPECTED_HEIGHT * radius
    heights = np.array([steps - 1, steps]) * slice_step / height
    # Past the point where an ellipse is that steep, its tangent continues.
    bend = STEEPEST_TAPER / np.hypot(1, STEEPEST_TAPER)
    before, now = np.sqrt(1 - np.minimum(heights, bend) ** 2) - STEEPEST_TAPER * np.maximum(heights - bend, 0)
    expected = (depth - radius * (before - now)) / np.sqrt(slice_step)
    inward = np.minimum(expected / LEEWAY_INWARD, MOST_TRUST_IN_SHAPE)
    return (np.where(expected > 0, inward, expected / LEEWAY_OUTWARD) - FADE * heights[1]).astype(np.float32)


def _band(depth: Field) -> Mask:
    return (depth < -BAND_START) & (depth > -BAND_END)


def _blend(around: Density, section: Section, band: Mask, *, share: float) -> Density:
    seen = density(section, band)
    return around + share * (seen - around) if seen.any() else around


def _known_part(pixels: Mask, known: Mask) -> Mask:
    """Never empty: in a scan that barely holds the lesion, every known pixel stands in."""
    return pixels & known if (pixels & known).any() else known
