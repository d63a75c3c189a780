import math
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.imaging.volume import Geometry, Region
from analysis.segmentation import in_plane_diameters, mask_diameters


def measure(mask, spacing=(5, 1, 1)):
    return in_plane_diameters(Region.from_mask(mask), Geometry(mask.shape, spacing))


@given(
    long=st.floats(20, 60),
    ratio=st.floats(0.4, 0.8),
    angle=st.floats(0, np.pi),
    pixel=st.tuples(st.floats(0.5, 1), st.floats(0.5, 1)),
)
def test_an_ellipse_at_any_angle_gives_its_axes_to_within_a_pixel(long, ratio, angle, pixel):
    y, x = (np.indices((131, 131)) - 65.3) * np.reshape(pixel, (2, 1, 1))
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    found = measure((np.hypot(along, across / ratio) < long / 2)[None], (5, *pixel))
    assert found.long_mm == pytest.approx(long, abs=max(pixel))
    assert found.short_mm == pytest.approx(long * ratio, abs=max(pixel))


def test_the_widest_slice_is_measured_however_tall_the_lesion():
    mask = np.zeros((30, 9, 20), bool)
    mask[2:28, 4, 5:9] = mask[20, 4, 3:15] = True
    found = measure(mask)
    assert (found.long_mm, found.slice_index) == (12, 20)
    assert sorted(found.long_axis) == [(2.5, 4, 100), (14.5, 4, 100)]
    assert math.dist(*found.short_axis) == pytest.approx(found.short_mm) == 1


def test_a_single_voxel_has_its_own_size():
    found = measure(np.ones((1, 1, 1), bool), (5, 0.5, 2))
    assert (found.long_mm, found.short_mm) == pytest.approx((2, 0.5))


def test_the_gap_between_two_pieces_is_not_measured():
    mask = np.zeros((1, 3, 40), bool)
    mask[0, 1, :6] = mask[0, 1, 30:] = True
    assert measure(mask).long_mm == 10


def test_a_hole_counts_as_lesion():
    distance = np.hypot(*(np.indices((41, 41)) - 20))[None]
    assert measure((distance < 15) & (distance > 10)).short_mm == pytest.approx(30, abs=1)


def test_the_short_axis_of_a_crescent_stays_inside_it():
    y, x = np.indices((61, 61)) - 30
    crescent = (np.hypot(y, x) < 25) & (np.hypot(y, x) > 22) & (y > 0)
    points = np.linspace(*measure(crescent[None]).short_axis, 20)
    assert np.hypot(points[:, 0] - 30, points[:, 1] - 30) == pytest.approx(23.5, abs=2.2)


@pytest.mark.parametrize("order", list(permutations(range(3))))
@pytest.mark.parametrize(
    ("spacing", "long_mm", "short_mm"),
    [((1, 1, 1), 40, 20), ((4, 1, 1), 40, 20), ((1, 4, 1), 60, 20), ((1, 1, 4), 60, 40)],
    ids=["isotropic", "axial", "coronal", "sagittal"],
)
def test_a_mask_is_measured_in_the_plane_of_acquisition_in_any_storage_order(
    order, spacing, long_mm, short_mm
):
    """An ellipsoid 60 mm tall, 40 mm deep and 20 mm wide."""
    z, y, x = np.ix_(*(np.arange(-32, 33, step) for step in spacing))
    mask = ((z / 30) ** 2 + (y / 20) ** 2 + (x / 10) ** 2 < 1).transpose(order)
    axes = tuple(map(tuple, np.eye(3)[::-1][list(order)]))
    grid = Geometry(mask.shape, tuple(np.take(spacing, order)), axes=axes)
    found = mask_diameters(Region.from_mask(mask), grid)
    assert (found.long_mm, found.short_mm) == pytest.approx((long_mm, short_mm), abs=1.5)


@given(seed=st.integers(0, 999), pixel=st.tuples(st.floats(0.3, 3), st.floats(0.3, 3)))
def test_no_slice_measured_alone_is_longer_than_the_whole_masks_diameter(seed, pixel):
    mask = np.random.default_rng(seed).random((6, 7, 9)) < 0.35
    alone = [measure(plane[None], (5, *pixel)).long_mm for plane in mask if plane.any()]
    assert measure(mask, (5, *pixel)).long_mm == pytest.approx(max(alone))
