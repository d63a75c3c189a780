"""Writes a volume as gzipped NIfTI a slice at a time. ITK would copy it, and zip it far more slowly."""

from pathlib import Path

import numpy as np
from isal import igzip
from nibabel.nifti1 import Nifti1Header

from analysis.imaging.volume import Volume

_TO_RAS = np.array([-1.0, -1.0, 1.0])


def write_nifti(volume: Volume, path: Path, description: str = "") -> None:
    geometry, affine = volume.geometry, np.eye(4)
    steps = np.array(geometry.axes) * np.array(geometry.spacing)[:, None]
    affine[:3] = (np.vstack([steps[::-1], geometry.origin]) * _TO_RAS).T
    header = Nifti1Header()
    header.set_data_dtype(volume.voxels.dtype)
    header.set_data_shape(geometry.shape[::-1])
    header["descrip"] = description.encode()
    header.set_xyzt_units("mm")
    header.set_qform(affine, code="scanner")
    header.set_sform(affine, code="scanner")
    with igzip.IGzipFile(path, "wb", compresslevel=1, mtime=0) as file:
        header.write_to(file)
        for plane in volume.voxels:
            file.write(plane.tobytes())
