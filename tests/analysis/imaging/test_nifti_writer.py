import numpy as np
import pytest
import SimpleITK as sitk

from analysis.imaging.nifti_writer import write_nifti
from analysis.imaging.volume import Geometry, Volume, box_corners


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32"])
@pytest.mark.parametrize("sign", [1, -1])
def test_itk_reads_each_voxel_back_in_its_place(tmp_path, dtype, sign):
    grid = Geometry((3, 4, 5), (2, 0.5, 0.75), (1, -2, 3), ((0, 0.6, 0.8), (0, 0.8, -0.6), (sign, 0, 0)))
    voxels = np.arange(60, dtype=dtype).reshape(5, 4, 3).T
    write_nifti(Volume(voxels, grid), tmp_path / "a.nii.gz")
    image = sitk.ReadImage(tmp_path / "a.nii.gz")
    np.testing.assert_array_equal(sitk.GetArrayFromImage(image), voxels, strict=True)
    assert image.TransformIndexToPhysicalPoint((4, 3, 2)) == pytest.approx((1 + 3 * sign, 1.6, 5.3), abs=1e-5)


def test_a_boxs_outer_corners_lie_half_a_voxel_beyond_its_centres():
    expected = [[z, y, x] for z in (-0.5, 0.5) for y in (-0.5, 1.5) for x in (-0.5, 2.5)]
    assert box_corners((1, 2, 3), 0.5).tolist() == expected
