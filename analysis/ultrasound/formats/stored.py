"""An array that a file describes, whose size is known before any of it is read."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.errors import InputError

MAX_BYTES = 2**29
MAX_VARIABLES = 1000
CUT_SHORT = "The file is cut short. Copy or export it again."


@dataclass(frozen=True)
class Stored:
    """`shape` is in the order that the file's own program shows it. So is `spacing`, in mm."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[], NDArray[Any]]
    spacing: tuple[float, ...] = ()
    maybe_iq: bool = False

    @property
    def long_sides(self) -> tuple[int, ...]:
        return tuple(side for side in self.shape if side != 1)

    def load(self) -> NDArray[Any]:
        if self.dtype.kind == "c":
            raise InputError("The array is complex, as IQ data is. Export the real RF samples.")
        if self.dtype.kind not in "biuf" or self.dtype.itemsize > 8:
            raise InputError("The array does not hold plain numbers.")
        if min(self.shape, default=0) < 1:
            raise InputError("The array is empty.")
        check_bytes(math.prod(self.shape) * self.dtype.itemsize)
        return self.read()


def shape_text(shape: Sequence[int]) -> str:
    return " × ".join(map(str, shape))


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"The samples come to more than {MAX_BYTES // 2**20} MiB. Keep fewer frames.")


def check_count(variables: int) -> None:
    if variables > MAX_VARIABLES:
        raise InputError(f"The file has more than {MAX_VARIABLES:,} variables. Save the frames alone.")


def inflate(packed: bytes, most: int) -> bytes:
    """The whole of a zlib stream, which must come to `most` bytes or fewer."""
    stream = zlib.decompressobj()
    content = stream.decompress(packed, most + 1)
    if len(content) > most:
        raise InputError("The file is damaged: it unpacks to more than its header declares.")
    if not stream.eof:
        raise InputError(CUT_SHORT)
    return content


def as_array(content: bytes | memoryview, dtype: np.dtype[Any], shape: Sequence[int]) -> NDArray[Any]:
    """With the first axis running fastest, as in MATLAB and MetaImage."""
    size = math.prod(shape) * dtype.itemsize
    if len(content) < size:
        raise InputError(CUT_SHORT)
    if len(content) > size:
        raise InputError("The file is damaged: it holds more than its header declares.")
    return np.frombuffer(content, dtype).reshape(shape, order="F")
