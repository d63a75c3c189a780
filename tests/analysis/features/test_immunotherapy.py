import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.errors import InputError
from analysis.features import feature_names
from tests.analysis.features.ibsi_phantom import misses, phantom
from tests.analysis.features.ibsi_tags import TAGS
from tests.analysis.features.lesions import blob, features_of, noise

SHAPE = (4, 14, 16)


def group(prefix, *arguments, **options):
    features = features_of("immunotherapy", *arguments, **options)
    return {name.removeprefix(prefix): value for name, value in features.items() if name.startswith(prefix)}


def texture_tags(space):
    return {
        name: TAGS[name.replace(f"_{space}_", "_")].replace("3D", space.upper())
        for name in feature_names("immunotherapy")
        if f"_{space}_" in name and not name.startswith("shape")
    }


def test_first_order_by_hand():
    # Over the aorta's 100 HU, these are 1, 1, 2 and 4.
    assert group("firstorder_", [[[100, 100], [200, 400]]], aorta_mean=100) == pytest.approx(
        {
            **{"maximum": 4, "minimum": 1, "range": 3, "median": 1.5, "sum": 8, "mean": 2},
            **{"variance": 2, "sd": 2**0.5, "mean_deviation": 1, "energy": 22, "rms": 5.5**0.5},
            **{"skewness": 1.5 / 1.5**1.5, "kurtosis": 4.5 / 1.5**2, "entropy": 1.5, "uniformity": 0.375},
        }
    )


def test_geometry_of_a_box_by_hand():
    # n evenly spaced centres have a variance of (n² - 1) / 12 steps: here 6, 2 and 16 mm².
    box = noise((3, 5, 7)), None, (3.0, 1.0, 2.0)
    common = {
        "long_axis_mm": 16,
        "short_axis_mm": 32**0.5,
        "eccentricity": (7 / 8) ** 0.5,
        "extent": 1,
        "direction_degrees": 90,
    }
    assert group("shape_2d_", *box) == pytest.approx(
        common | {"area_mm2": 70, "perimeter_mm": 2 * (4 + 12) + 4 * math.hypot(0.5, 1)}
    )
    solid = group("shape_3d_", *box)
    del solid["surface_area_mm2"], solid["sphericity"]
    assert solid == pytest.approx(common | {"volume_mm3": 630, "cuboid_volume_mm3": 630})


def test_direction_and_extent_of_a_diagonal():
    flat = group("shape_2d_", noise((1, 4, 4)), np.eye(4)[None], (1.0, 3**0.5, 1.0))
    diagonal = np.eye(4)[::-1, :, None] * [1, 0]
    upright = group("shape_3d_", noise((4, 4, 2)), diagonal, (1.0, 3**0.5, 3**0.5))
    assert (flat["direction_degrees"], upright["direction_degrees"]) == pytest.approx((30, 60))
    assert flat["extent"] == upright["extent"] == 0.25


def test_a_round_lesion_has_no_direction():
    assert math.isnan(group("shape_2d_", noise((1, 5, 5)))["direction_degrees"])


def test_2d_features_are_those_of_the_largest_slice():
    scan, mask = noise(SHAPE), blob(SHAPE)
    mask[2, 1:-1, 1:-1] = True
    whole, alone = group("", scan, mask), group("", scan[2:3], mask[2:3])
    assert [name for name in whole if "_2d_" in name and whole[name] != alone[name]] == []


def test_3d_texture_and_surface_meet_ibsi(shared_data):
    voxels, mask, spacing = phantom(shared_data)
    features = group("", voxels * 20, mask, spacing, aorta_mean=160)
    tags = texture_tags("3d") | {
        "shape_3d_surface_area_mm2": "morph_area_mesh",
        "shape_3d_sphericity": "morph_sphericity",
    }
    assert len(tags) == 39 + 2
    assert misses(shared_data, {tag: features[name] for name, tag in tags.items()}) == {}


def test_2d_texture_averaged_over_slices_meets_ibsi(shared_data):
    voxels, mask, spacing = phantom(shared_data)
    slices = [group("", voxels[[z]] * 20, mask[[z]], spacing, aorta_mean=160) for z in range(len(mask))]
    means = {tag: np.mean([each[name] for each in slices]) for name, tag in texture_tags("2d").items()}
    assert len(means) == 39
    assert misses(shared_data, means) == {}


@settings(max_examples=25)
@given(st.integers(0, 99), st.floats(0.2, 6))
def test_a_gain_that_the_aorta_shares_changes_only_its_own_mean(seed, gain):
    scan, mask = noise(SHAPE, seed=seed), blob(SHAPE, seed)
    expected = group("", scan, mask, aorta_mean=160) | {"aorta_mean_hu": 160 * gain}
    assert group("", scan * gain, mask, aorta_mean=160 * gain) == pytest.approx(expected)


@settings(max_examples=15)
@given(st.integers(0, 99), st.floats(0.2, 5))
def test_larger_voxels_scale_each_feature_by_its_unit(seed, factor):
    scan, mask = noise(SHAPE, seed=seed), blob(SHAPE, seed)
    powers = {"mm": 1, "mm2": 2, "mm3": 3}
    expected = {
        name: value * factor ** powers.get(name.split("_")[-1], 0)
        for name, value in group("", scan, mask).items()
    }
    assert group("", scan, mask, (factor,) * 3) == pytest.approx(expected, abs=1e-9, rel=1e-6)


@pytest.mark.parametrize("mean", [-800, 0, 19, 1001, math.nan, math.inf])
def test_an_implausible_aorta_is_refused(mean):
    with pytest.raises(InputError, match="Check the aorta's outline"):
        group("", noise(SHAPE), aorta_mean=mean)
