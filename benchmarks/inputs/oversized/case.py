"""A limit's case, and the inputs that several kinds share."""

import os
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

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


def bzipped(path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("0.csv", b"a,b\n1,2")


def value(given: object) -> Make:
    return lambda _: given
