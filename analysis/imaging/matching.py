"""Which scan a mask belongs to. A mask that could belong to several is refused."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from analysis.errors import InputError
from analysis.imaging.archive import shared_start
from analysis.imaging.deidentify import Pseudonym
from analysis.imaging.inventory import Inventory, Series
from analysis.imaging.label_maps import Label, share_a_grid
from analysis.imaging.layout import Layout
from analysis.imaging.masks import Structure
from analysis.imaging.planes import Plane
from analysis.imaging.planning import Plan
from analysis.imaging.volume import Geometry

_REFUSED = "the scan that it was drawn on was refused"
_ABSENT = "the scan that it was drawn on is not in the upload"


@dataclass(frozen=True)
class Target:
    """A stored scan, with its UIDs as `SeriesVolume` gave them."""

    name: str
    geometry: Geometry
    frame_of_reference_uid: str
    series_uid: str
    sop_instance_uids: Sequence[str]


@dataclass(frozen=True)
class _Grid:
    """A scan as a label map sees it. A refused file has no name, and a refused series just a plane."""

    name: str
    geometry: Geometry | Plane
    path: tuple[str, ...] = field(default=(), repr=False)

    def has(self, grid: Geometry) -> bool:
        if isinstance(self.geometry, Geometry):
            return share_a_grid(grid, self.geometry)
        spacings = np.array(self.geometry.spacing)[:, None]
        return set(self.geometry.shape) <= set(grid.shape) and bool(
            np.isclose(spacings, grid.spacing, rtol=1e-3).any(axis=1).all()
        )

    def may_hold(self, labels: Sequence[Label]) -> bool:
        return isinstance(self.geometry, Plane) or any(label.lies_in(self.geometry) for label in labels)


class Scans:
    """The scans of an upload, refused ones included, and the stored ones."""

    def __init__(self, inventory: Inventory, existing: Sequence[Target]) -> None:
        self.inventory, self.existing = inventory, existing
        self.planned: dict[Plan, Layout | None] = {}
        self._images: list[_Grid] = []
        # The paths of NIfTI and NRRD files whose header gave no grid.
        self.unreadable: list[tuple[str, ...]] = []

    def add_image(self, name: str, geometry: Geometry, path: tuple[str, ...]) -> None:
        self._images.append(_Grid(name, geometry, path))

    def named_by(self, structure: Structure, series: Series, pseudonym: Pseudonym) -> tuple[str, Layout]:
        """The one scan that a structure names: by image, else by series, else by frame of reference."""

        def either(*uids: str) -> set[str]:
            # A mask may have been drawn on the site's files, or on their de-identified copies.
            return {*uids, *map(pseudonym.uid, uids)} - {""}

        images, all_series = either(*structure.image_uids), either(*structure.series_uids)
        space = either(structure.frame_of_reference_uid)
        plans = [plan for plan in self.planned if plan.series.patient == series.patient]
        named: Sequence[Plan | Target] = (
            [plan for plan in plans if any(frame.sop_instance_uid in images for frame in plan.stack)]
            or [scan for scan in self.existing if images.intersection(scan.sop_instance_uids)]
            or [plan for plan in plans if plan.series.uid in all_series]
            or [scan for scan in self.existing if scan.series_uid in all_series]
        )
        # The masks of a refused scan must not land on another phase of the same study.
        uploaded = {other.uid for other in (*self.inventory.frames, *self.inventory.lost) if other}
        if not named and uploaded & (structure.series_uids - {series.uid}):
            raise InputError(_REFUSED)
        named = (
            named
            or [plan for plan in plans if plan.stack[0].frame_of_reference_uid in space]
            or [scan for scan in self.existing if scan.frame_of_reference_uid in space]
        )
        _check_one(len(named))
        scan = named[0]
        if layout := self.planned[scan] if isinstance(scan, Plan) else _stored_layout(scan):
            return scan.name, layout
        raise InputError(_REFUSED)

    def under(self, grid: Geometry, labels: Sequence[Label], path: tuple[str, ...]) -> tuple[str, Geometry]:
        """The one scan that has a label map's grid, else that holds its labels; paths settle a tie."""
        uploaded = self._uploaded()
        stored = [_Grid(scan.name, scan.geometry) for scan in self.existing]
        found = [scan for scan in uploaded if scan.has(grid)] or [scan for scan in stored if scan.has(grid)]
        # Any two patients' scans overlap, so holding the labels does not outweigh a nearer path.
        rivals = self.unreadable + [scan.path for scan in uploaded if not found]
        found = found or [scan for scan in uploaded or stored if scan.may_hold(labels)]
        if (uploaded or stored) and not found:
            raise InputError("the mask lies outside every scan that it could belong to")
        best = max((_nearness(path, scan.path) for scan in found), default=None)
        found = [scan for scan in found if _nearness(path, scan.path) == best]
        _check_one(len(found))
        if any(_nearness(path, rival) > _nearness(path, found[0].path) for rival in rivals):
            raise InputError("the scan nearest to it in the upload was refused, or does not hold it")
        if not (found[0].name and isinstance(found[0].geometry, Geometry)):
            raise InputError(_REFUSED)
        return found[0].name, found[0].geometry

    def _uploaded(self) -> list[_Grid]:
        planned = {plan.series for plan in self.planned}
        stacks = [(plan.name, layout, plan.stack) for plan, layout in self.planned.items()] + [
            ("", None, frames)
            for series, frames in self.inventory.frames.items()
            if series not in planned and len(frames) > 1
        ]
        return self._images + [
            _Grid(name, layout.geometry if layout else stack[0].plane, (*stack[0].member.path[:-1], ""))
            for name, layout, stack in stacks
        ]


def _check_one(count: int) -> None:
    if not count:
        raise InputError(_ABSENT)
    if count > 1:
        raise InputError(f"it does not say which of {count} volumes it was drawn on")


def _stored_layout(scan: Target) -> Layout:
    # Slices that repeat an image were interpolated, and a mask drawn on the images would skip them.
    if 1 < len(set(scan.sop_instance_uids)) < len(scan.sop_instance_uids):
        raise InputError("its scan has uneven slice steps, so send it together with the scan's DICOM files")
    return Layout.of_grid(scan.geometry)


def _nearness(mask: tuple[str, ...], scan: tuple[str, ...]) -> tuple[int, int]:
    """Folders, then leading words of the name, that two paths share: `p1_mask` is nearest `p1_image`."""
    if not scan:
        return 0, 0
    words = [re.findall(r"[^\W_]+", path[-1].lower()) for path in (mask, scan)]
    return len(shared_start([mask[:-1], scan[:-1]])), len(shared_start(words))
