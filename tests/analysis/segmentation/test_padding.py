from dataclasses import replace

import numpy as np
import pytest

from analysis.imaging.volume import Geometry, Region, Volume
from analysis.segmentation import METHODS, Guide, outline_lesion, segment_lesion
from analysis.segmentation.cascade import segment_liver
from analysis.segmentation.doubts import CUT_OFF
from tests.analysis.segmentation.liver_phantoms import body, dice, threshold_networks
from tests.analysis.segmentation.phantoms import phantom


def test_a_scanners_padding_is_unknown_like_nan():
    grid = Geometry((30, 48, 48), (1.5, 1.0, 1.0))
    z, y, x = np.indices(grid.shape)
    ball = np.where(np.hypot(np.hypot(1.5 * (z - 15), y - 24), x - 24) < 10, 40.0, 120.0)
    ball += np.random.default_rng(0).normal(0, 5, grid.shape)
    line = grid.to_patient([[15, 24, 14], [15, 24, 34]])
    padded, blank = (
        outline_lesion(Volume(np.where(y < 20, fill, ball), grid), line, method="region-growing")
        for fill in (-2048, np.nan)
    )
    assert padded.doubts == blank.doubts != []
    assert np.array_equal(padded.region.to_mask(grid.shape), blank.region.to_mask(grid.shape))


def spoilt(lesion, where, fill):
    """The phantom with `fill` wherever `where(z, y, x)` holds, in mm from the lesion's centre."""
    grid = lesion.volume.geometry
    unknown = where(*grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1)).transpose(3, 0, 1, 2)[::-1])
    return Volume(np.where(unknown, fill, lesion.volume.voxels), grid), unknown


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("fill", [np.nan, -2048])
@pytest.mark.parametrize(
    "where", [lambda z, y, x: y > 6, lambda z, y, x: z**2 + y**2 + x**2 < 0.1], ids=["a side", "one voxel"]
)
def test_no_mask_holds_an_unknown_voxel_and_meeting_one_is_doubted(method, fill, where):
    lesion = phantom()
    volume, unknown = spoilt(lesion, where, fill)
    outline = outline_lesion(volume, lesion.line, method=method)
    for region in (outline.region, segment_lesion(volume, lesion.line, method=method)):
        mask = region.to_mask(unknown.shape) > 0
        assert not mask[unknown].any()
        assert dice(mask, lesion.truth & ~unknown) > 0.75
    assert outline.doubts.count(CUT_OFF) == 1


def test_padding_away_from_the_lesion_changes_nothing():
    lesion = phantom()
    volume, _ = spoilt(lesion, lambda z, y, x: y > 20, -2048)
    assert outline_lesion(volume, lesion.line, method="ellipsoid").doubts == []


def test_a_guide_cannot_bring_unknown_voxels_in():
    lesion = phantom()
    volume, unknown = spoilt(lesion, lambda z, y, x: y > 6, np.nan)
    guide = Guide(Region.from_mask(lesion.truth), 0, [len(unknown) // 2])
    mask = outline_lesion(volume, lesion.line, method="ellipsoid", guide=guide).region.to_mask(unknown.shape)
    assert not mask[unknown].any()
    assert np.array_equal(mask[guide.slices], (lesion.truth & ~unknown)[guide.slices])


def test_a_lesion_halved_by_the_side_of_a_thick_sliced_scan_is_doubted():
    lesion = phantom(spacing=(5, 0.7, 0.7))
    voxels = lesion.volume.voxels[:, : lesion.truth.shape[1] // 2 + 2]
    volume = Volume(voxels, replace(lesion.volume.geometry, shape=voxels.shape))
    assert CUT_OFF in outline_lesion(volume, lesion.line, method="ellipsoid").doubts


def test_the_cascade_leaves_padding_out_and_doubts_a_liver_that_meets_it():
    volume, _ = body()
    volume.voxels[:, 55:, 70:] = -2048
    assert not any("edge" in doubt for doubt in segment_liver(volume, threshold_networks()).doubts)
    volume.voxels[13:17, 40:44, 28:32] = -2048
    outline = segment_liver(volume, threshold_networks())
    for region in (outline.liver, *outline.tumours):
        assert volume.voxels[region.box][region.voxels].min() >= -100
    assert any("edge of the scan" in doubt for doubt in outline.doubts)
