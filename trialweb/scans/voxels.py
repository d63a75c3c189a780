"""Voxels in storage. A scan is uncompressed .npy, so that a page reads only the slice that it shows."""

from io import BytesIO
from typing import IO, Any

import numpy as np
from django.core.files.storage import default_storage
from numpy.lib import format as npy
from numpy.typing import NDArray

from analysis.imaging.volume import Region, Volume
from trialweb.scans.models import Scan
from trialweb.storage import copy_chunks, local_copy, promised_hash, store, stored_part


class StagedVolume:
    """Voxels in a scratch file, so that an upload which is refused leaves nothing in storage."""

    def __init__(self, volume: Volume, file: IO[bytes]) -> None:
        voxels, header = np.ascontiguousarray(volume.voxels), BytesIO()
        npy.write_array_header_1_0(header, npy.header_data_from_array_1_0(voxels))
        # As `np.save` writes it, but hashed on the way.
        self.file, self.digest = file, copy_chunks([header.getvalue(), *voxels], file)

    def store(self) -> str:
        return store(self.file, ".npy", digest=self.digest)


def load_volume(scan: Scan) -> Volume:
    """Mapped, so that only the voxels which are used are read."""
    with local_copy(scan.volume_file) as path:
        return Volume(np.load(path, mmap_mode="r"), scan.geometry)


def load_slices(scan: Scan, axis: int, first: int, count: int) -> NDArray[Any]:
    """Cut across `axis`, which comes first in the result."""
    return np.moveaxis(load_volume(scan).voxels, axis, 0)[first : first + count]


def load_slice(scan: Scan, index: int) -> NDArray[Any]:
    if promised_hash(scan.volume_file):
        return np.array(load_slices(scan, 0, index, 1)[0])
    # An inbox's volume is never cached, so each thumbnail would fetch the whole of it.
    slices, rows, columns = scan.geometry.shape
    size = rows * columns * np.dtype(scan.dtype).itemsize
    content = stored_part(scan.volume_file, from_end=(slices - index) * size, count=size)
    return np.frombuffer(content, scan.dtype).reshape(rows, columns).copy()


def values_within(scan: Scan, region: Region) -> NDArray[Any]:
    return load_volume(scan).voxels[region.box][region.voxels]


def region_file(region: Region) -> BytesIO:
    file = BytesIO()
    np.savez_compressed(file, voxels=region.voxels, offset=region.offset)
    file.seek(0)
    return file


def store_region(region: Region) -> str:
    return store(region_file(region), ".npz")


def load_region(name: str) -> Region:
    with default_storage.open(name) as file, np.load(file) as arrays:
        return Region(arrays["voxels"], tuple(arrays["offset"].tolist()))
