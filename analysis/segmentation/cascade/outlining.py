"""From a scan to regions on its own grid."""

import numpy as np
from scipy import ndimage

from analysis.imaging.volume import Geometry, Region, Volume
from analysis.segmentation.cascade import Networks, Progress
from analysis.segmentation.cascade.grid import part_of, resample, to_axial
from analysis.segmentation.cascade.stages import Cascade, Found, Mask
from analysis.segmentation.cascade.suitability import check_hounsfield, check_liver, doubts
from analysis.segmentation.unknown import is_measured


def outline(volume: Volume, networks: Networks, progress: Progress) -> tuple[Region, list[Region], list[str]]:
    check_hounsfield(volume)
    cascade, axial = Cascade(networks), to_axial(volume)
    hu, slice_mm = axial.voxels, axial.geometry.spacing[0]
    liver = cascade.liver(hu, slice_mm, lambda done: progress(0.05 + 0.35 * done))
    check_liver(axial, liver)
    tumours = cascade.tumours(hu, liver.mask, slice_mm, lambda done: progress(0.4 + 0.5 * done))
    box = _box_holding(liver, axial.geometry, volume.geometry)
    grid, offset = part_of(volume.geometry, box), (box[0].start, box[1].start, box[2].start)
    liver_mask = on_grid(liver, axial.geometry, grid) & is_measured(volume.voxels[box])
    parts = split_tumours(on_grid(tumours, axial.geometry, grid) & liver_mask, offset)
    return Region.from_mask(liver_mask, offset), parts, doubts(axial, liver, tumours)


def on_grid(found: Found, axial: Geometry, grid: Geometry) -> Mask:
    return resample(Volume(found.chance, axial), grid) > 0.5


def split_tumours(mask: Mask, offset: tuple[int, int, int] = (0, 0, 0)) -> list[Region]:
    """Connected components, largest first."""
    parts, _ = ndimage.label(mask, np.ones((3, 3, 3)))
    regions = []
    for index, box in enumerate(ndimage.find_objects(parts), start=1):
        first, second, third = (start + part.start for start, part in zip(offset, box, strict=True))
        regions.append(Region(parts[box] == index, (first, second, third)))
    return sorted(regions, key=lambda region: -np.count_nonzero(region.voxels))


def _box_holding(liver: Found, axial: Geometry, scan: Geometry) -> tuple[slice, ...]:
    indices = scan.to_index(part_of(axial, Region.from_mask(liver.mask).box).corners(margin=1))
    low = np.maximum(np.floor(indices.min(axis=0)), 0).astype(int)
    high = np.minimum(np.ceil(indices.max(axis=0)) + 1, scan.shape).astype(int)
    return tuple(map(slice, low.tolist(), high.tolist()))
