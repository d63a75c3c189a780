"""A reader's lines: on which scans they may be drawn, and what they measure."""

import math
from decimal import Decimal
from typing import Any

import numpy as np

from analysis.errors import InputError
from trialweb.reads.models import Lesion, Measurement
from trialweb.scans.models import Scan
from trialweb.scans.quality import check_readable
from trialweb.scans.services import scans_at
from trialweb.scans.voxels import load_region
from trialweb.trials.models import CURRENT, Timepoint

SHORTEST_LINE_MM = 1


Line = list[list[float]]


def lies_on(line: Line, other: Measurement) -> bool:
    if not (other.scan and other.long_axis):
        return False
    middle = np.mean(line, axis=0)
    shorter = min(math.dist(*line), math.dist(*other.long_axis))
    if math.dist(middle, np.mean(other.long_axis, axis=0)) < shorter / 3:
        return True
    mask = other.masks.filter(CURRENT).first()
    if mask is None:
        return False
    region = load_region(mask.file)
    voxel = other.scan.geometry.to_index(middle).round().astype(int) - region.offset
    return bool(np.all((voxel >= 0) & (voxel < region.voxels.shape)) and region.voxels[tuple(voxel)])


def current_scan(timepoint: Timepoint, scan: Scan) -> Scan:
    """Read afresh, since its study may have been withdrawn or its phase confirmed meanwhile."""
    current = scans_at(timepoint).filter(pk=scan.pk).first()
    if current is None:
        raise InputError(f"That scan is not one of {timepoint}'s.")
    return current


def check_scan(timepoint: Timepoint, scan: Scan) -> None:
    current = current_scan(timepoint, scan)
    if current.needs_phase:
        raise InputError("Confirm the scan's contrast phase before measuring on it.")
    check_readable(current)


def drawn_size(
    lesion: Lesion, timepoint: Timepoint, scan: Scan, long_axis: Line | None, short_axis: Line | None
) -> Decimal:
    # Imported here to keep SciPy out of the server's start.
    from analysis.segmentation import place_marking

    check_scan(timepoint, scan)
    if long_axis is None:
        raise InputError("Draw the lesion's long axis.")
    long_mm = line_length(scan, long_axis)
    short_mm = line_length(scan, short_axis) if short_axis else None
    if short_mm and short_mm > long_mm:
        raise InputError(f"The short axis ({short_mm} mm) is longer than the long axis ({long_mm} mm).")
    # Refuses lines that leave their slice or do not cross, whose lengths are no diameters.
    place_marking(scan.geometry, long_axis, short_axis)
    if not lesion.nodal:
        return long_mm
    if short_mm is None:
        raise InputError("A lymph node's size is its short axis: draw that too.")
    return short_mm


def line_length(scan: Scan, line: Line) -> Decimal:
    """To 0.1 mm, so that the size a reader sees is exactly the size that is summed."""
    if not scan.geometry.contains(line):
        raise InputError("The line reaches outside the scan. Draw both of its ends on the image.")
    length = math.dist(*line)
    if length < SHORTEST_LINE_MM:
        raise InputError(f"The line is under {SHORTEST_LINE_MM} mm long. Drag across the lesion.")
    return Decimal(f"{length:.1f}")


def axes_of(diameters: dict[str, Any]) -> dict[str, Any]:
    long_axis, short_axis = ([list(end) for end in diameters[name]] for name in ("long_axis", "short_axis"))
    return {
        "long_axis": long_axis,
        "short_axis": short_axis if diameters["short_mm"] >= SHORTEST_LINE_MM else None,
    }
