"""The ovarian study's 105 features of small blocks: Fourier, cosine, wavelet and gray-level difference.

Each method turns a block into a few numbers. Those rows, one per block, are then summarised.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from analysis.features.measures import prefixed, summary
from analysis.features.surroundings import Surroundings

Array = NDArray[np.floating]

GROUPS = ("fft", "dct", "wavelet", "gldiff1", "gldiff2", "gldiff3", "gldiff4")
MEASURES = (
    *("correlation", "energy", "entropy", "kurtosis", "maximum", "minimum", "range", "mean", "median"),
    *("rms", "skewness", "sd", "sum_deviation", "mean_deviation", "uniformity"),
)
# A block overhangs the lesion's box by up to 4 pixels, and denoising reads 2 more.
MARGIN = 6

_HISTOGRAM_BINS = 32
# (rows, columns) for the paper's (dx, dy) of (0, d), (-d, d), (d, 0) and (-d, -d), with d = 4.
_DISPLACEMENTS = ((4, 0), (4, -4), (0, 4), (-4, -4))
_DIFFERENCE_LEVELS = 8
_LEVEL_HU = 2
# Far under any real signal, and far over what rounding leaves of none.
_ROUNDING = 1e-9


def block_features(around: Surroundings) -> dict[str, float]:
    """`around` has a margin of `MARGIN`."""
    image = _denoised(around.image)
    blocks = _blocks(image, around.mask, 8)
    groups = {
        "fft": _measures(_fourier(_blocks(image, around.mask, 9))),
        "dct": _measures(_cosine(blocks)),
        "wavelet": _measures(_wavelet(blocks)),
    }
    for number, displacement in enumerate(_DISPLACEMENTS, start=1):
        shares = _difference_shares(blocks, displacement)
        # One block's shares take few values, so the matrix's minimum and median are alike for all lesions.
        low, median, high = np.percentile(shares.mean(axis=0), [0, 50, 100])
        ranked = {"minimum": low, "median": median, "maximum": high, "range": high - low}
        groups[f"gldiff{number}"] = _measures(shares) | ranked
    return prefixed(groups)


def _denoised(image: Array) -> Array:
    image = np.array([_median_of_nine(plane) for plane in image])
    for axis in (1, 2):
        image = ndimage.correlate1d(image, [0.25, 0.5, 0.25], axis)
    return image


def _median_of_nine(plane: Array) -> Array:
    """As `ndimage.median_filter(plane, 3)`, but quicker, since each column of three is sorted once."""
    padded = np.pad(plane, 1, mode="edge")
    above, here, below = padded[:-2], padded[1:-1], padded[2:]
    lowest = np.minimum.reduce(_three_across(np.maximum(np.maximum(above, here), below)))
    highest = np.maximum.reduce(_three_across(np.minimum(np.minimum(above, here), below)))
    return _middle(lowest, _middle(*_three_across(_middle(above, here, below))), highest)


def _three_across(plane: Array) -> tuple[Array, Array, Array]:
    return plane[:, :-2], plane[:, 1:-1], plane[:, 2:]


def _middle(first: Array, second: Array, third: Array) -> Array:
    return np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third))


def _blocks(image: Array, mask: NDArray[np.bool_], side: int) -> Array:
    """From a grid centred on the lesion, the blocks that hold half as much of it as the fullest, or more."""
    rows, columns = (math.ceil((size - 2 * MARGIN) / side) for size in mask.shape[1:])
    top, left = (mask.shape[1] - rows * side) // 2, (mask.shape[2] - columns * side) // 2
    window = np.s_[:, top : top + rows * side, left : left + columns * side]
    pixels, inside = (
        array[window].reshape(-1, rows, side, columns, side).swapaxes(2, 3) for array in (image, mask)
    )
    filled = inside.sum(axis=(3, 4))
    return np.asarray(pixels[2 * filled >= filled.max()], dtype=np.float64)


def _fourier(blocks: Array) -> Array:
    """The spread of magnitudes in an inner and an outer ring, in each of two quarters of the spectrum."""
    magnitudes = np.abs(fft.fftshift(fft.fft2(blocks), axes=(1, 2)))
    down, across = np.mgrid[-4:5, -4:5]
    radius = np.hypot(down, across)
    quarters = ((across > 0) & (down >= 0), (across <= 0) & (down > 0))
    rings = (radius < 2.5, (radius > 2.5) & (radius < 4.5))
    return np.column_stack(
        [magnitudes[:, quarter & ring].std(axis=1, ddof=1) for quarter in quarters for ring in rings]
    )


def _cosine(blocks: Array) -> Array:
    coefficients: Array = fft.dctn(blocks, axes=(1, 2), norm="ortho")
    return coefficients[:, [0, 0, 1, 2, 1, 0], [0, 1, 0, 0, 1, 2]]


def _wavelet(blocks: Array) -> Array:
    """Log RMS of two sequences and their six Haar sub-bands. A block with an empty band has no logarithm."""
    pixels = blocks.reshape(-1, 64)
    bands = []
    for sequence in (pixels[:, :48], pixels[:, -48:]):
        low, high = _haar(sequence)
        bands += [sequence, low, high, *_haar(low), *_haar(high)]
    rms: Array = np.column_stack([np.sqrt(np.square(band).mean(axis=1)) for band in bands])
    return np.log(rms[rms.min(axis=1) > _ROUNDING])


def _haar(sequences: Array) -> tuple[Array, Array]:
    even, odd = sequences[:, ::2], sequences[:, 1::2]
    return (even + odd) / math.sqrt(2), (even - odd) / math.sqrt(2)


def _difference_shares(blocks: Array, displacement: tuple[int, int]) -> Array:
    """The share of a block's pixel pairs at each level of difference. Larger differences fall in none."""
    here, there = (
        [slice(max(sign * step, 0), 8 + min(sign * step, 0)) for step in displacement] for sign in (-1, 1)
    )
    levels = np.abs(blocks[:, *here] - blocks[:, *there]) // _LEVEL_HU
    return np.column_stack([(levels == level).mean(axis=(1, 2)) for level in range(_DIFFERENCE_LEVELS)])


def _measures(matrix: Array) -> dict[str, float]:
    if not matrix.size:
        return dict.fromkeys(MEASURES, math.nan)
    matrix = np.where(np.abs(matrix) < _ROUNDING, 0.0, matrix)
    values = matrix.ravel()
    left, right = matrix[:, :-1].ravel(), matrix[:, 1:].ravel()
    correlation = np.corrcoef(left, right)[0, 1] if np.ptp(left) and np.ptp(right) else math.nan
    return summary(values, np.histogram(values, _HISTOGRAM_BINS)[0]) | {"correlation": correlation}
