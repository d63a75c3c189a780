"""MATLAB 7.3 files, which are HDF5 with each array's axes reversed."""

import math
from typing import IO, Any

import h5py
import numpy as np
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.ultrasound.formats.stored import Stored, check_bytes, check_count, inflate

MAX_CHUNKS = 2**17

_DEFLATE = h5py.h5z.FILTER_DEFLATE
# Any other filter would have HDF5 load a plug-in.
_FILTERS: tuple[list[int], ...] = ([], [_DEFLATE], [h5py.h5z.FILTER_SHUFFLE, _DEFLATE])


def arrays(file: IO[bytes]) -> list[Stored]:
    root = h5py.File(file, "r")
    check_count(len(root))
    # Other links may lead to other files.
    names = [name for name in root if isinstance(root.get(name, getlink=True), h5py.HardLink)]
    return [_stored(name, root[name]) for name in names if isinstance(root[name], h5py.Dataset)]


def _stored(name: str, dataset: h5py.Dataset) -> Stored:
    if dataset.is_virtual or dataset.external:
        raise InputError("The MATLAB file keeps an array in another file. Save it as one file.")
    dtype = np.dtype("c16") if dataset.dtype.names == ("real", "imag") else dataset.dtype

    def read() -> NDArray[Any]:
        if dataset.chunks:
            _check_chunks(dataset)
        return np.asarray(dataset[()]).T

    return Stored(name, tuple(dataset.shape[::-1]), dtype, read)


def _check_chunks(dataset: h5py.Dataset) -> None:
    """HDF5 unpacks a chunk to whatever size it comes to, and fills a missing one with zeros."""
    counts = [-(-side // chunk) for side, chunk in zip(dataset.shape, dataset.chunks, strict=True)]
    layout = dataset.id.get_create_plist()
    filters = [layout.get_filter(index)[0] for index in range(layout.get_nfilters())]
    filters = [each for each in filters if each != h5py.h5z.FILTER_FLETCHER32]
    if math.prod(counts) > MAX_CHUNKS:
        raise InputError(f"The array is stored in more than {MAX_CHUNKS:,} pieces. Save the file with -v7.")
    if filters not in _FILTERS:
        raise InputError("The array is not stored as MATLAB stores them. Save the file with -v7.")
    size = math.prod(dataset.chunks) * dataset.dtype.itemsize
    check_bytes(size * math.prod(counts) // 2)
    for index in np.ndindex(*counts):
        corner = tuple(np.multiply(index, dataset.chunks).tolist())
        if not 0 < dataset.id.get_chunk_info_by_coord(corner).size <= 2 * size + 1024:
            raise ValueError
        skipped, packed = dataset.id.read_direct_chunk(corner)
        if filters and not skipped and len(inflate(packed, size + 4)) < size:
            raise ValueError
