"""An input just past each limit. The numbers are those of docs/limits.md, not the code's constants."""

import gzip
import io
import os
import struct
import zipfile
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import nibabel
import numpy as np
from onnx import helper, numpy_helper

from analysis.errors import InputError
from analysis.features.custom import CustomSet
from analysis.features.parameters import parameter_text
from analysis.imaging.runs import with_slices
from analysis.prediction import check_study
from analysis.response.checks import check_subject
from analysis.segmentation.cascade.networks import check_network
from analysis.segmentation.marking import place_marking
from analysis.tables.sheets import read_sheets
from analysis.ultrasound.backscatter_table import read_backscatter
from analysis.ultrasound.files import read_frames
from analysis.ultrasound.outlines import check_polygons
from benchmarks.inputs.mutations import zipped
from tests.analysis.imaging import dicom_studies as dicom
from tests.analysis.imaging import test_masks as masks
from tests.analysis.imaging import test_voxel_files as voxels
from tests.analysis.prediction import studies
from tests.analysis.response.patients import patient
from tests.analysis.segmentation.liver_phantoms import model
from tests.analysis.tables import tables
from tests.analysis.tables.saved_workbooks import write_xlsx
from tests.analysis.ultrasound import test_files as rf

GIB, MIB = 2**30, 2**20
Make = Callable[[Path], Any]


class Case(NamedTuple):
    # What the refusal must say.
    named: str
    # Writes the file, or returns the value to read.
    make: Make
    read: Callable[[Any], object]
    is_slow: bool = False


def holding(content: Callable[[], bytes]) -> Make:
    return lambda path: path.write_bytes(content())


def sparse(size: int, start: bytes = b"") -> Make:
    def make(path: Path) -> None:
        path.write_bytes(start)
        os.truncate(path, size)

    return make


def listing(sizes: Sequence[int], first: str = "0.csv") -> Make:
    """A ZIP whose listing claims these sizes, as a ZIP bomb's does."""

    def make(path: Path) -> None:
        with zipfile.ZipFile(path, "w") as archive:
            for number, size in enumerate(sizes):
                archive.writestr(f"{number}.csv" if number else first, b"")
                archive.filelist[-1].file_size = size

    return make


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


def npy_claiming(*shape: int) -> Make:
    def make(path: Path) -> None:
        np.lib.format.open_memmap(path, "w+", np.int16, shape)[0, 0, :3] = 1

    return make


def echoes(path: Path) -> None:
    with path.open("wb") as file:
        np.save(file, rf.ECHOES)


def many_chunks(path: Path) -> None:
    rf.save_hdf5(path, lambda file: file.create_dataset("rf", (1, 363, 363), "i2", chunks=(1, 1, 1)))


def many_variables() -> bytes:
    np.savez(content := io.BytesIO(), *[0] * 1001)
    return content.getvalue()


def frames(path: Path, **values: float) -> None:
    read_frames(path, axes="frame,line,sample", **rf.VALUES | values)


def import_table(text: str) -> None:
    raise InputError(" ".join(problem.message for problem in tables.imported(text).problems))


def lesion_row(**cells: object) -> Make:
    row = {"patient": "A", "visit": "Baseline", "lesion": "T1", "role": "target", "size_mm": 20} | cells
    return lambda _: f"{','.join(row)}\n{','.join(map(str, row.values()))}"


def cohort(patients: int, columns: int = 3, **options: Any) -> Make:
    row = dict.fromkeys([*studies.COLUMNS, *map(str, range(columns - 3))], 1.0)
    labels = {str(number): number % 2 == 0 for number in range(patients)}
    small = studies.study({}, labels, "forward-lda", **options)
    return lambda _: small.model_copy(update={"rows": dict.fromkeys(labels, row)})


def chain(length: int) -> bytes:
    names = ["x", *map(str, range(length - 1)), "y"]
    return model([helper.make_node("Sigmoid", [a], [b]) for a, b in pairwise(names)])


def widened(channels: int, kernel: int = 1, then: int = 0) -> bytes:
    weights = [numpy_helper.from_array(np.zeros((channels, 1, kernel, kernel), np.float32), "w")]
    names = [*map(str, range(then)), "y"]
    rest = [helper.make_node("Relu", [a], [b]) for a, b in pairwise(names)]
    return model([helper.make_node("Conv", ["x", "w"], names[:1], pads=[kernel // 2] * 4), *rest], weights)


def network(content: bytes) -> None:
    check_network("liver", content)


def parameters(text: str) -> None:
    CustomSet(parameter_text(text.encode()))


def value(given: object) -> Make:
    return lambda _: given


SCANS = {
    "ZIP size": Case("4 GiB", sparse(4 * GIB + 1, b"PK\3\4"), take_in),
    "ZIP unpacked": Case("16 GiB", listing([2 * GIB] * 8 + [1]), take_in),
    "file in a ZIP": Case("2 GiB", listing([2 * GIB + 1]), take_in),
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
}
TABLES = {
    "table size": Case("250 MB", sparse(250_000_001), read_sheets),
    "table unpacked, ZIP": Case("250 MB", listing([250_000_001]), read_sheets),
    "table unpacked, gzip": Case(
        "250 MB", holding(lambda: gzip.compress(bytes(10**6)) * 251), read_sheets, True
    ),
    "workbook XML": Case("1,000 MB", listing([10**9 + 1], "xl/workbook.xml"), read_sheets),
    "rows": Case("2,000,000 rows", holding(lambda: b"a,b\n" * 2_000_001), read_sheets, True),
    "cells": Case("40,000,000 cells", holding(lambda: (b"1," * 999 + b"1\n") * 40_001), read_sheets, True),
    "sheets, ZIP": Case(
        "500 sheets", holding(lambda: zipped({f"{n}.csv": b"a" for n in range(501)})), read_sheets
    ),
    "sheets, workbook": Case(
        "500 sheets",
        lambda path: write_xlsx(path, {f"s{n}": [["a"], ["b"]] for n in range(501)}),
        read_sheets,
    ),
    "patient code": Case("64 characters", lesion_row(patient="x" * 65), import_table),
    "site name": Case("80 characters", lesion_row(site="x" * 81), import_table),
    "arm name": Case("80 characters", lesion_row(arm="x" * 81), import_table),
    "organ name": Case("60 characters", lesion_row(organ="x" * 61), import_table),
    "reader name": Case("60 characters", lesion_row(reader="x" * 61), import_table),
    "lesion name": Case("40 characters", lesion_row(lesion="x" * 41), import_table),
    "imported size": Case("10,000 mm", lesion_row(size_mm=10_000), import_table),
    "study day": Case("36,500", lesion_row(study_day=36_501), import_table),
    "lesions": Case(
        "200 lesions",
        lambda _: patient(f"day {' '.join(f'T{n}' for n in range(201))}\n-1{' 20' * 201}"),
        check_subject,
    ),
    "visits": Case(
        "1,000", lambda _: patient("day T1\n" + "\n".join(f"{n} 20" for n in range(1002))), check_subject
    ),
}
ULTRASOUND = {
    "RF file": Case("1 GiB", sparse(GIB + 1), frames),
    "RF array": Case("512 MiB", npy_claiming(129, 1024, 2048), frames),
    "RF variables": Case("1,000 variables", holding(many_variables), frames),
    "RF frames": Case("256", npy_claiming(257, 300, 400), frames),
    "RF lines": Case("2,048", npy_claiming(2, 2049, 2100), frames),
    "RF samples": Case("16,384", npy_claiming(2, 32, 16_385), frames),
    "HDF5 chunks": Case("131,072", many_chunks, frames),
    "MetaImage header": Case("1 MiB", holding(lambda: b"NDims = 2\n" + b"a = b\n" * (MIB // 6)), frames),
    "sampling frequency": Case("1000", echoes, lambda path: frames(path, sampling_mhz=1001)),
    "probe width": Case("300", echoes, lambda path: frames(path, width_mm=301)),
    "outline points": Case(
        "2,000",
        holding(rf.ultrasonix),
        lambda path: check_polygons([[[1, 1]] * 2001, []], rf.SHAPE, read_frames(path).acquisition),
    ),
    "backscatter size": Case("2 MiB", sparse(2 * MIB + 1), read_backscatter),
    "backscatter rows": Case(
        "10,000", holding(lambda: b"mhz,backscatter\n" + b"1,1\n" * 10_001), read_backscatter
    ),
}
MODELS = {
    "patients": Case("10,000 patients", cohort(10_001), check_study),
    "columns": Case("50,000 columns", cohort(40, 50_001), check_study),
    "values": Case("20,000,000 values", cohort(1000, 20_001), check_study, True),
    "leave-one-out": Case("1,000 patients", cohort(1001, scheme="leave-one-out"), check_study),
    "permutations": Case("10,000", cohort(40, permutations=10_001), check_study),
    "network size": Case("200 MB", lambda _: bytes(200 * MIB + 1), network),
    "network operators": Case("5,000", lambda _: chain(5001), network),
    "network tensor": Case("67,108,864", lambda _: widened(257), network),
    "network tensors in all": Case("1,073,741,824", lambda _: widened(256, then=16), network),
    "network work": Case("550 billion", lambda _: widened(256, kernel=91), network),
    "parameter file": Case("50 kB", value("#" * 50_001), parameters),
    "parameter depth": Case("6 deep", value("a: [[[[[[1]]]]]]"), parameters),
    "binCount": Case("1000", value("setting: {binCount: 1001}"), parameters),
    "distances": Case("5", value("setting: {distances: [6]}"), parameters),
    "sigma": Case("20", value("imageType: {LoG: {sigma: [21.0]}}"), parameters),
    "wavelet level": Case("4", value("imageType: {Wavelet: {level: 5}}"), parameters),
    "padDistance": Case("50", value("setting: {padDistance: 51}"), parameters),
}
CASES = SCANS | TABLES | ULTRASOUND | MODELS
