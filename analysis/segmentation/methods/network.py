"""A small 3D network prompted by the reader's line. docs/model-cards/lesion.md describes it."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.special import expit

from analysis.errors import InputError
from analysis.imaging.volume import Volume
from analysis.segmentation import frame
from analysis.segmentation.patch import Field, Patch
from analysis.segmentation.runtime import shipped_network

# Every way of mirroring the frame's three axes, all of which leave the line where it is.
MIRRORINGS = [tuple(axis - 3 for axis in range(3) if chosen[axis]) for chosen in np.ndindex(2, 2, 2)]
# Both were chosen on the validation patients. At a half, outlines run small.
THRESHOLD = 0.42
LEAST_CERTAINTY = 0.72


def check_scan(volume: Volume) -> None:
    """Refuse values that are plainly not HU: rescaled to near zero, or bright with nothing below water."""
    sample = volume.voxels[tuple(slice(None, None, size // 24 + 1) for size in volume.voxels.shape)]
    values = sample[np.isfinite(sample)].astype(float)
    if not values.size or not np.ptp(values):
        return
    if np.abs(values).max() < 15 or (values.min() >= 0 and np.percentile(values, 90) > 600):
        raise InputError(
            f"The network needs a CT in Hounsfield units, and this scan's values run from about "
            f"{values.min():.4g} to {values.max():.4g}. The method region-growing takes any units."
        )


def segment(patch: Patch) -> Field:
    """The probability of lesion, less the threshold."""
    inputs = frame.network_inputs(_onto_frame(patch), patch.short_axis)
    probability = np.mean([_predict(inputs, axes) for axes in MIRRORINGS], axis=0)
    return _onto_patch(_marked_piece(probability), patch) - np.float32(THRESHOLD)


def doubts(patch: Patch, field: Field) -> list[str]:
    if certainty(patch, field) < LEAST_CERTAINTY:
        return ["The network is unsure where much of this lesion's edge lies."]
    return []


def certainty(patch: Patch, field: Field) -> float:
    """The Dice between a strict and a generous reading of the probabilities, within the scan."""
    probability = field[patch.known] + THRESHOLD
    strict, generous = np.count_nonzero(probability > 0.7), np.count_nonzero(probability > 0.15)
    return 2 * int(strict) / max(int(strict + generous), 1)


def _predict(inputs: Field, mirrored: tuple[int, ...]) -> Field:
    [logits] = shipped_network("lesion").run(None, {"inputs": np.flip(inputs, mirrored)[None].copy()})
    return np.flip(expit(logits[0]), mirrored)


def _marked_piece(probability: Field) -> Field:
    """Without the pieces that the line does not cross, and never without some of the line."""
    on_line = np.zeros(frame.SHAPE, bool)
    on_line[frame.MARKED] = np.hypot(frame.ALONG, frame.ACROSS / 0.2) < 1
    pieces, _ = ndimage.label(probability > THRESHOLD)
    if not pieces[on_line].any():
        return np.maximum(probability * (pieces == 0), on_line * np.float32(0.6))
    return probability * ((pieces == 0) | np.isin(pieces, pieces[on_line]))


def _onto_frame(patch: Patch) -> Field:
    image = np.clip(_filled(patch), -1024, 3072)
    image = frame.smoothed_for_frame(image, [patch.slice_step, patch.pixel, patch.pixel])
    start, down, right = (
        np.array([patch.along[at], patch.across[at]], float) for at in ((0, 0), (-1, 0), (0, -1))
    )
    steps = np.array([down - start, right - start]) / (np.array(patch.along.shape)[:, None] - 1)
    points = np.stack(np.broadcast_arrays(frame.ALONG, frame.ACROSS), axis=-1)
    rows, columns = np.moveaxis((points - start) @ np.linalg.inv(steps), -1, 0)
    return _interpolate(image, patch.marked + frame.HEIGHTS / patch.slice_step, rows, columns)


def _filled(patch: Patch) -> Field:
    """Unknown voxels repeat the nearest known one, as they do where a scan ends in training."""
    if np.array_equal(patch.known, patch.in_scan):
        return patch.image
    nearest = ndimage.distance_transform_edt(~patch.known, return_distances=False, return_indices=True)
    return patch.image[tuple(nearest)]


def _onto_patch(probability: Field, patch: Patch) -> Field:
    # An empty border closes a lesion that runs out of the frame.
    heights = np.pad(frame.HEIGHTS, 1, mode="reflect", reflect_type="odd")
    planes = np.interp(patch.heights, heights, np.arange(len(heights)))
    rows, columns = ((place - frame.OFFSETS[0]) / frame.PIXEL + 1 for place in (patch.across, patch.along))
    return _interpolate(np.pad(probability, 1), planes, rows, columns)


def _interpolate(
    values: Field, planes: NDArray[np.floating], rows: NDArray[np.floating], columns: NDArray[np.floating]
) -> Field:
    """Linearly, repeating the edges. Every plane is sampled at the same rows and columns."""
    across = np.zeros((len(values), *rows.shape), np.float32)
    for row, row_share in _either_side(rows, values.shape[1]):
        for column, column_share in _either_side(columns, values.shape[2]):
            across += values[:, row, column] * (row_share * column_share)
    below, above = (
        across[plane] * share[:, None, None] for plane, share in _either_side(planes, len(values))
    )
    return below + above


def _either_side(places: NDArray[np.floating], size: int) -> list[tuple[NDArray[np.intp], Field]]:
    """The index below each place and the one above it, each with its share."""
    below, beyond = np.divmod(np.clip(places, 0, size - 1), 1)
    index, share = below.astype(np.intp), beyond.astype(np.float32)
    return [(index, 1 - share), (np.minimum(index + 1, size - 1), share)]
