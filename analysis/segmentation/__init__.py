"""Lesions in 3D from a reader's line, and diameters from a mask."""

import pkgutil
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from numpy.typing import ArrayLike

from analysis.errors import InputError
from analysis.imaging.volume import Region, Volume
from analysis.segmentation import methods
from analysis.segmentation.diameters import Diameters, in_plane_diameters, mask_diameters
from analysis.segmentation.doubts import CUT_OFF, shape_doubts
from analysis.segmentation.guide import Guide, check_guide, follow_guide
from analysis.segmentation.marking import place_marking
from analysis.segmentation.patch import cut_patch
from analysis.segmentation.unknown import measured_part, touches_unknown

__all__ = [
    "DEFAULT_METHOD",
    "METHODS",
    "METHOD_TITLES",
    "Diameters",
    "Guide",
    "Outline",
    "draft_outline",
    "in_plane_diameters",
    "mask_diameters",
    "outline_lesion",
    "place_marking",
    "segment_lesion",
]

METHODS = tuple(module.name.replace("_", "-") for module in pkgutil.iter_modules(methods.__path__))
METHOD_TITLES = {method: method.replace("-", " ").capitalize() for method in METHODS}
DEFAULT_METHOD = "network"


@dataclass(frozen=True, eq=False)
class Outline:
    """A mask, and plain sentences on why it needs review. No doubt is no proof that it is right."""

    region: Region
    doubts: list[str]


def segment_lesion(
    volume: Volume, long_axis: ArrayLike, short_axis: ArrayLike | None = None, *, method: str = DEFAULT_METHOD
) -> Region:
    """The lesion that a reader marked, never empty, and with no voxel that is NaN or a scanner's padding.

    Parameters
    ----------
    long_axis, short_axis
        The ends of each line, shape (2, 3), in LPS mm. Both lie in one plane of the voxel array.
    method
        One of `METHODS`.

    Raises
    ------
    InputError
        If a line cannot be used, as `place_marking` finds, or the scan does not suit the method.
    """
    return measured_part(draft_outline(volume, long_axis, short_axis, method=method).region, volume)


def outline_lesion(
    volume: Volume,
    long_axis: ArrayLike,
    short_axis: ArrayLike | None = None,
    *,
    method: str = DEFAULT_METHOD,
    guide: Guide | None = None,
) -> Outline:
    """As `segment_lesion`, with doubts, and following the slices that a reader has corrected.

    The doubts are about the method's own outline, from which the uncorrected slices still derive.
    """
    draft = draft_outline(volume, long_axis, short_axis, method=method, guide=guide)
    is_cut_off = CUT_OFF not in draft.doubts and touches_unknown(draft.region, volume)
    return Outline(measured_part(draft.region, volume), draft.doubts + [CUT_OFF] * is_cut_off)


def draft_outline(
    volume: Volume,
    long_axis: ArrayLike,
    short_axis: ArrayLike | None = None,
    *,
    method: str = DEFAULT_METHOD,
    guide: Guide | None = None,
) -> Outline:
    """Before unknown voxels are taken out. For scoring on tight crops, whose edges must not trim a mask."""
    module = _method_for(volume, method)
    if guide:
        check_guide(guide, volume.geometry)
    patch = cut_patch(volume, place_marking(volume.geometry, long_axis, short_axis))
    field = module.segment(patch)
    doubts = module.doubts(patch, field) if hasattr(module, "doubts") else []
    region = patch.to_region(field)
    if guide:
        region = follow_guide(region, guide, volume.geometry, patch.marking.length_mm)
    return Outline(region, doubts + shape_doubts(patch, field > 0))


def _method_for(volume: Volume, name: str) -> ModuleType:
    if name not in METHODS:
        raise InputError(f"There is no segmentation method {name!r}. Choose from {', '.join(METHODS)}.")
    module = import_module(f"{methods.__name__}.{name.replace('-', '_')}")
    if hasattr(module, "check_scan"):
        module.check_scan(volume)
    return module
