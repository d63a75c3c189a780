"""Which scans get a message in place of a mask, and which get a mask with a caution."""

import numpy as np
from scipy import ndimage

from analysis.errors import InputError
from analysis.imaging.volume import Volume
from analysis.segmentation.cascade.inputs import parenchyma_hu
from analysis.segmentation.cascade.stages import Found
from analysis.segmentation.unknown import is_measured

_FAT_HU, _BONE_HU = -40, 250
_SMALLEST_LIVER_ML = 300
_USUAL_LIVER_ML = (800, 3500)
_LEAST_ENHANCED_HU = 70
_DOUBTFUL_CUT, _REFUSED_CUT = 0.12, 0.8
# A field narrower than a liver was made for another organ, such as one lung.
_NARROWEST_MM = 180
_THICKEST_MM = 5.5
_NO_LIVER = "No liver was found. The cascade needs a CT of the abdomen that covers the liver."


def check_hounsfield(volume: Volume) -> None:
    """Every CT of a body has fat or air, well below 0 HU. MRI, PET and rescaled pictures have neither."""
    voxels = volume.voxels
    if voxels.dtype.kind == "f" and not np.isfinite([voxels.min(), voxels.max()]).all():
        raise InputError("The scan has voxels that are not numbers.")
    low, high = np.percentile(voxels[::2, ::3, ::3].astype(np.float32), (0.5, 95))
    if not (low < _FAT_HU and high < 3000):
        raise InputError("The scan is not in Hounsfield units. The cascade needs a CT.")


def check_liver(axial: Volume, liver: Found) -> None:
    mask = liver.mask
    if _millilitres(axial, liver) < _SMALLEST_LIVER_ML:
        raise InputError(_NO_LIVER)
    rim = ndimage.maximum_filter(mask, (1, 9, 9)) & ~mask
    # A brain is as large and as even as an unenhanced liver, but is walled in by bone.
    is_walled_in = np.count_nonzero(axial.voxels[rim] > _BONE_HU) > 0.25 * rim.sum()
    if is_walled_in or _certainty(liver) < 0.6:
        raise InputError(_NO_LIVER)
    is_narrow = axial.geometry.shape[2] * axial.geometry.spacing[2] < _NARROWEST_MM
    if _cut_share(axial, liver) > (_DOUBTFUL_CUT if is_narrow else _REFUSED_CUT):
        raise InputError("The scan shows only part of the liver. The cascade needs a CT that covers it.")


def doubts(axial: Volume, liver: Found, tumours: Found) -> list[str]:
    mask, size = liver.mask, _millilitres(axial, liver)
    level = parenchyma_hu(axial.voxels, mask & ~tumours.mask)
    left_out = np.count_nonzero((liver.raw > 0.5) & ~mask) / mask.sum()
    checks = {
        "The liver runs past the edge of the scan, so its volume is too small and tumours may be missing.": (
            _cut_share(axial, liver) > _DOUBTFUL_CUT or _meets_padding(axial, liver)
        ),
        f"The liver measures {level:.0f} HU: it is fatty, or not in the portal venous phase. "
        "Tumours may be missed.": level < _LEAST_ENHANCED_HU,
        f"The liver's volume, {size:.0f} mL, is unusual.": not _USUAL_LIVER_ML[0] < size < _USUAL_LIVER_ML[1],
        f"Slices are {axial.geometry.spacing[0]:g} mm apart, so small tumours may be missed.": (
            axial.geometry.spacing[0] > _THICKEST_MM
        ),
        "The network was unsure of the liver's outline.": _certainty(liver) < 0.85,
        "Tissue that looks like liver lies apart from the outline, and was left out.": left_out > 0.1,
        "The network was unsure of the tumours' extent.": _certainty(tumours) < 0.6,
    }
    return [doubt for doubt, applies in checks.items() if applies]


def _millilitres(axial: Volume, found: Found) -> float:
    return np.count_nonzero(found.mask) * axial.geometry.voxel_mm3 / 1000


def _certainty(found: Found) -> float:
    """The share of the mask that the network was sure of."""
    inside = found.raw[found.mask]
    return float(np.mean(inside > 0.9)) if inside.size else 1.0


def _meets_padding(axial: Volume, liver: Found) -> bool:
    """Within two voxels, since resampling blends the one between them."""
    unknown = ~is_measured(axial.voxels)
    return bool(unknown.any() and unknown[ndimage.maximum_filter(liver.mask, 5)].any())


def _cut_share(axial: Volume, liver: Found) -> float:
    """The area where the scan's faces cut the liver, against that of its largest axial section."""
    mask, spacing = liver.mask, axial.geometry.spacing
    cut = sum(mask.take(end, axis).sum() / spacing[axis] for axis in range(3) for end in (0, -1))
    return float(cut / (mask.sum(axis=(1, 2)).max() / spacing[0]))
