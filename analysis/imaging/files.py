"""Reading volumes from NIfTI, NRRD and MetaImage files, through SimpleITK."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from analysis.errors import InputError
from analysis.imaging.nifti_damage import check_nifti
from analysis.imaging.volume import Geometry, Volume


def to_itk(volume: Volume) -> sitk.Image:
    image = sitk.GetImageFromArray(volume.voxels)
    image.SetSpacing(volume.geometry.spacing[::-1])
    image.SetOrigin(volume.geometry.origin)
    image.SetDirection(np.asarray(volume.geometry.axes, dtype=float)[::-1].T.ravel().tolist())
    return image


def from_itk(image: sitk.Image) -> Volume:
    geometry = Geometry.from_dict(
        {
            "shape": image.GetSize()[::-1],
            "spacing": image.GetSpacing()[::-1],
            "origin": image.GetOrigin(),
            "axes": np.reshape(image.GetDirection(), (3, 3)).T[::-1].tolist(),
        }
    )
    return Volume(sitk.GetArrayFromImage(image), geometry)


def read_volume(path: Path) -> Volume:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        image = sitk.ReadImage(path)
    except RuntimeError as error:
        raise InputError(f"{path} is not a readable NIfTI, NRRD or MetaImage file.") from error
    if image.GetDimension() != 3 or image.GetNumberOfComponentsPerPixel() != 1:
        raise InputError(f"{path} is not a single 3D grey-scale volume.")
    volume = from_itk(image)
    if path.name.lower().endswith((".nii", ".nii.gz")):
        check_nifti(path, volume.voxels)
    return volume
