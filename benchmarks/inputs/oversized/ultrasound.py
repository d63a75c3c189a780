"""Ultrasound frames and what goes with them."""

import io
from pathlib import Path

import numpy as np

from analysis.ultrasound.backscatter_table import read_backscatter
from analysis.ultrasound.files import read_frames
from analysis.ultrasound.frames import Acquisition, Frames, Reference
from analysis.ultrasound.mask_files import read_masks
from analysis.ultrasound.outlines import check_polygons
from analysis.ultrasound.windows import windows_for
from benchmarks.inputs.oversized.case import GIB, MIB, Case, Make, holding, sparse, value
from tests.analysis.ultrasound import test_files as rf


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


CASES = {
    "RF file": Case("1 GiB", sparse(GIB + 1), frames),
    "RF mask": Case("1 GiB", sparse(GIB + 1), lambda path: read_masks(path, rf.SHAPE)),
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
    "analysis window": Case(
        "1025 samples, and the limit is 1024",
        value(Reference(Frames(rf.ECHOES, Acquisition(333.125, 0.1)), band_mhz=(3.0, 8.0))),
        windows_for,
    ),
}
