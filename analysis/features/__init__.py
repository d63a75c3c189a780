"""Named sets of features of one lesion.

Each module in `sets` is a member, named as its file with hyphens for underscores. It has `NAMES`, its
features in order, and `extract(lesion)`. A member is imported when first used, so that importing this
package loads no imaging library.
"""

import pkgutil
from importlib import import_module
from types import ModuleType

from analysis.errors import InputError
from analysis.features import sets
from analysis.features.lesion import Lesion
from analysis.features.orientation import in_reading_plane
from analysis.imaging.volume import Region, Volume

__all__ = ["FEATURE_SETS", "SET_TITLES", "extract_features", "feature_names", "needs_aorta", "set_title"]

FEATURE_SETS = tuple(member.name.replace("_", "-") for member in pkgutil.iter_modules(sets.__path__))

# These two stand outside the members because pages need them, and pages load no imaging library.
SET_TITLES = {name: name for name in FEATURE_SETS} | {
    "volume-density": "Volume and density (3)",
    "pyradiomics": "pyradiomics (107)",
    "ovarian-133": "Shape, density and frequency (133)",
    "immunotherapy": "Normalised to the aorta (110)",
    "liver": "Tumour and background liver",
}
_NEED_AORTA = {"immunotherapy"}


def extract_features(
    set_name: str, volume: Volume, region: Region, aorta_mean: float | None = None
) -> dict[str, float]:
    """The set's features of `region`, which lies on the grid of `volume`. An undefined value is NaN.

    `aorta_mean` is the mean HU of the aorta in the same scan, for a set that `needs_aorta`.
    Raises InputError when the set cannot describe the region at all.
    """
    member = _member(set_name)
    if not getattr(member, "AS_STORED", False):
        volume, region = in_reading_plane(volume, region)
    values = member.extract(Lesion.cut(volume, region, aorta_mean))
    return {name: float(values[name]) for name in member.NAMES}


def feature_names(set_name: str) -> tuple[str, ...]:
    return tuple(_member(set_name).NAMES)


def needs_aorta(set_name: str) -> bool:
    return set_name in _NEED_AORTA


def set_title(set_name: str) -> str:
    return SET_TITLES.get(set_name, set_name)


def _member(set_name: str) -> ModuleType:
    if set_name not in FEATURE_SETS:
        raise InputError(f'There is no feature set "{set_name}". Choose from {", ".join(FEATURE_SETS)}.')
    return import_module(f"{sets.__name__}.{set_name.replace('-', '_')}")
