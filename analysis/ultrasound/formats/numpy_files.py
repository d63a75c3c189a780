"""NumPy's .npy and .npz files. Nothing is ever unpickled."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from numpy.lib import format as npy
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.ultrasound.formats.stored import Stored, as_array, check_count


def npy_arrays(file: IO[bytes]) -> list[Stored]:
    return [_stored("", lambda: nullcontext(file))]


def npz_arrays(file: IO[bytes]) -> list[Stored]:
    archive = ZipFile(file)
    check_count(len(archive.infolist()))
    members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
    if not members:
        raise InputError("The file is a ZIP with no NumPy arrays. Unpack it, and give the file of frames.")
    # The other methods unpack without a bound.
    if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members):
        raise InputError("The .npz file is not packed as NumPy packs them. Save it with numpy.savez.")
    return [_stored(each.filename.removesuffix(".npy"), partial(archive.open, each)) for each in members]


def _stored(name: str, opened: Callable[[], AbstractContextManager[IO[bytes]]]) -> Stored:
    with opened() as file:
        # Later versions are for records, and their header may be gigabytes long.
        if npy.read_magic(file) != (1, 0):
            raise InputError("The NumPy file is not a plain array of numbers. Save it with numpy.save.")
        shape, is_fortran, dtype = npy.read_array_header_1_0(file)
        start = file.tell()

    def read() -> NDArray[Any]:
        with opened() as file:
            file.seek(start)
            content = file.read(math.prod(shape) * dtype.itemsize + 1)
        return as_array(content, dtype, shape) if is_fortran else as_array(content, dtype, shape[::-1]).T

    return Stored(name, shape, dtype, read)
