"""RF frames from the files of scanners and research code. See docs/reference/ultrasound-files.md.

No format needs SimpleITK, so the web process may read them all. Messages name neither the file nor an
option, so that forms and commands can both show them.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.ultrasound.axes import arranged, evident_axes, parse_axes, swings
from analysis.ultrasound.formats import ultrasonix
from analysis.ultrasound.formats.arrays import arrays_in, choose, head_of, opened
from analysis.ultrasound.formats.stored import Stored, shape_text
from analysis.ultrasound.frames import SOUND_MM_PER_US, Acquisition, Frames

MAX_SHAPE = {"frames": 256, "lines a frame": 2048, "samples a line": 16_384}
SAMPLING_MHZ = (5, 1000)
WIDTH_MM = (1, 300)
_LARGEST_SAMPLE = 1e12


def read_frames(
    path: Path | str,
    *,
    sampling_mhz: float | None = None,
    width_mm: float | None = None,
    variable: str | None = None,
    axes: str | Sequence[str] | None = None,
) -> Frames:
    """Read an Ultrasonix, MetaImage, MATLAB or NumPy file, known by its content.

    Parameters
    ----------
    sampling_mhz, width_mm
        Needed where the file does not hold them. The width is that of all the frame's lines together.
    variable
        The array's name, where a .mat or .npz file has several that could be frames.
    axes
        Such as "sample,line,frame", in the order of MATLAB's size, NumPy's shape or MetaImage's DimSize.
    """
    path, order = Path(path), parse_axes(axes) if axes else None
    with opened(path) as file:
        if (arrays := arrays_in(file)) is not None:
            stored = choose(arrays, variable, _could_be_frames, "the RF frames")
            return _from_array(stored, order, sampling_mhz, width_mm)
        if path.suffix.lower() == ".rf" or ultrasonix.starts_like_one(head_of(file)):
            return _from_ultrasonix(file, sampling_mhz, width_mm)
    raise InputError("The file is not Ultrasonix .rf, MetaImage .mha, MATLAB .mat, or NumPy .npy or .npz.")


def _from_ultrasonix(file: IO[bytes], sampling_mhz: float | None, width_mm: float | None) -> Frames:
    header = ultrasonix.read_header(file)
    _check_shape(header.shape)
    samples = ultrasonix.read_samples(file, header)
    if header.sampling_hz > 0:
        recorded = header.sampling_hz / 1e6
        if sampling_mhz is not None and not math.isclose(sampling_mhz, recorded, rel_tol=1e-3):
            raise InputError(f"The file was sampled at {recorded:g} MHz, not the {sampling_mhz:g} MHz given.")
        sampling_mhz = recorded
    spacing = header.line_spacing_mm if width_mm is None else width_mm / header.lines
    if spacing is None:
        raise InputError(
            f"The width of {header.lines} lines of probe {header.probe} at line density "
            f"{header.line_density} is not known. Give the frame's width in mm."
        )
    acquisition = Acquisition(
        *_checked_values(sampling_mhz, spacing, header.lines),
        probe=header.probe if header.probe >= 0 else None,
        transmit_mhz=header.transmit_hz / 1e6 if header.transmit_hz > 0 else None,
        line_density=header.line_density if header.line_density > 0 else None,
    )
    return Frames(np.require(samples, np.int16, ["C", "W"]), acquisition)


def _could_be_frames(stored: Stored) -> bool:
    sides = sorted(stored.long_sides)
    return stored.dtype.kind in "iufc" and len(sides) in (2, 3) and sides[-1] >= 64 and sides[-2] >= 4


def _from_array(
    stored: Stored, axes: tuple[str, ...] | None, sampling_mhz: float | None, width_mm: float | None
) -> Frames:
    if stored.dtype.kind != "O" and len(stored.long_sides) not in (2, 3):
        size = shape_text(stored.shape) or "one value"
        raise InputError(f"The array is {size}, but RF frames have two or three axes.")
    array = stored.load()
    if not -_LARGEST_SAMPLE < float(array.min()) <= float(array.max()) < _LARGEST_SAMPLE:
        raise InputError("Some samples are NaN, infinite or too large to be echoes.")
    axes = axes or _axes_by_spacing(stored) or evident_axes(array)
    samples = arranged(array, axes)
    _check_shape(samples.shape)
    _check_is_rf(samples, stored.maybe_iq)
    steps = _steps_mm(stored, axes)
    if sampling_mhz is None and "sample" in steps:
        sampling_mhz = SOUND_MM_PER_US / (2 * steps["sample"])
    spacing = steps.get("line") if width_mm is None else width_mm / samples.shape[1]
    acquisition = Acquisition(*_checked_values(sampling_mhz, spacing, samples.shape[1]))
    return Frames(np.require(samples, samples.dtype.newbyteorder("="), ["C", "W"]), acquisition)


def _axes_by_spacing(stored: Stored) -> tuple[str, ...] | None:
    """An image's first two axes are the frame, and its samples lie much closer together than its lines."""
    if not stored.spacing or min(stored.shape[:2]) == 1:
        return None
    first, second = stored.spacing[:2]
    if 0 < 2 * first <= second and stored.shape[0] > stored.shape[1]:
        return "sample", "line", "frame"
    return None


def _steps_mm(stored: Stored, axes: tuple[str, ...]) -> dict[str, float]:
    """Exactly 1 is what programs write when they do not know the spacing."""
    steps = stored.spacing
    if len(steps) != len(axes):
        steps = tuple(step for step, side in zip(steps, stored.shape, strict=False) if side > 1)
    if len(steps) == 2:
        axes = tuple(name for name in axes if name != "frame")
    return {name: step for name, step in zip(axes, steps, strict=False) if step > 0 and step != 1}


def _check_shape(shape: Sequence[int]) -> None:
    for side, (name, most) in zip(shape, MAX_SHAPE.items(), strict=True):
        if side > most:
            raise InputError(f"The file has {side:,} {name}, and the limit is {most:,}.")


def _check_is_rf(samples: NDArray[Any], maybe_iq: bool) -> None:
    if swings(samples, 1) and not swings(samples, 2):
        raise InputError("The echoes swing across the lines, not along them. Check the axis order.")
    is_one_signed = 0 <= samples.min() < samples.max()
    if samples.dtype.kind == "b" or ((maybe_iq or is_one_signed) and not swings(samples, 2)):
        kind = "IQ data" if maybe_iq else "an envelope, a B-mode picture or a mask"
        raise InputError(f"The samples do not swing as RF does: they look like {kind}. Export the RF data.")


def _checked_values(sampling_mhz: float | None, spacing_mm: float | None, lines: int) -> tuple[float, float]:
    if sampling_mhz is None or spacing_mm is None:
        asked = {"the sampling frequency in MHz": sampling_mhz, "the frame's width in mm": spacing_mm}
        missing = " and ".join(name for name, value in asked.items() if value is None)
        raise InputError(f"Give {missing}, which the file does not hold.")
    for name, value, (least, most), unit in (
        ("sampling frequency", sampling_mhz, SAMPLING_MHZ, "MHz"),
        ("frame's width", spacing_mm * lines, WIDTH_MM, "mm"),
    ):
        if not least <= value <= most:
            raise InputError(f"The {name} comes to {value:g} {unit}. Give one from {least} to {most} {unit}.")
    return float(sampling_mhz), float(spacing_mm)
