"""Grey-level co-occurrence textures of a parametric map."""

import numpy as np
from scipy.ndimage import find_objects

from analysis.ultrasound.spectra import Array

LEVELS = 16
REACH = 4
OFFSETS = [(d * i, d * j) for d in range(1, REACH + 1) for i, j in ((0, 1), (1, 1), (1, 0), (1, -1))]


def co_occurrences(values: Array) -> Array:
    """A symmetric matrix that sums to one, for each offset that joins any two valid pixels."""
    valid = np.isfinite(values)
    inside = values[valid].astype(float)
    levels: Array = np.full(values.shape, LEVELS, np.uint16)  # one more level stands for "outside"
    levels[valid] = np.minimum((inside - inside.min()) / (np.ptp(inside) or 1) * LEVELS, LEVELS - 1)
    levels = levels[find_objects(valid.astype(np.int8))[0]]
    # With a margin on two sides, an offset is a plain shift of the flattened map.
    flat = np.pad(levels, ((0, REACH + 1), (0, REACH)), constant_values=LEVELS).ravel()
    width, size = levels.shape[1] + REACH, LEVELS + 1
    shifts = [down * width + along for down, along in OFFSETS]
    counts = np.array([np.bincount(flat[:-s] * size + flat[s:], minlength=size**2) for s in shifts])
    counts = counts.reshape(-1, size, size)[:, :LEVELS, :LEVELS]
    counts = (counts + counts.transpose(0, 2, 1))[counts.any(axis=(1, 2))]
    return counts / counts.sum(axis=(1, 2), keepdims=True)


def textures(values: Array) -> Array:
    """Contrast, correlation, energy and homogeneity of a 2D map that is NaN outside the region."""
    if not np.isfinite(values).any() or not len(p := co_occurrences(values)):
        return np.full(4, np.nan)
    level = np.arange(LEVELS)
    gap = np.abs(level - level[:, None])
    marginal = p.sum(axis=2)
    variance = (marginal * (level - (marginal @ level)[:, None]) ** 2).sum(axis=1)
    contrast = (p * gap**2).sum(axis=(1, 2))
    # In a symmetric matrix, contrast is twice the variance less twice the covariance. A flat map gets 1.
    correlation = 1 - contrast / (2 * np.maximum(variance, 1e-15))
    energy, homogeneity = (p**2).sum(axis=(1, 2)), (p / (1 + gap)).sum(axis=(1, 2))
    return np.mean([contrast, correlation, energy, homogeneity], axis=1)


def pooled_textures(frames: Array) -> Array:
    """`textures` over (frame, across, depth), with each frame weighted by its valid blocks."""
    found = np.array([textures(frame) for frame in frames])
    weights = np.isfinite(frames).sum(axis=(1, 2)) * np.isfinite(found[:, 0])
    return weights @ np.nan_to_num(found) / weights.sum() if weights.any() else np.full(4, np.nan)
