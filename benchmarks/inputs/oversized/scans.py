"""Scans, and what is drawn on them."""

import gzip
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from analysis.errors import InputError
from analysis.imaging.runs import with_slices
from analysis.imaging.volume import Geometry, Volume
from analysis.segmentation.cascade import segment_liver
from analysis.segmentation.marking import place_marking
from analysis.tracking.registration import register
from benchmarks.inputs.oversized.case import GIB, MIB, Case, Make, bzipped, holding, listing, sparse, value
from tests.analysis.imaging import dicom_studies as dicom
from tests.analysis.imaging import test_masks as masks
from tests.analysis.imaging import test_voxel_files as voxels


def study(files: Callable[[], list[Any]]) -> Make:
    return lambda path: dicom.write_zip(path, files())


def take_in(path: Path) -> None:
    """The refusal of one file among others is in the report."""
    raise InputError(str(dicom.read(path).report.to_dict()))


def nested(depth: int) -> Any:
    return dicom.item(ReferencedImageSequence=[nested(depth - 1)] if depth else None)


def many_attributes() -> list[bytes]:
    item = struct.pack("<HHIHH2sH", 0xFFFE, 0xE000, 8, 0x0008, 0x0100, b"SH", 0)
    items = item * 5_000_001
    sequence = struct.pack("<HH2sHI", 0x0040, 0xA730, b"SQ", 0, len(items)) + items
    return [dicom.to_bytes(dicom.ct_slice(0, PixelData=None)) + sequence]


def nifti_claiming(*shape: int) -> Make:
    header = nibabel.Nifti1Image(voxels.CT, voxels.RAS).header
    header.set_data_shape(shape)
    header["vox_offset"] = 352
    return holding(lambda: gzip.compress(header.binaryblock + bytes(1000)))


def many_labels() -> list[Any]:
    labels = np.arange(8 * 6 * 5, dtype=np.int16).reshape(8, 6, 5) % 202
    return [voxels.nifti(labels, intent_code=1002), *dicom.ct_series((0, 2.5, 5, 7.5, 10))]


def zigzag() -> list[Any]:
    points = [(-5, -20 + 255 * (corner % 2), 2.5) for corner in range(1962)]
    return [masks.rtstruct([points]), *dicom.ct_series(pixels=np.zeros((512, 8), np.int16))]


def long_nifti_header() -> bytes:
    header = nibabel.Nifti1Image(voxels.CT, voxels.RAS).header
    header["vox_offset"] = 16 * MIB + 16
    return bytes(header.binaryblock).ljust(16 * MIB + 16, b"\0") + voxels.CT.tobytes()


def long_nrrd_header() -> bytes:
    header, blank, content = voxels.nrrd_bytes().partition(b"\n\n")
    return header + b"".join(b"\n%012d:=a" % number for number in range(MIB)) + blank + content


def air(length_mm: float, width_mm: float) -> Make:
    """From its first voxel to its last."""
    grid = Geometry((101, 101, 101), (length_mm / 100, width_mm / 100, width_mm / 100))
    return lambda _: Volume(np.full(grid.shape, -1000, np.int16), grid)


CASES = {
    "ZIP size": Case("4 GiB", sparse(4 * GIB + 1, b"PK\3\4"), take_in),
    "ZIP unpacked": Case("16 GiB", listing([2 * GIB] * 8 + [1]), take_in),
    "file in a ZIP": Case("2 GiB", listing([2 * GIB + 1]), take_in),
    "ZIP method": Case("Deflate", bzipped, take_in),
    "single file": Case("2 GiB", sparse(2 * GIB + 1, voxels.nifti()), take_in),
    "files in a ZIP": Case("50,000", listing([0] * 50_001), take_in, True),
    "pixels a side": Case("8192", study(lambda: dicom.ct_series(pixels=np.zeros((2, 8193), "i2"))), take_in),
    "voxels a side": Case("8,192", nifti_claiming(8193, 4, 4), take_in),
    "voxels": Case("1,073,741,824", nifti_claiming(1024, 1024, 1025), take_in),
    "sequence depth": Case(
        "32 deep", study(lambda: [dicom.ct_slice(0, ReferencedImageSequence=[nested(32)])]), take_in
    ),
    "attributes": Case("5,000,000", study(many_attributes), take_in, True),
    "grids in a series": Case(
        "500",
        study(lambda: [dicom.ct_slice(0, number=n, PixelSpacing=[1 + n / 10, 1]) for n in range(501)]),
        take_in,
        True,
    ),
    "labels": Case("200 labels", study(many_labels), take_in),
    "contour crossings": Case("1,000,000", study(zigzag), take_in),
    "painted runs": Case(
        "64 pixels", value({0: [0, 64, 0, 1]}), lambda runs: with_slices(None, runs, (1, 8, 8))
    ),
    "line length": Case(
        "600 mm",
        lambda path: dicom.take_in(path.parent, dicom.ct_series(PixelSpacing=[100, 100])).volume.geometry,
        lambda grid: place_marking(grid, [[0, 0, 0], [601, 0, 0]]),
    ),
    "NIfTI header": Case("16 MiB", holding(long_nifti_header), take_in),
    "NRRD header": Case("16 MiB", holding(long_nrrd_header), take_in, True),
    "scan to register": Case("3000 mm", air(2971, 300), lambda scan: register(scan, scan)),
    "cascade, across": Case("1000 mm across", air(300, 1001), segment_liver),
    "cascade, along": Case("2500 mm long", air(2501, 300), segment_liver),
}
