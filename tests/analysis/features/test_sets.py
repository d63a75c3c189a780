import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from analysis.errors import InputError
from analysis.features import FEATURE_SETS, extract_features, feature_names, needs_aorta, set_title
from analysis.features.families import OTHER, family_of
from analysis.imaging.files import read_volume
from analysis.imaging.volume import Region
from tests.analysis.features.lesions import blob, features_of, noise, volume_of


@pytest.mark.parametrize("name", FEATURE_SETS)
class TestEverySet:
    def test_gives_plain_floats_under_its_names(self, name):
        features = features_of(name, noise((4, 20, 24)), blob((4, 20, 24)))
        assert tuple(features) == feature_names(name)
        assert all(type(value) is float and math.isfinite(value) for value in features.values())

    def test_sees_only_the_region_of_a_read_only_memory_map(self, name, tmp_path):
        lesion, scan = noise((3, 4, 5)), np.full((9, 9, 9), np.nan)
        scan[2:5, 1:5, 3:8] = lesion
        np.save(tmp_path / "scan.npy", scan)
        volume = volume_of(np.load(tmp_path / "scan.npy", mmap_mode="r"))
        loosely_boxed = Region(np.isfinite(scan), (0, 0, 0))
        np.testing.assert_equal(extract_features(name, volume, loosely_boxed, 160), features_of(name, lesion))

    def test_has_a_title_and_a_family_for_every_feature(self, name):
        assert set_title(name) != name
        assert OTHER not in map(family_of, feature_names(name))

    def test_says_whether_it_needs_the_aorta(self, name):
        voxels = noise((3, 4, 5))
        if needs_aorta(name):
            with pytest.raises(InputError, match="Outline the aorta"):
                features_of(name, voxels, aorta_mean=None)
        else:
            np.testing.assert_equal(features_of(name, voxels, aorta_mean=None), features_of(name, voxels))

    @pytest.mark.parametrize("shift", [(0, 1, 0), (2, -3, 5)])
    def test_does_not_depend_on_where_the_lesion_lies(self, name, shift):
        scan, mask = noise((7, 44, 48)), np.pad(blob((3, 20, 24)), ((2, 2), (12, 12), (12, 12)))
        moved = features_of(name, *(np.roll(array, shift, (0, 1, 2)) for array in (scan, mask)))
        assert moved == features_of(name, scan, mask)

    def test_real_lesions_leave_no_feature_constant_or_mostly_undefined(self, name, shared_data):
        images = [
            *sorted(shared_data.glob("sarcomas/*_image.nii.gz"))[:4],
            *sorted(shared_data.glob("lung-nodules/*_image.nii.gz"))[:6],
        ]
        rows = []
        for index, image in enumerate(images):
            mask = read_volume(image.with_name(image.name.replace("_image", "_mask")))
            features = extract_features(name, read_volume(image), Region.from_mask(mask.voxels), 140 + index)
            rows.append(list(features.values()))
        columns = dict(zip(feature_names(name), np.transpose(rows), strict=True))
        assert [key for key, values in columns.items() if len(set(values[np.isfinite(values)])) < 5] == []

    @pytest.mark.parametrize("value", [np.nan, np.inf])
    def test_refuses_non_finite_voxels(self, name, value):
        with pytest.raises(InputError, match="NaN or infinite in 1 of"):
            features_of(name, [[[1, 50], [100, value]]])

    @pytest.mark.parametrize("offset", [(3, 0, 0), (-3, 0, 0)])
    def test_refuses_a_region_off_the_grid(self, name, offset):
        with pytest.raises(InputError, match="outside the image"):
            extract_features(name, volume_of(noise((4, 4, 4))), Region(np.ones((2, 2, 2), bool), offset))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", ["ovarian-133", "immunotherapy"])
@given(
    arrays(bool, array_shapes(min_dims=3, max_dims=3, max_side=4)).filter(np.any), st.sampled_from([0, 60])
)
def test_any_scrap_of_a_mask_gives_numbers_or_nan(name, mask, sd):
    values = features_of(name, noise(mask.shape, sd), mask).values()
    assert not any(map(math.isinf, values))
    assert mask.sum() in values


@pytest.mark.parametrize("name", ["ovarian-133", "immunotherapy"])
@pytest.mark.parametrize(("order", "flips"), [((0, 1, 2), (1,)), ((2, 0, 1), (0, 2)), ((0, 2, 1), ())])
@pytest.mark.parametrize("spacing", [(3.0, 0.7, 0.8), (0.7, 0.8, 3.0)], ids=["axial", "sagittal"])
def test_the_order_in_which_a_file_stores_voxels_changes_nothing(name, order, flips, spacing):
    scan, mask = noise((14, 23, 27)), np.pad(blob((11, 20, 24)), ((1, 2), (0, 3), (2, 1)))
    axes = np.eye(3)[::-1] * [[-1 if axis in flips else 1] for axis in range(3)]
    voxels, turned = (np.flip(array, flips).transpose(order) for array in (scan, mask))
    volume = volume_of(voxels, tuple(np.take(spacing, order)), axes=axes[list(order)].tolist())
    found = extract_features(name, volume, Region.from_mask(turned), 160)
    assert found == pytest.approx(features_of(name, scan, mask, spacing))


def test_2d_features_are_in_the_plane_of_thick_sagittal_slices():
    features = features_of("immunotherapy", noise((4, 5, 2)), spacing=(0.5, 0.5, 6.0))
    assert features["shape_2d_area_mm2"] == 4 * 5 * 0.25


def test_unknown_set_lists_the_known():
    with pytest.raises(InputError, match="pyradiomics, volume-density"):
        features_of("other", noise((2, 2, 2)))


def test_registry_loads_no_imaging_library():
    script = "import sys, analysis.features.changes; print({'radiomics', 'SimpleITK'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_volume_and_density_by_hand():
    features = features_of("volume-density", [[[10, 20], [30, 999]]], [[[1, 1], [1, 0]]], (5.0, 0.5, 2.0))
    assert features == {"volume_mm3": 15.0, "mean_hu": 20.0, "sd_hu": 10.0}


def test_one_voxel_has_no_standard_deviation():
    assert math.isnan(features_of("volume-density", [[[7]]])["sd_hu"])
