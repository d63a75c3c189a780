"""The numeric arrays at the top of a MATLAB file.

Version 5 (which -v6 and -v7 write) is read here: SciPy's reader unpacks whatever size an element claims.
"""

import math
import os
import struct
import zlib
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.ultrasound.formats.stored import CUT_SHORT, Stored, as_array, check_bytes, check_count, inflate

_HEADER_BYTES = 128
_DESCRIPTION_BYTES = 1024
_MATRIX, _COMPRESSED = 14, 15
_COMPLEX = 0x800
_CLASSES = dict(enumerate(("f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), start=6))
_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}


def arrays(file: IO[bytes]) -> list[Stored]:
    header = file.read(_HEADER_BYTES)
    if len(header) < _HEADER_BYTES:
        raise InputError(CUT_SHORT)
    order = {b"IM": "<", b"MI": ">"}[header[-2:]]
    if struct.unpack(order + "H", header[-4:-2]) == (0x200,):
        from analysis.ultrasound.formats import hdf5  # h5py is slow to import.

        return hdf5.arrays(file)
    found: list[Stored | None] = []
    start, end = _HEADER_BYTES, file.seek(0, os.SEEK_END)
    while start < end:
        check_count(len(found) + 1)
        file.seek(start)
        kind, size = struct.unpack(order + "II", file.read(8))
        if start + 8 + size > end:
            raise InputError(CUT_SHORT)
        found.append(_variable(file, order, kind, start + 8, size))
        start += 8 + size
    return list(filter(None, found))


def _variable(file: IO[bytes], order: str, kind: int, start: int, size: int) -> Stored | None:
    if kind not in (_MATRIX, _COMPRESSED):
        raise ValueError
    opening = file.read(min(size, 4 * _DESCRIPTION_BYTES))
    if kind == _COMPRESSED:
        opening = zlib.decompressobj().decompress(opening, _DESCRIPTION_BYTES)[8:]
    parts = _elements(memoryview(opening), order)
    (flags,) = struct.unpack_from(order + "I", next(parts)[1])
    if flags & 0xFF not in _CLASSES:
        return None
    shape = tuple(np.frombuffer(next(parts)[1], order + "i4").tolist())
    name = bytes(next(parts)[1]).decode("latin-1")
    dtype = np.dtype("c16" if flags & _COMPLEX else _CLASSES[flags & 0xFF])

    def read() -> NDArray[Any]:
        check_bytes(size)
        file.seek(start)
        content = memoryview(file.read(size))
        if kind == _COMPRESSED:
            most = math.prod(shape) * dtype.itemsize + _DESCRIPTION_BYTES
            content = memoryview(inflate(bytes(content), most))[8:]
        parts = _elements(content, order)
        # MATLAB stores whole numbers in the smallest type that holds them.
        stored_as, values = [next(parts) for _ in range(4)][-1]
        return as_array(values, np.dtype(order + _TYPES[stored_as]), shape).astype(dtype, copy=False)

    return Stored(name, shape, dtype, read) if name else None


def _elements(content: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """Type and content. Up to four bytes share the eight of their tag; longer ones are padded to eight."""
    while True:
        kind, size = struct.unpack_from(order + "II", content)
        if short := kind >> 16:
            yield kind & 0xFFFF, content[4 : 4 + short]
            content = content[8:]
        else:
            yield kind, content[8 : 8 + size]
            content = content[8 + size + -size % 8 :]
