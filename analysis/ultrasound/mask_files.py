"""A tumour's mask on the RF grid, from an array file, a PNG or a NIfTI."""

import gzip
import io
import math
import warnings
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.ultrasound.axes import AXES, arranged, parse_axes
from analysis.ultrasound.formats.arrays import arrays_in, choose, head_of, opened
from analysis.ultrasound.formats.stored import Stored, as_array, check_bytes, shape_text


def read_masks(
    path: Path, shape: Sequence[int], *, variable: str | None = None, axes: str | None = None
) -> NDArray[np.bool_]:
    """True inside the tumour, as `shape`: (frame, line, sample). One plane stands for every frame.

    The axes are told apart by their lengths, or else by `axes`. A file's own geometry is not used.
    """
    with opened(path) as file:
        stored = choose(_arrays(file, path), variable, lambda each: bool(_orders(each, shape)), "the mask")
        order = _one_order(stored, shape, axes)
        values = arranged(stored.load().squeeze(), order)
    inside = values != 0
    if not inside.any():
        raise InputError("The mask is empty: no frame has a region to measure.")
    if not values[inside].min() == values[inside].max() > 0:
        raise InputError("A mask must hold 0 outside the tumour and one positive value inside it.")
    return np.broadcast_to(inside, tuple(shape))


def _orders(stored: Stored, shape: Sequence[int]) -> list[tuple[str, ...]]:
    sides = dict(zip(AXES, shape, strict=True))
    orders = (*permutations(AXES), *permutations(AXES[1:]))
    return [order for order in orders if tuple(sides[name] for name in order) == stored.long_sides]


def _one_order(stored: Stored, shape: Sequence[int], axes: str | None) -> tuple[str, ...]:
    if not (orders := _orders(stored, shape)):
        raise InputError(
            f"The mask is {shape_text(stored.shape)}, which is not the RF grid: {shape[1]} lines × "
            f"{shape[2]} samples, once or for each of {shape[0]} frames."
        )
    if axes:
        named = tuple(name for name in parse_axes(axes) if name in orders[0])
        orders = [order for order in orders if order == named]
    if len(orders) != 1:
        raise InputError(f"The mask is {shape_text(stored.shape)}. Give an axis order for it that fits.")
    return orders[0]


def _arrays(file: IO[bytes], path: Path) -> list[Stored]:
    if head_of(file).startswith(b"\x89PNG"):
        return [_png(file)]
    if path.name.lower().endswith((".nii", ".nii.gz")):
        return [_nifti(cast(IO[bytes], gzip.open(file)) if head_of(file)[:2] == b"\x1f\x8b" else file)]
    if (arrays := arrays_in(file)) is None:
        raise InputError("A mask must be a .npy, .npz, .mat, .mha, .png, .nii or .nii.gz file.")
    return arrays


def _png(file: IO[bytes]) -> Stored:
    # Unlike Image.open, this neither warns nor fails at a large size: only the RF grid's is ever unpacked.
    from PIL.PngImagePlugin import PngImageFile

    picture = PngImageFile(file)

    def read() -> NDArray[Any]:
        if picture.mode in ("1", "L", "I;16") and not picture.has_transparency_data:
            return np.asarray(picture)
        pixels = np.asarray(picture.convert("RGBA"))
        colours = pixels[..., :3] @ np.array([2**16, 2**8, 1], np.int32)
        is_painted_on_clear = pixels[..., 3].min() == 0 and not colours[pixels[..., 3] > 0].any()
        return pixels[..., 3] if is_painted_on_clear else np.where(pixels[..., 3] > 0, colours, 0)

    return Stored("", picture.size[::-1], np.dtype("u1"), read)


def _nifti(file: IO[bytes]) -> Stored:
    from nibabel.nifti1 import Nifti1Header
    from nibabel.spatialimages import HeaderDataError

    try:
        with warnings.catch_warnings(action="ignore"):
            header: Any = Nifti1Header(file.read(Nifti1Header.sizeof_hdr).ljust(348, b"\0"), check=False)
            shape, dtype, start = header.get_data_shape(), header.get_data_dtype(), header.get_data_offset()
            slope, intercept = header.get_slope_inter()
    except HeaderDataError as error:
        raise ValueError from error
    if header["magic"] != b"n+1":
        raise InputError("The file is not a single-file NIfTI-1 image.")

    def read() -> NDArray[Any]:
        check_bytes(start)
        file.seek(max(start, 352), io.SEEK_SET)
        values = as_array(file.read(math.prod(shape) * dtype.itemsize + 1), dtype, shape)
        return (values * (slope or 1) + intercept).round(3) if intercept else values

    return Stored("", shape, dtype, read)
