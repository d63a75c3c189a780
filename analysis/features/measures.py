"""The statistics that the ovarian and immunotherapy sets share."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from skimage.measure import label

from analysis.features.texture import TEXTURES, GreyLevels


def summary(values: NDArray[np.floating], counts: NDArray[np.intp]) -> dict[str, float]:
    """Of a non-empty vector, whose histogram is `counts`."""
    # Rounding in the mean would give equal values a spread, and so a skewness.
    deviations = values - values.mean() if np.ptp(values) else np.zeros_like(values)
    squares = deviations * deviations
    moment = squares.mean()
    variance = ratio(squares.sum(), values.size - 1)
    energy = np.square(values).sum()
    shares = counts[counts > 0] / values.size
    return {
        "maximum": values.max(),
        "minimum": values.min(),
        "range": np.ptp(values),
        "sum": values.sum(),
        "mean": values.mean(),
        "median": float(np.median(values)),
        "variance": variance,
        "sd": math.sqrt(variance),
        "sum_deviation": np.abs(deviations).sum(),
        "mean_deviation": np.abs(deviations).mean(),
        "skewness": ratio((squares * deviations).mean(), moment**1.5),
        "kurtosis": ratio((squares * squares).mean(), moment**2),
        "energy": energy,
        "rms": math.sqrt(energy / values.size),
        "entropy": np.sum(shares * np.log2(1 / shares)),
        "uniformity": np.square(shares).sum(),
    }


def texture(family: str, levels: GreyLevels, names: Iterable[str]) -> dict[str, float]:
    """Some of a pyradiomics class's features, all undefined where no two voxels touch."""
    in_a_row = (levels.mask[..., 1:] & levels.mask[..., :-1]).any()
    if not in_a_row and label(levels.mask).max() == levels.counts.sum():
        return dict.fromkeys(names, math.nan)
    return TEXTURES[family](levels).features(list(names))


def mean_and_sd(values: NDArray[np.float64]) -> tuple[float, float]:
    return ratio(values.sum(), values.size), values.std(ddof=1) if values.size > 1 else math.nan


def ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else math.nan


def prefixed(groups: dict[str, dict[str, float]]) -> dict[str, float]:
    return {f"{group}_{name}": value for group, values in groups.items() for name, value in values.items()}
