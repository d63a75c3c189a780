"""Parametric maps, and the bytes that they are stored as."""

from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Maps:
    """Each of `values` is (frame, across, depth), NaN outside the region. The axes give block centres."""

    values: dict[str, NDArray[np.float32]]
    across_mm: NDArray[np.float64]
    depth_mm: NDArray[np.float64]

    def to_bytes(self) -> bytes:
        """A NumPy .npz archive."""
        arrays: dict[str, Any] = {**self.values, "across_mm": self.across_mm, "depth_mm": self.depth_mm}
        buffer = BytesIO()
        np.savez_compressed(buffer, **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Maps":
        with np.load(BytesIO(content)) as archive:
            arrays = dict(archive)
        across_mm, depth_mm = arrays.pop("across_mm"), arrays.pop("depth_mm")
        return cls(arrays, across_mm, depth_mm)
