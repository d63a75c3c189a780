"""The ovarian study's 20 density features."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from analysis.features.lesion import Lesion
from analysis.features.measures import mean_and_sd, ratio, summary, texture
from analysis.features.surroundings import Surroundings
from analysis.features.texture import GreyLevels

DENSITY_NAMES = (
    *("sd", "mean", "median", "iso_intensity", "fluctuation_mean", "fluctuation_sd", "energy", "entropy"),
    *("mean_deviation", "sum_deviation", "contrast", "correlation", "homogeneity", "kurtosis", "rms"),
    *("gradient_mean", "gradient_sd", "skewness", "sd_ratio_to_boundary", "uniformity"),
)

_BIN_HU = 25
_BOUNDARY_PIXELS = 3
_ISO_HU = 10
_COOCCURRENCE = {"contrast": "Contrast", "correlation": "Correlation", "homogeneity": "Id"}


def density_features(lesion: Lesion, around: Surroundings) -> dict[str, float]:
    levels = GreyLevels.of(lesion, _BIN_HU)
    features = summary(lesion.values, levels.counts) | _cooccurrence(levels)
    features["fluctuation_mean"], features["fluctuation_sd"] = mean_and_sd(_fluctuations(around))
    features["gradient_mean"], features["gradient_sd"] = mean_and_sd(_gradients(lesion, around))
    boundary_mean, boundary_sd = mean_and_sd(_boundary(around))
    alike = np.abs(lesion.values - boundary_mean) <= _ISO_HU
    features["iso_intensity"] = math.nan if math.isnan(boundary_mean) else alike.mean()
    features["sd_ratio_to_boundary"] = ratio(features["sd"], boundary_sd)
    return features


def _cooccurrence(levels: GreyLevels) -> dict[str, float]:
    values = texture("glcm", levels, _COOCCURRENCE.values())
    return {ours: values[theirs] for ours, theirs in _COOCCURRENCE.items()}


def _fluctuations(around: Surroundings) -> NDArray[np.float64]:
    """Each voxel's largest difference from a neighbour that is in its slice and in the lesion."""
    values = around.image[around.mask]
    highest = _nearby(np.maximum, np.where(around.mask, around.image, -np.inf))
    lowest = _nearby(np.minimum, np.where(around.mask, around.image, np.inf))
    inside = around.mask[:, 1:-1, 1:-1]
    return np.maximum(highest[inside] - values, values - lowest[inside], dtype=np.float64)


def _nearby(extreme: np.ufunc, image: NDArray[np.floating]) -> NDArray[np.floating]:
    """Over the 3 × 3 pixels around each pixel that is not at the edge. Much quicker than SciPy's filters."""
    image = extreme(extreme(image[:, :-2], image[:, 1:-1]), image[:, 2:])
    return extreme(extreme(image[..., :-2], image[..., 1:-1]), image[..., 2:])


def _gradients(lesion: Lesion, around: Surroundings) -> NDArray[np.float64]:
    down, across = (
        np.gradient(around.image, axis=axis)[around.mask] / np.float64(lesion.spacing[axis])
        for axis in (1, 2)
    )
    return np.asarray(np.sqrt(down * down + across * across))


def _boundary(around: Surroundings) -> NDArray[np.float64]:
    side = 2 * _BOUNDARY_PIXELS + 1
    near: NDArray[np.bool_] = ndimage.maximum_filter(around.mask, (1, side, side))
    return around.image[near & ~around.mask & around.scanned].astype(np.float64)
