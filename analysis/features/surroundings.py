"""A lesion with the tissue around it in each of its slices."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt

from analysis.features.lesion import Lesion


@dataclass(frozen=True, eq=False)
class Surroundings:
    """The lesion's box, widened by a margin of rows and columns.

    Attributes
    ----------
    image
        Finite throughout: a voxel that was not scanned repeats the nearest in its slice that was.
        In single precision for 16-bit integers, whose differences and small means are exact in it.
    scanned
        False beyond the scan's edge, and where the scan is NaN or infinite.
    """

    image: NDArray[np.floating]
    mask: NDArray[np.bool_]
    scanned: NDArray[np.bool_]

    @classmethod
    def of(cls, lesion: Lesion, margin: int) -> Self:
        assert lesion.scan is not None
        box, beyond = [], []
        for start, size, limit, extra in zip(
            lesion.offset, lesion.mask.shape, lesion.scan.shape, (0, margin, margin), strict=True
        ):
            low, high = start - extra, start + size + extra
            box.append(slice(max(low, 0), high))
            beyond.append((max(-low, 0), max(high - limit, 0)))
        is_short = lesion.scan.dtype.kind in "iub" and lesion.scan.itemsize <= 2
        image = np.array(lesion.scan[tuple(box)], dtype=np.float32 if is_short else np.float64)
        finite = np.isfinite(image)
        for index in np.flatnonzero(finite.any(axis=(1, 2)) & ~finite.all(axis=(1, 2))):
            nearest = distance_transform_edt(~finite[index], return_distances=False, return_indices=True)
            image[index] = image[index][tuple(nearest)]
        image[~finite.any(axis=(1, 2))] = 0  # such a slice holds none of the lesion, so is never read
        mask = np.pad(lesion.mask, ((0, 0), (margin, margin), (margin, margin)))
        return cls(np.pad(image, beyond, mode="edge"), mask, np.pad(finite, beyond))
