"""The liver and its tumours, found by two 2D U-Nets in turn. See docs/methods/cascade.md.

Importing this loads neither ONNX Runtime nor SimpleITK.
"""

from collections.abc import Callable
from dataclasses import dataclass

from analysis.imaging.volume import Region, Volume
from analysis.segmentation.cascade.networks import LARGEST_NETWORK_BYTES, ROLES, Networks, check_network

__all__ = [
    "LARGEST_NETWORK_BYTES",
    "ROLES",
    "LiverOutline",
    "Networks",
    "Progress",
    "check_network",
    "segment_liver",
]

Progress = Callable[[float], None]


@dataclass(frozen=True, eq=False)
class LiverOutline:
    """On the scan's own grid. `liver` includes the tumours, which come largest first."""

    liver: Region
    tumours: list[Region]
    doubts: list[str]


def segment_liver(
    volume: Volume, networks: Networks | None = None, progress: Progress | None = None
) -> LiverOutline:
    """Outline a CT in HU, of any orientation and spacing, or raise InputError if it is unsuitable.

    `progress` is given the fraction done, and may raise to cancel.
    """
    from analysis.segmentation.cascade.outlining import outline

    return LiverOutline(*outline(volume, networks or Networks.shipped(), progress or (lambda fraction: None)))
