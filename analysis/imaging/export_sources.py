"""Finds the stored image behind each slice of a volume."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from zipfile import ZipFile

import numpy as np
from pydicom import Dataset, dcmread

from analysis.imaging.elements import parse
from analysis.imaging.export_values import ExportedScan
from analysis.imaging.pixels import Pixels
from analysis.imaging.planes import POSITION_TOLERANCE_MM, Plane, read_plane
from analysis.imaging.volume import Volume

# highdicom copies these, and a sloppy source may lack them.
_COPIED = ("StudyDate", "StudyTime")


@dataclass(frozen=True, eq=False)
class SourceFrame:
    """`number` counts a multi-frame image's frames from 1, and is None in any other image."""

    header: Dataset
    number: int | None
    plane: Plane


@dataclass(frozen=True, eq=False)
class Sources:
    """`frames` has one for each slice, or none if the volume is not made of the images' own pixels."""

    series: list[Dataset]
    frames: list[SourceFrame]

    @property
    def images(self) -> list[Dataset]:
        own = {frame.header.SOPInstanceUID: frame.header for frame in self.frames}
        return list(own.values()) or self.series

    @property
    def frame_of_reference_uid(self) -> str:
        return str(self.images[0].get("FrameOfReferenceUID") or "")


def find_sources(scan: ExportedScan) -> Sources | None:
    """None for a scan that has no DICOM.

    Two phases in one series share their positions, so a frame must also have its slice's values.
    """
    series: list[Dataset] = []
    matches: dict[int, list[SourceFrame]] = defaultdict(list)
    for data in _files_of(scan):
        header = dcmread(BytesIO(data), stop_before_pixels=True)
        # Or each header would keep its whole file in memory.
        header.buffer = None
        for keyword in _COPIED:
            header.setdefault(keyword, "")
        series.append(header)
        for index, frame in _matching_frames(data, header, scan.volume):
            matches[index].append(frame)
    if not series:
        return None
    if len(matches) < scan.volume.geometry.shape[0]:
        return Sources(series, [])
    return Sources(series, _one_each([matches[index] for index in sorted(matches)]))


def _files_of(scan: ExportedScan) -> Iterator[bytes]:
    if scan.dicom is None:
        return
    with ZipFile(scan.dicom) as archive:
        for name in archive.namelist():
            data = archive.read(name)
            if parse(data, pixels=False).elements.text("SeriesInstanceUID") == scan.series_uid:
                yield data


def _matching_frames(data: bytes, header: Dataset, volume: Volume) -> Iterator[tuple[int, SourceFrame]]:
    file = parse(data)
    pixels = Pixels(file)
    for number, attributes in enumerate(file.elements.per_frame()):
        plane = read_plane(attributes)
        index = _slice_at(plane, volume)
        if index is None:
            continue
        slope, intercept = (
            attributes.number("RescaleSlope") or 1.0,
            attributes.number("RescaleIntercept") or 0.0,
        )
        if np.allclose(pixels.frame(number) * slope + intercept, volume.voxels[index], rtol=1e-5, atol=1e-3):
            yield index, SourceFrame(header, number + 1 if "NumberOfFrames" in header else None, plane)


def _slice_at(plane: Plane, volume: Volume) -> int | None:
    grid = volume.geometry
    index = round(grid.to_index(plane.origin)[0])
    distance = np.linalg.norm(grid.to_patient((index, 0, 0)) - plane.origin)
    # Intake allows the tolerance both along the slices and across them.
    is_there = 0 <= index < grid.shape[0] and distance <= 2 * POSITION_TOLERANCE_MM
    return index if is_there and plane.shape == grid.shape[1:] else None


def _one_each(candidates: list[list[SourceFrame]]) -> list[SourceFrame]:
    """Where two phases have the very same slice, take that of the acquisition which the others are from."""
    sure = {frames[0].header.get("AcquisitionNumber") for frames in candidates if len(frames) == 1}
    return [
        max(frames, key=lambda frame: frame.header.get("AcquisitionNumber") in sure) for frames in candidates
    ]
