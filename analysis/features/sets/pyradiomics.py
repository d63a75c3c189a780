"""The 107 default features of pyradiomics, under its names and with its values."""

from collections.abc import Collection

import numpy as np
from radiomics import getFeatureClasses

from analysis.errors import InputError
from analysis.features.intensity import first_order_features
from analysis.features.lesion import Lesion
from analysis.features.shape import shape_features
from analysis.features.texture import TEXTURES, GreyLevels

BIN_WIDTH = 25
# The library names its 2D diameters by the file's own axes.
AS_STORED = True

_FAMILIES = {
    family: [
        name for name, deprecated in getFeatureClasses()[family].getFeatureNames().items() if not deprecated
    ]
    for family in ("shape", "firstorder", *TEXTURES)
}
NAMES = tuple(f"original_{family}_{name}" for family, names in _FAMILIES.items() for name in names)


def extract(lesion: Lesion, textures: Collection[str] = tuple(TEXTURES)) -> dict[str, float]:
    _require_shape_and_texture(lesion)
    levels = GreyLevels.of(lesion, BIN_WIDTH)
    families = {"shape": shape_features(lesion), "firstorder": first_order_features(lesion, levels.counts)}
    for family, texture in TEXTURES.items():
        if family in textures:
            families[family] = texture(levels).features(_FAMILIES[family])
    return {
        f"original_{family}_{name}": value
        for family, values in families.items()
        for name, value in values.items()
    }


def _require_shape_and_texture(lesion: Lesion) -> None:
    if lesion.values.size == 1:
        raise InputError("The region is a single voxel, so it has no shape or texture.")
    if sum(size > 1 for size in lesion.mask.shape) < 2:
        raise InputError("The region is a single line of voxels, so it has no shape or texture.")
    if np.ptp(lesion.values) == 0:
        raise InputError(f"The region is flat: every voxel is {lesion.values[0]:g}, so it has no texture.")
