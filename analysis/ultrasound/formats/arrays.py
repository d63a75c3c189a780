"""Tells the array formats apart by their first bytes, and picks one array from a file."""

import os
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO
from zipfile import BadZipFile

import numpy as np

from analysis.errors import InputError
from analysis.ultrasound.formats import matlab, metaimage, numpy_files
from analysis.ultrasound.formats.stored import MAX_BYTES, Stored, shape_text

MAX_FILE_BYTES = 2 * MAX_BYTES

_READERS: dict[bytes, Callable[[IO[bytes]], list[Stored]]] = {
    rb"\x93NUMPY": numpy_files.npy_arrays,
    rb"PK(\x03\x04|\x05\x06)": numpy_files.npz_arrays,
    rb"MATLAB": matlab.arrays,
    rb"\s*[A-Za-z]\w*[ \t]*=": metaimage.arrays,
}
# What NumPy, zipfile, h5py, Pillow and our own parsers raise on bytes that make no sense.
_DAMAGE = (
    *(ValueError, LookupError, TypeError, ArithmeticError, EOFError, OSError, RuntimeError, SyntaxError),
    *(BadZipFile, TokenError, struct.error, zlib.error),
)


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """Damage becomes a plain message. It is not chained, since the libraries' messages quote the file."""
    if not path.is_file():
        raise InputError("There is no such file.")
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if not size:
            raise InputError("The file is empty.")
        if size > MAX_FILE_BYTES:
            raise InputError(f"The file is larger than {MAX_FILE_BYTES // 2**30} GiB. Keep fewer frames.")
        try:
            with np.errstate(all="ignore"):
                yield file
        except InputError:
            raise
        except _DAMAGE:
            raise InputError("The file is cut short or damaged. Copy or export it again.") from None


def head_of(file: IO[bytes]) -> bytes:
    head = file.read(64)
    file.seek(0)
    return head


def arrays_in(file: IO[bytes]) -> list[Stored] | None:
    """None for a file in none of these formats."""
    head = head_of(file)
    return next((read(file) for start, read in _READERS.items() if re.match(start, head)), None)


def choose(arrays: list[Stored], variable: str | None, fits: Callable[[Stored], bool], what: str) -> Stored:
    """The array named, or else the only one that fits. Messages give sizes: a name might be a patient's."""
    if len(arrays) == 1 and not (variable and arrays[0].name):
        return arrays[0]
    found = [each for each in arrays if (each.name == variable if variable else fits(each))]
    if len(found) == 1:
        return found[0]
    if found:
        sizes = ", ".join(shape_text(each.shape) for each in found[:6])
        raise InputError(f"{len(found)} arrays could be {what} ({sizes}). Give the variable's name.")
    wanted = f'named "{variable[:64]}"' if variable else f"that could be {what}"
    raise InputError(f"The file has no array of numbers {wanted}. Structs and cells are not looked into.")
