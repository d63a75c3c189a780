"""Ultrasonix .rf files: 19 little-endian int32 values, then int16 frames, each with a tag in older files."""

import math
import os
import struct
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.ultrasound.formats.stored import check_bytes
from analysis.ultrasound.frames import Frames

RF_TYPE = 16
# Pitch times elements: L14-5/38 and L14-5W/60.
PROBE_WIDTHS_MM = {2: 0.30 * 128, 7: 0.46 * 128}

_LAYOUT = struct.Struct("<5i32x3i4xi4x")
_NO_PROBE = -1
_OTHER_TYPES = {
    **dict.fromkeys((2, 4, 8), "B-mode pictures"),
    **dict.fromkeys((32, 64), "M-mode data"),
    **dict.fromkeys((128, 256, 512, 1024), "Doppler data"),
}


class Header(NamedTuple):
    kind: int
    frames: int
    lines: int
    samples: int
    bits: int
    probe: int
    transmit_hz: int
    sampling_hz: int
    line_density: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.frames, self.lines, self.samples

    @property
    def line_spacing_mm(self) -> float | None:
        """None unless the probe is known, and the lines fit across it."""
        if self.probe not in PROBE_WIDTHS_MM or self.lines > self.line_density:
            return None
        return PROBE_WIDTHS_MM[self.probe] / self.line_density


def starts_like_one(head: bytes) -> bool:
    return len(head) >= 4 and int.from_bytes(head[:4], "little") in (RF_TYPE, *_OTHER_TYPES)


def read_header(file: IO[bytes]) -> Header:
    if len(block := file.read(_LAYOUT.size)) < _LAYOUT.size:
        raise InputError("The file is cut short: it ends inside its Ultrasonix header.")
    header = Header(*_LAYOUT.unpack(block))
    if header.kind in _OTHER_TYPES:
        raise InputError(
            f"The Ultrasonix file holds {_OTHER_TYPES[header.kind]} (type {header.kind}), not RF frames. "
            "Export the RF data."
        )
    if header.kind != RF_TYPE:
        raise InputError(f"The file is not Ultrasonix RF: its data type is {header.kind}, not {RF_TYPE}.")
    if header.bits != 16:
        raise InputError(f"The header gives {header.bits} bits a sample, where Ultrasonix RF has 16.")
    if min(header.shape) < 1:
        raise InputError("The header is damaged: it gives no frames, no lines or no samples.")
    if header.lines == 2 * header.line_density:
        raise InputError(
            "The frames have twice as many lines as their line density, which means pulse inversion. "
            "Record them with harmonic imaging off."
        )
    return header


def read_samples(file: IO[bytes], header: Header) -> NDArray[np.int16]:
    """Nothing in the header says whether frames are tagged, so the file's size decides."""
    untagged = 2 * math.prod(header.shape)
    check_bytes(untagged)
    size = file.seek(0, os.SEEK_END) - _LAYOUT.size
    if size not in (untagged, untagged + 4 * header.frames):
        fault = "is cut short" if size < untagged + 4 * header.frames else "is longer than its header says"
        raise InputError(
            f"The file {fault}: {header.frames} frames of {header.lines} lines × {header.samples} samples "
            f"take {untagged:,} bytes, or {untagged + 4 * header.frames:,} with frame tags, "
            f"but {size:,} follow the header. Copy or export it again."
        )
    file.seek(_LAYOUT.size)
    rows = np.frombuffer(file.read(size), "<i2").reshape(header.frames, -1)
    return rows[:, -header.lines * header.samples :].reshape(header.shape)


def rf_bytes(frames: Frames, tagged: bool = False) -> bytes:
    """An Ultrasonix file, with the samples rounded to 16 bits.

    The format has no line spacing: it reads back by itself only for a probe in PROBE_WIDTHS_MM.
    """
    settings, (count, lines, samples) = frames.acquisition, frames.samples.shape
    rows = np.rint(frames.samples.astype(np.float32)).reshape(count, -1)
    if not -(2**15) <= rows.min() <= rows.max() < 2**15:
        raise ValueError("The samples do not fit in 16 bits.")
    probe = _NO_PROBE if settings.probe is None else settings.probe
    density = settings.line_density or round(PROBE_WIDTHS_MM.get(probe, 0) / settings.line_spacing_mm)
    hertz = round((settings.transmit_mhz or 0) * 1e6), round(settings.sampling_mhz * 1e6)
    header = Header(RF_TYPE, count, lines, samples, 16, probe, *hertz, density)
    if (implied := header.line_spacing_mm) and not math.isclose(
        implied, settings.line_spacing_mm, rel_tol=0.02
    ):
        raise ValueError(f"Probe {probe} at line density {density} has lines {implied:.4f} mm apart.")
    tags = (struct.pack("<i", number) if tagged else b"" for number in range(count))
    body = (tag + row.astype("<i2").tobytes() for tag, row in zip(tags, rows, strict=True))
    return b"".join([_LAYOUT.pack(*header), *body])
