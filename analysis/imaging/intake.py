"""From an upload of DICOM, NIfTI or NRRD files to de-identified files, volumes and masks.

A first pass reads headers and plans the volumes. A second reads each volume's files, and hands over
nothing of a volume until all of it is known to be sound.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from analysis.errors import InputError
from analysis.imaging.archive import Member, open_upload, shared_start
from analysis.imaging.deidentify import Pseudonym, deidentify
from analysis.imaging.elements import parse
from analysis.imaging.inventory import Inventory, Series
from analysis.imaging.label_maps import Label, is_label_map, read_labels
from analysis.imaging.loading import HeldFiles, LoadedStack, load_stack, unknown_facts
from analysis.imaging.masks import Structure, read_contour_sets, read_segments
from analysis.imaging.matching import Scans, Target
from analysis.imaging.pixels import Pixels
from analysis.imaging.planning import UNKNOWN_CONTRAST, Plan, plan_volumes
from analysis.imaging.report import IntakeReport, Outcome
from analysis.imaging.volume import Geometry, Region, Volume
from analysis.imaging.voxel_grids import VoxelFile, is_in_hu

__all__ = ["IntakeReport", "Pseudonym", "SeriesMask", "SeriesVolume", "Target", "read_study"]

_HEADER_SHARE = 0.15
_MOST_REASONS = 10
_HELD_IN_MEMORY_BYTES = 2**27
_NOT_REPORTED = ("volume", "sop_instance_uids", "source_patient_id", "study_date", "source_folders")


@dataclass(frozen=True)
class SeriesVolume:
    """One volume of a series. Every UID is the mapped one; `sop_instance_uids` has one for each slice.

    `source_patient_id`, `study_date` (before the shift) and `source_folders` (the path above its files)
    identify the patient. They are for matching only: never store or log them.
    """

    name: str
    volume: Volume
    modality: str
    study_uid: str
    series_uid: str
    frame_of_reference_uid: str
    sop_instance_uids: list[str]
    label: str
    proposed_phase: str
    acquisition: dict[str, Any]
    notes: list[str]
    source_patient_id: str = field(default="", repr=False)
    study_date: date | None = field(default=None, repr=False)
    source_folders: tuple[str, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class SeriesMask:
    """One segment or contour set, on the grid of the volume named `volume_name`."""

    name: str
    label: str
    volume_name: str
    region: Region
    geometry: Geometry


def read_study(
    source: Path,
    *,
    pseudonym: Pseudonym | Callable[[str], Pseudonym],
    dicom_out: Callable[[str, bytes], None],
    volume_out: Callable[[SeriesVolume], None],
    mask_out: Callable[[SeriesMask], None] | None = None,
    existing: Sequence[Target] = (),
    progress: Callable[[float, str], None] = lambda fraction, message: None,
) -> IntakeReport:
    """Read a DICOM, NIfTI or NRRD file, or a ZIP or folder of them.

    Parameters
    ----------
    pseudonym
        One for the whole upload, in which case the caller should refuse a `patient_count` above 1; or a
        function that gives one for each patient ID in the files (empty for NIfTI and NRRD).
    dicom_out
        Takes a unique, safe file name and the bytes of each de-identified file.
    volume_out, mask_out
        Take each volume, then each mask. Nothing is kept of one once the call returns.
    existing
        Stored scans of the same patient, on which masks may lie. Such a mask's `volume_name` is the target's.
    progress
        Takes the fraction done and a short message.

    Raises
    ------
    InputError
        If no volume can be made and no mask placed, saying why. Nothing has been handed over by then.
    """
    pseudonym_for = pseudonym if callable(pseudonym) else lambda patient: pseudonym
    intake = _Intake(
        pseudonym_for, dicom_out, volume_out, mask_out or (lambda mask: None), existing, progress
    )
    with open_upload(source) as members:
        return intake.run(members)


@dataclass
class _Intake:
    pseudonym_for: Callable[[str], Pseudonym]
    dicom_out: Callable[[str, bytes], None]
    volume_out: Callable[[SeriesVolume], None]
    mask_out: Callable[[SeriesMask], None]
    existing: Sequence[Target]
    progress: Callable[[float, str], None]

    def __post_init__(self) -> None:
        self.report = IntakeReport()
        self.inventory = Inventory(self.report)
        self.scans = Scans(self.inventory, self.existing)
        self.images: dict[str, int] = {}
        self.done = _HEADER_SHARE

    @property
    def _has_result(self) -> bool:
        return bool(self.report.volumes or self.report.masks)

    def run(self, members: Sequence[Member]) -> IntakeReport:
        for member in members:
            if member.position % 100 == 1:
                self.progress(_HEADER_SHARE * (member.position - 1) / len(members), "Reading headers")
            self.inventory.add(member)
        plans = plan_volumes(self.inventory)
        total = sum(len(plan.stack) for plan in plans) + 1
        for plan in plans:
            self.progress(self.done, f"Building {plan.label}")
            with SpooledTemporaryFile(_HELD_IN_MEMORY_BYTES) as scratch:
                self._build(plan, HeldFiles(scratch))
            self.done += (1 - _HEADER_SHARE) * len(plan.stack) / total
        self._read_voxel_files(members)
        for number, (series, member) in enumerate(self.inventory.masks, 1):
            self._read_mask_file(member, series, f"{series.modality.lower()}-{number}")
        if not self._has_result:
            raise InputError(self._why_nothing())
        for _, member in self.inventory.masks:
            if member.position not in self.report.files:
                self.report.record(member.position, Outcome.REFUSED, "none of its masks could be placed")
        self.report.problems += self.inventory.losses()
        self.report.study_uids = list(dict.fromkeys(volume["study_uid"] for volume in self.report.volumes))
        self.report.patient_count = max(len(self.inventory.patients), 1)
        self.report.study_date = min(self.inventory.study_dates.values(), default=None)
        self.progress(1.0, "Done")
        return self.report

    def _why_nothing(self) -> str:
        if problems := self.report.problems + self.inventory.losses():
            opening = "No series is usable."
            if not (self.inventory.frames or self.inventory.lost):
                is_bare = not (self.inventory.voxel_files or self.existing)
                opening = "The upload has masks without their scan." if is_bare else "No file is usable."
            return " ".join([opening, *problems[:_MOST_REASONS]])
        reasons = Counter(entry["reason"] for entry in self.report.files.values()).most_common(_MOST_REASONS)
        found = [f"{reason} ({count})" for reason, count in reasons]
        return f"There are no CT or MR images in the upload. Its files: {'; '.join(found)}."

    def _build(self, plan: Plan, files: HeldFiles) -> None:
        pseudonym = self.pseudonym_for(plan.series.patient)
        try:
            loaded = load_stack(plan, pseudonym, self.inventory, files)
        except InputError as error:
            self.inventory.refuse(plan.label, plan.stack, str(error))
            self.scans.planned[plan] = None
            return
        for number, position in enumerate(files.spans, 1):
            self._store(position, f"{plan.name}_{number:04}.dcm", files.read(position), plan.label)
        volume = self._series_volume(plan, loaded, pseudonym)
        self.scans.planned[plan] = loaded.layout
        self._hand_over(volume, pseudonym)

    def _hand_over(self, volume: SeriesVolume, pseudonym: Pseudonym) -> None:
        summary = {key: value for key, value in vars(volume).items() if key not in _NOT_REPORTED}
        self.report.volumes.append(
            summary | {"patient_id": pseudonym.patient_id, "geometry": asdict(volume.volume.geometry)}
        )
        self.volume_out(volume)

    def _store(self, position: int, name: str, data: bytes, reason: str) -> None:
        if not self.report.stored_name(position):
            self.dicom_out(name, data)
            self.report.record(position, Outcome.USED, reason, stored_as=name)

    def _series_volume(self, plan: Plan, loaded: LoadedStack, pseudonym: Pseudonym) -> SeriesVolume:
        layout = loaded.layout
        voxels = layout.resample(loaded.voxels, outside=loaded.voxels[0].min())
        nearest = layout.nearest_slices(np.arange(len(voxels)))
        lost = sum(map(len, self.inventory.lost.get(plan.series, {}).values()))
        incomplete = [f"{lost} of the series' files could not be used, so the scan may stop short."]
        return SeriesVolume(
            name=plan.name,
            volume=Volume(voxels, layout.geometry),
            modality=plan.series.modality,
            study_uid=pseudonym.uid(plan.series.study_uid),
            series_uid=pseudonym.uid(plan.series.uid),
            frame_of_reference_uid=pseudonym.uid(plan.stack[0].frame_of_reference_uid),
            sop_instance_uids=[pseudonym.uid(loaded.stack[index].sop_instance_uid) for index in nearest],
            label=plan.label,
            proposed_phase=plan.phase,
            acquisition=loaded.facts | plan.contrast_facts,
            notes=layout.notes + loaded.notes + (incomplete if lost else []),
            source_patient_id=plan.series.patient,
            study_date=self.inventory.study_dates.get(plan.series.study_uid),
            source_folders=shared_start(frame.member.path[:-1] for frame in plan.stack),
        )

    def _read_mask_file(self, member: Member, series: Series, name: str) -> None:
        try:
            file = parse(member.read())
            pixels = Pixels(file) if series.modality == "SEG" else None
            structures = list(read_segments(file, pixels) if pixels else read_contour_sets(file))
            if not structures:
                raise InputError("the file holds no segment or contour set")
        except InputError as error:
            self.inventory.lose(member, series, str(error))
            return
        pseudonym = self.pseudonym_for(series.patient)
        for number, structure in enumerate(structures, 1):
            mask_name = "-".join([f"{name}_{number}", *structure.words])
            self._add_mask(member, str(structure), partial(self._place, structure, series, mask_name))
        if self._has_result:
            data = deidentify(file, pixels.image_only() if pixels else None, pseudonym)
            self._store(member.position, f"{name}.dcm", data, f"masks ({series.modality})")

    def _add_mask(self, member: Member, label: str, place: Callable[[], SeriesMask]) -> bool:
        try:
            mask = place()
        except InputError as error:
            self.report.problems.append(f"{label} of file {member.position} was refused: {error}.")
            return False
        self.report.masks.append(
            {
                "name": mask.name,
                "label": mask.label,
                "volume": mask.volume_name,
                "file": member.position,
                "voxels": int(mask.region.voxels.sum()),
            }
        )
        self.mask_out(mask)
        return True

    def _place(self, structure: Structure, series: Series, name: str) -> SeriesMask:
        scan, layout = self.scans.named_by(structure, series, self.pseudonym_for(series.patient))
        mask = layout.resample(structure.draw(layout), outside=0)
        if not mask.any():
            raise InputError("it is empty on the scan's grid")
        return SeriesMask(name, str(structure), scan, Region.from_mask(mask), layout.geometry)

    def _read_voxel_files(self, members: Sequence[Member]) -> None:
        """Images first, so that each label map can find its own. A label map is read again, not held."""
        if not self.inventory.voxel_files:
            return
        # Imported here so that a DICOM upload does not wait for these formats' libraries.
        from analysis.imaging.voxel_files import VoxelFiles

        files, label_maps = VoxelFiles(members), []
        for member in self.inventory.voxel_files:
            self.progress(self.done, f"Reading file {member.position}")
            try:
                file = files.read(member)
            except InputError as error:
                self._refuse_file(member, str(error))
                if grid := files.grids.get(member.position):
                    self.scans.add_image("", grid, member.path)
                else:
                    self.scans.unreadable.append(member.path)
                continue
            if is_label_map(file):
                label_maps.append(member)
            else:
                self._add_image(member, file)
            del file
        for number, member in enumerate(label_maps, 1):
            self._add_label_map(member, files.read(member), f"labels-{number}")

    def _refuse_file(self, member: Member, reason: str) -> None:
        self.report.record(member.position, Outcome.REFUSED, reason)
        self.report.problems.append(f"File {member.position} was refused: {reason}.")

    def _record_file(self, member: Member, file: VoxelFile, outcome: Outcome, reason: str) -> None:
        for position in {member.position, file.data_position}:
            self.report.record(position, outcome, reason)

    def _add_image(self, member: Member, file: VoxelFile) -> None:
        (volume,), digest, pseudonym = file.layers, file.digest(), self.pseudonym_for("")
        first = self.images.setdefault(digest, member.position)
        if first != member.position:
            self._record_file(member, file, Outcome.DUPLICATE, f"a copy of file {first}")
            return
        series = SeriesVolume(
            name=f"image-{len(self.images)}",
            volume=volume,
            modality="CT" if is_in_hu(volume.voxels) else "OT",
            study_uid=pseudonym.uid(f"{digest} study"),
            series_uid=pseudonym.uid(f"{digest} series"),
            frame_of_reference_uid=pseudonym.uid(f"{digest} space"),
            sop_instance_uids=[pseudonym.uid(f"{digest} {index}") for index in range(len(volume.voxels))],
            label=f"Image {len(self.images)} ({file.format})",
            proposed_phase="",
            acquisition=unknown_facts() | UNKNOWN_CONTRAST,
            notes=file.notes,
            source_folders=member.path[:-1],
        )
        self._record_file(member, file, Outcome.USED, series.label)
        self.scans.add_image(series.name, volume.geometry, member.path)
        self._hand_over(series, pseudonym)

    def _add_label_map(self, member: Member, file: VoxelFile, name: str) -> None:
        try:
            labels = list(read_labels(file))
            if not any(label.region for label in labels):
                raise InputError("the mask is empty, and a lesion that has gone is recorded as absent")
            scan, geometry = self.scans.under(file.layers[0].geometry, labels, member.path)
        except InputError as error:
            self._refuse_file(member, str(error))
            return

        def place(number: int, label: Label) -> SeriesMask:
            mask_name = "-".join([f"{name}_{number}", *label.words])
            return SeriesMask(mask_name, str(label), scan, label.on_grid(geometry), geometry)

        placed = [
            self._add_mask(member, str(label), partial(place, number, label))
            for number, label in enumerate(labels, 1)
        ]
        outcome = Outcome.USED if any(placed) else Outcome.REFUSED
        self._record_file(member, file, outcome, f"masks ({file.format})")
