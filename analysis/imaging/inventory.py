"""The first pass over an upload: what each file is, from its header alone."""

import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import date
from itertools import filterfalse

from pydicom import uid

from analysis.errors import InputError
from analysis.imaging.archive import HEAD_BYTES, Member, format_of
from analysis.imaging.elements import CutShort, Elements, NotDicom, parse
from analysis.imaging.phases import Evidence, read_evidence
from analysis.imaging.planes import Plane, read_plane
from analysis.imaging.report import IntakeReport, Outcome

MODALITIES = {
    uid.CTImageStorage: "CT",
    uid.EnhancedCTImageStorage: "CT",
    uid.LegacyConvertedEnhancedCTImageStorage: "CT",
    uid.MRImageStorage: "MR",
    uid.EnhancedMRImageStorage: "MR",
    uid.LegacyConvertedEnhancedMRImageStorage: "MR",
    uid.SegmentationStorage: "SEG",
    uid.UID("1.2.840.10008.5.1.4.1.1.66.7"): "SEG",  # label maps
    uid.RTStructureSetStorage: "RTSTRUCT",
}

_HEADER_BYTES = (4096, 65_536)
_SCREEN_TYPES = ("SCREEN SAVE", "SCREENSAVE", "DOSE", " PROT")
_WEIGHTING_NUMBERS = ("EchoTime", "EffectiveEchoTime", "EchoNumbers", "DiffusionBValue", "InversionTime")
# Siemens gives a b-value in no public attribute but the sequence's name.
_WEIGHTING_TERMS = ("ComplexImageComponent", "SequenceName")
# MR scanners seldom flag a scout in ImageType.
_MR_SCOUT = re.compile(r"locali[sz]er|scout|^survey|\bloc\b", re.I)
# What de-identifiers write for everyone, which would make all of a site's patients one.
_PLACEHOLDER = re.compile(
    r"([\W_0x]|anon(ym(ous|i[sz]ed))?|de.?identified|removed|unknown|none|patient)*", re.I
)


@dataclass(frozen=True)
class Series:
    patient: str = field(repr=False)
    study_uid: str = field(repr=False)
    uid: str = field(repr=False)
    modality: str
    number: int | None

    def __str__(self) -> str:
        return "Unnumbered series" if self.number is None else f"Series {self.number}"


@dataclass(frozen=True, eq=False, repr=False)
class Frame:
    """One slice: frame `index` of a file.

    Slices of different `weighting` (echo, energy, magnitude or phase) or `acquisition` may lie at
    the same position. `order` is the scanner's own numbering.
    """

    member: Member
    index: int
    sop_instance_uid: str
    frame_of_reference_uid: str
    plane: Plane
    thickness: float | None
    rescale: tuple[float, float]
    weighting: tuple[str | float, ...]
    acquisition: tuple[int, int]
    order: int
    evidence: Evidence


class Inventory:
    """Sorts files into series and masks, and records in `report` each file that goes no further."""

    def __init__(self, report: IntakeReport) -> None:
        self.report = report
        self.frames: dict[Series, list[Frame]] = defaultdict(list)
        self.masks: list[tuple[Series, Member]] = []
        self.voxel_files: list[Member] = []
        self.lost: dict[Series | None, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        self.patients: set[str] = set()
        self.study_dates: dict[str, date] = {}
        self._seen: dict[Hashable, int] = {}

    def add(self, member: Member) -> None:
        series = None
        try:
            header = _read_header(member)
            patient = _patient_of(header)
            self.patients |= {patient} - {""}
            if reason := _why_not_a_scan(header):
                self.report.record(member.position, Outcome.SET_ASIDE, reason)
                return
            series = _series_of(header, patient)
            self._add_instance(member, header, series)
        except NotDicom as error:
            if member.size and format_of(member.read(HEAD_BYTES)):
                self.voxel_files.append(member)
            elif "".join(member.path).lower().endswith(".zip"):
                reason = "a ZIP inside the upload, which is not opened and should be sent on its own"
                self.report.record(member.position, Outcome.SET_ASIDE, reason)
            else:
                self.report.record(member.position, Outcome.SET_ASIDE, str(error))
        except InputError as error:
            self.lose(member, series, str(error))

    def lose(
        self, member: Member, series: Series | None, reason: str, outcome: Outcome = Outcome.REFUSED
    ) -> None:
        """Record a file that should have been part of a scan and cannot be."""
        self.report.record(member.position, outcome, reason)
        self.lost[series][reason].append(member.position)

    def refuse(self, label: str, frames: list[Frame], reason: str) -> None:
        """Record a series or volume as refused. A file that was itself at fault keeps its own reason."""
        self.report.problems.append(f"{label} was refused: {reason}.")
        for position in {frame.member.position for frame in frames} - self.report.files.keys():
            self.report.record(position, Outcome.REFUSED, f"{label}: {reason}")

    def losses(self) -> list[str]:
        """A sentence for each series and reason that lost files."""
        return [
            f"{series or 'Unknown series'}, {_list_files(positions)}: {reason}."
            for series, reasons in self.lost.items()
            for reason, positions in reasons.items()
        ]

    def _add_instance(self, member: Member, header: Elements, series: Series) -> None:
        if header.text("BurnedInAnnotation").upper() == "YES":
            self.lose(member, series, "flagged as having text burned into the image", Outcome.HELD_BACK)
            return
        is_mask = series.modality in ("SEG", "RTSTRUCT")
        frames = [] if is_mask else _read_frames(member, header, series)
        # Some de-identifiers give every slice the same UID, so the UID alone does not make a copy.
        places = tuple(
            (frame.plane.origin, frame.weighting, frame.acquisition, frame.order) for frame in frames
        )
        first = self._seen.setdefault((series, header.text("SOPInstanceUID"), places), member.position)
        if first != member.position:
            self.report.record(member.position, Outcome.DUPLICATE, f"a copy of file {first}")
        elif is_mask:
            self.masks.append((series, member))
        else:
            self.frames[series] += frames
            if day := header.day("StudyDate"):
                self.study_dates[series.study_uid] = min(day, self.study_dates.get(series.study_uid, day))


def _list_files(positions: list[int]) -> str:
    if len(positions) > 5:
        return f"{len(positions)} files"
    return f"file{'s' if len(positions) > 1 else ''} {', '.join(map(str, sorted(positions)))}"


def _read_header(member: Member) -> Elements:
    """Unpack as little as reaches the pixel data."""
    if not member.size:
        raise NotDicom
    for limit in (limit for limit in _HEADER_BYTES if limit < member.size):
        try:
            header = parse(member.read(limit), pixels=False).elements
        except CutShort:
            continue
        if "PixelData" in header:
            return header
    return parse(member.read(), pixels=False).elements


def _patient_of(header: Elements) -> str:
    texts = map(header.text, ("PatientID", "PatientName"))
    return next(filterfalse(_PLACEHOLDER.fullmatch, texts), "")


def _why_not_a_scan(header: Elements) -> str:
    sop_class, image_type = header.text("SOPClassUID"), header.text("ImageType").upper()
    if not sop_class:
        raise InputError("the file is cut short or has no SOP class")
    if sop_class not in MODALITIES:
        kind = uid.UID_dictionary.get(sop_class, ("an unknown kind of DICOM file",))[0]
        return f"not a CT or MR scan: {kind}"
    is_mr = MODALITIES[uid.UID(sop_class)] == "MR"
    if "LOCALIZER" in image_type or (is_mr and _MR_SCOUT.search(header.text("SeriesDescription"))):
        return "a scout view"
    if any(word in image_type for word in _SCREEN_TYPES):
        return "a screen capture or dose page"
    if (header.integer("SamplesPerPixel") or 1) > 1 or "COLOR" in header.text("PhotometricInterpretation"):
        return "a colour picture"
    return ""


def _series_of(header: Elements, patient: str) -> Series:
    for keyword in ("SOPInstanceUID", "StudyInstanceUID", "SeriesInstanceUID"):
        if not header.text(keyword):
            raise InputError(f"the file is cut short or has no {keyword}")
    number = header.integer("SeriesNumber")
    # Long ones have been patient IDs.
    if number is not None and (not 0 <= number < 100_000 or (number >= 1000 and str(number) in patient)):
        number = None
    return Series(
        patient,
        header.text("StudyInstanceUID"),
        header.text("SeriesInstanceUID"),
        MODALITIES[uid.UID(header.text("SOPClassUID"))],
        number,
    )


def _read_frames(member: Member, header: Elements, series: Series) -> list[Frame]:
    if "PixelData" not in header:
        raise InputError("the file is cut short or has no pixel data")
    if "MOSAIC" in header.text("ImageType").upper():
        raise InputError("mosaic images, with many slices tiled in one picture, are not supported")
    frames = header.per_frame()
    if len(frames) != (header.integer("NumberOfFrames") or 1):
        raise InputError("the file does not give a position for each of its frames")
    return [_read_frame(member, index, frame, series) for index, frame in enumerate(frames)]


def _read_frame(member: Member, index: int, header: Elements, series: Series) -> Frame:
    thickness = header.number("SliceThickness")
    return Frame(
        member=member,
        index=index,
        sop_instance_uid=header.text("SOPInstanceUID"),
        frame_of_reference_uid=header.text("FrameOfReferenceUID"),
        plane=read_plane(header),
        thickness=thickness if thickness and thickness > 0 else None,
        rescale=_read_rescale(header, series),
        weighting=(
            header.text("FrameType") or header.text("ImageType"),
            *(header.number(keyword) or 0.0 for keyword in _WEIGHTING_NUMBERS),
            *map(header.text, _WEIGHTING_TERMS),
        ),
        acquisition=(
            header.integer("TemporalPositionIndex") or header.integer("TemporalPositionIdentifier") or 0,
            header.integer("FrameAcquisitionNumber") or header.integer("AcquisitionNumber") or 0,
        ),
        order=(header.integer("InstanceNumber") or 0) * (header.integer("NumberOfFrames") or 1) + index,
        evidence=read_evidence(header),
    )


def _read_rescale(header: Elements, series: Series) -> tuple[float, float]:
    if header.sequence("ModalityLUTSequence"):
        raise InputError("values given by a modality look-up table are not supported")
    slope, intercept = header.number("RescaleSlope"), header.number("RescaleIntercept")
    unreadable = (slope is None and header.text("RescaleSlope")) or (
        intercept is None and header.text("RescaleIntercept")
    )
    if unreadable or slope == 0 or max(abs(slope or 0), abs(intercept or 0)) > 1e20:
        raise InputError("RescaleSlope or RescaleIntercept is not a usable number")
    # Unsigned values cannot be HU as they stand: air is negative.
    if series.modality == "CT" and intercept is None and not header.integer("PixelRepresentation"):
        raise InputError("RescaleIntercept is missing, so the values cannot be turned into HU")
    return slope or 1.0, intercept or 0.0
