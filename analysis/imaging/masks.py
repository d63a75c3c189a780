"""Masks from DICOM SEG and RTSTRUCT files, placed on a scan's grid by position."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.imaging.elements import DicomFile, Elements
from analysis.imaging.layout import Layout
from analysis.imaging.pixels import Pixels
from analysis.imaging.planes import Plane, read_plane

# A real contour crosses each row a few times.
MAX_CROSSINGS = 1_000_000
# In slices: how far a contour or frame may lie from the slice it belongs to.
_ON_SLICE = 0.25
# In pixels: how far an outline may reach past the centres of a slice's outermost ones.
_PAST_EDGE = 1.5
_OUTSIDE = "part of it lies outside the scan"

# A typed name can hold anything, so only these words of it are repeated.
_STRUCTURE_WORD = re.compile(
    r"gtv[pn]?|ctv|ptv|itv|tumou?r|lesion|mass|target|nontarget|nodule|node|lymph|metastasis|primary|necrosis"
    r"|liver|lung|kidney|spleen|pancreas|ovary|breast|brain|heart|bladder|prostate|rectum|aorta|vein|portal"
    r"|body|external|cord|left|right"
)

Mask = NDArray[np.uint8]


@dataclass(frozen=True)
class Structure:
    """One segment or contour set. `draw` fills it on the acquired slices of a layout."""

    kind: str
    number: int
    words: list[str]
    frame_of_reference_uid: str
    image_uids: set[str]
    series_uids: set[str]
    draw: Callable[[Layout], Mask]

    def __str__(self) -> str:
        return f"{self.kind} {self.number}" + (f" ({' '.join(self.words)})" if self.words else "")


def read_segments(file: DicomFile, pixels: Pixels) -> Iterator[Structure]:
    header, frames = file.elements, file.elements.per_frame()
    if len(frames) != pixels.count:
        raise InputError("the file does not give a position for each of its frames")
    is_label_map = header.text("SegmentationType") == "LABELMAP"
    half = max(header.integer("MaximumFractionalValue") or 1, 1) / 2
    all_images, series_uids = _references(header)
    owned: dict[int | None, list[int]] = defaultdict(list)
    for index, frame in enumerate(frames):
        owned[frame.integer("ReferencedSegmentNumber")].append(index)

    def filled_frames(number: int) -> Iterator[tuple[Elements, NDArray[np.bool_]]]:
        for index in range(len(frames)) if is_label_map else owned[number]:
            filled = pixels.frame(index) == number if is_label_map else pixels.frame(index) >= half
            if filled.any():
                yield frames[index], filled

    for segment in header.sequence("SegmentSequence"):
        if number := segment.integer("SegmentNumber"):  # 0 is a label map's background.
            sources = (
                item for index in owned[number] for item in frames[index].sequence("SourceImageSequence")
            )
            images = {item.text("ReferencedSOPInstanceUID") for item in sources}
            words, space = structure_words(segment.text("SegmentLabel")), header.text("FrameOfReferenceUID")
            draw = partial(_draw_frames, partial(filled_frames, number))
            yield Structure("Segment", number, words, space, images or all_images, series_uids, draw)


def read_contour_sets(file: DicomFile) -> Iterator[Structure]:
    header = file.elements
    contours: dict[int | None, list[Elements]] = defaultdict(list)
    for item in header.sequence("ROIContourSequence"):
        contours[item.integer("ReferencedROINumber")] += item.sequence("ContourSequence")
    all_images, series_uids = _references(header)
    for roi in header.sequence("StructureSetROISequence"):
        number = roi.integer("ROINumber") or 0
        closed = [item for item in contours[number] if item.text("ContourGeometricType").startswith("CLOSED")]
        images = {image for item in closed for image in item.find_text("ReferencedSOPInstanceUID")}
        words, space = structure_words(roi.text("ROIName")), roi.text("ReferencedFrameOfReferenceUID")
        yield Structure(
            "ROI", number, words, space, images or all_images, series_uids, partial(_draw_contours, closed)
        )


def _references(header: Elements) -> tuple[set[str], set[str]]:
    return header.find_text("ReferencedSOPInstanceUID"), header.find_text("SeriesInstanceUID")


def structure_words(name: str) -> list[str]:
    return [word for word in re.findall(r"[a-z]+", name.lower()) if _STRUCTURE_WORD.fullmatch(word)][:4]


def _draw_contours(contours: Sequence[Elements], layout: Layout) -> Mask:
    if not contours:
        raise InputError("it has no closed contours")
    mask = np.zeros(layout.acquired_shape, np.uint8)
    for contour in contours:
        values = contour.numbers("ContourData")
        if not values or len(values) % 3:
            raise InputError("a contour's points are unreadable")
        points = layout.geometry.to_index(np.reshape(values, (-1, 3)))
        index = int(layout.nearest_slices(points[:1, 0])[0])
        points -= layout.offsets[index]
        if np.abs(points[:, 0]).max() > _ON_SLICE:
            raise InputError("a contour does not lie on any slice of the scan")
        _check_in_view(points[:, 1:], layout)
        _toggle_inside(mask[index], points[:, 1:])
    _check_unstriped(mask)
    return mask


def _check_in_view(points: NDArray[np.float64], layout: Layout) -> None:
    """What is cut off at the edge of the slices would silently be missing from the volume."""
    if np.any(points < -_PAST_EDGE) or np.any(points > np.subtract(layout.plane.shape, 1) + _PAST_EDGE):
        raise InputError(_OUTSIDE)


def _check_unstriped(mask: Mask) -> None:
    """An outline from a reconstruction with wider steps would fill only every second or third slice."""
    filled = np.flatnonzero(mask.any(axis=(1, 2)))
    if len(filled) > 1 and all(b > a + 1 and (mask[a] & mask[b]).any() for a, b in pairwise(filled)):
        raise InputError("it skips slices of the scan, as if it were drawn on a series with wider steps")


def _toggle_inside(plane: Mask, polygon: NDArray[np.float64]) -> None:
    """Flip the pixels centred inside a (row, column) polygon, so that a contour in another is a hole."""
    # Rounding makes a vertex on a pixel centre fall the same way whatever the orientation.
    start = np.round(polygon, 6)
    end = np.roll(start, -1, axis=0)
    first, last = np.sort(np.ceil([start[:, 0], end[:, 0]]).clip(0, len(plane)).astype(int), axis=0)
    counts = last - first
    if not counts.any():
        return
    if counts.sum() > MAX_CROSSINGS:
        raise InputError(f"a contour crosses rows of pixels more than {MAX_CROSSINGS:,} times")
    edges = np.repeat(np.arange(len(start)), counts)
    rows = np.arange(len(edges)) - np.repeat(np.cumsum(counts) - last, counts)
    origin, change = start[edges], (end - start)[edges]
    columns = origin[:, 1] + (rows - origin[:, 0]) * change[:, 1] / change[:, 0]
    top, width = rows.min(), plane.shape[1]
    crossings = np.zeros((rows.max() + 1 - top, width + 1), np.uint8)
    np.bitwise_xor.at(crossings, (rows - top, np.ceil(columns).clip(0, width).astype(int)), 1)
    plane[top : top + len(crossings)] ^= np.bitwise_xor.accumulate(crossings, axis=1)[:, :width]


def _draw_frames(frames: Callable[[], Iterator[tuple[Elements, NDArray[np.bool_]]]], layout: Layout) -> Mask:
    mask, gives_step = np.zeros(layout.acquired_shape, np.uint8), False
    for header, filled in frames():
        plane, gives_step = read_plane(header), bool(header.number("SpacingBetweenSlices"))
        if abs(plane.axes[0] @ layout.plane.axes[0]) < 0.99999:
            raise InputError("its frames are not parallel to the scan's slices")
        for index in _slices_under(plane, header, layout):
            mask[index] |= _sampled(filled, plane, layout, index)
    if layout.is_resampled or not gives_step:
        _check_unstriped(mask)
    return mask


def _slices_under(plane: Plane, header: Elements, layout: Layout) -> list[int]:
    """The acquired slices whose centres lie in a frame: one, unless the SEG has a grid of its own."""
    geometry = layout.geometry
    height = geometry.to_index(plane.origin)[0]
    distances = layout.offsets[:, 0] - height
    nearest = int(np.abs(distances).argmin())
    spacing = abs(header.number("SpacingBetweenSlices") or 0) / geometry.spacing[0]
    is_on_slice = abs(distances[nearest]) <= _ON_SLICE
    if is_on_slice and (not spacing or layout.is_resampled):
        return [nearest]
    reach = (spacing or (header.number("SliceThickness") or 0) / geometry.spacing[0]) / 2
    if not -0.5 - reach <= height <= geometry.shape[0] - 0.5 + reach:
        raise InputError(_OUTSIDE)
    if reach <= 0:
        raise InputError("its frames lie between the scan's slices and have no thickness")
    # Half open, so that a slice on the border of two frames goes to one of them.
    under = np.flatnonzero((distances >= -reach - 0.01) & (distances < reach - 0.01)).tolist()
    if not under and not -0.5 <= height <= geometry.shape[0] - 0.5:
        raise InputError(_OUTSIDE)
    return under


def _sampled(filled: NDArray[np.bool_], plane: Plane, layout: Layout, index: int) -> NDArray[Any]:
    """A frame's nearest value at each pixel centre of an acquired slice."""
    corner = layout.geometry.to_patient(layout.offsets[index])
    to_frame = plane.axes[1:].T / plane.spacing
    start = (corner - plane.origin) @ to_frame
    if plane.has_grid_of(layout.plane) and np.abs(start).max() < 0.25:
        return filled
    down, across = (layout.plane.axes[1:] * np.array(layout.plane.spacing)[:, None]) @ to_frame
    _check_in_view((np.argwhere(filled) - start) @ np.linalg.inv([down, across]), layout)
    rows, columns = np.indices(layout.plane.shape, sparse=True)
    # The frame gets an empty border, for the pixels that fall outside it.
    nearest = tuple(
        np.floor(start[axis] + rows * down[axis] + columns * across[axis] + 1.5).clip(0, size + 1).astype(int)
        for axis, size in enumerate(filled.shape)
    )
    return np.pad(filled, 1)[nearest]
