"""One read at one timepoint as a ZIP of DICOM images, SEG, SR and NIfTI."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO
from zipfile import ZipFile

from pydicom import Dataset

from analysis.imaging.export_report import measurement_report
from analysis.imaging.export_segments import segmentation
from analysis.imaging.export_sources import Sources, find_sources
from analysis.imaging.export_values import ExportedScan, Finding, Heading, Line, Outline, plain_text
from analysis.imaging.nifti_writer import write_nifti
from analysis.imaging.volume import Volume

__all__ = ["ExportedScan", "Finding", "Heading", "Line", "Outline", "write_export"]

_NO_DICOM = "it came as NIfTI or NRRD and has no DICOM images, so it has NIfTI files only"
_NO_SPACE = "its images have no frame of reference, so it has no SEG and is not in the report"
_RESAMPLED = (
    "its volume was resampled (a tilted gantry or uneven steps), so its masks do not lie on the DICOM "
    "images. It has no SEG: use the NIfTI files. The report gives its lines in patient coordinates"
)


def write_export(
    file: IO[bytes],
    scans: Sequence[ExportedScan],
    findings: Sequence[Finding],
    heading: Heading,
    *,
    scratch: Path | None = None,
    progress: Callable[[float, str], None] = lambda fraction, message: None,
) -> list[str]:
    """Write the ZIP to `file`, and return a sentence for each scan that DICOM could not wholly describe.

    Every line and outline must lie on one of `scans`. Temporary files go under `scratch`.
    """
    with ZipFile(file, "w") as archive:
        export = _Export(archive, scratch, findings, heading)
        for done, scan in enumerate(scans):
            progress(done / (len(scans) + 1), f"Writing {scan.name}")
            export.add_nifti(scan)
        progress(len(scans) / (len(scans) + 1), "Writing DICOM")
        export.limits += [f"{scan.name}: {_NO_DICOM}." for scan in scans if scan.dicom is None]
        for number, dicom in enumerate(dict.fromkeys(scan.dicom for scan in scans if scan.dicom), 1):
            export.add_study(f"dicom/study-{number}", dicom, [scan for scan in scans if scan.dicom == dicom])
        archive.writestr(export.named("contents.txt"), "\n".join(export.contents()) + "\n")
    return export.limits


@dataclass
class _Export:
    archive: ZipFile
    scratch: Path | None
    findings: Sequence[Finding]
    heading: Heading
    listing: list[str] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)

    def named(self, path: str) -> str:
        folder, slash, name = path.rpartition("/")
        return f"{folder}{slash}simulated-{name}" if self.heading.simulated else path

    def add_nifti(self, scan: ExportedScan) -> None:
        self._add_volume(f"nifti/{scan.name}/image.nii.gz", scan.volume, "the image")
        grid = scan.volume.geometry
        for number, (finding, outline) in enumerate(self._masks_on(scan), 1):
            words = "-".join(["mask", str(number), *re.findall(r"[A-Za-z0-9]+", finding.label)])
            mask = Volume(outline.region.to_mask(grid.shape), grid)
            self._add_volume(f"nifti/{scan.name}/{words}.nii.gz", mask, f"the mask of {finding.label}")

    def add_study(self, folder: str, dicom: Path, scans: list[ExportedScan]) -> None:
        self._add_images(f"{folder}/images", dicom)
        sources = {scan: found for scan in scans if (found := self._sources_of(scan))}
        segments: dict[Finding, tuple[Dataset, int]] = {}
        for scan, found in sources.items():
            if found.frames and (masks := self._masks_on(scan)):
                file = segmentation(masks, found, self.heading)
                self._add_dicom(f"{folder}/seg-{scan.name}.dcm", file, f"the masks on {scan.name} (SEG)")
                segments |= {finding: (file, number) for number, (finding, _) in enumerate(masks, 1)}
        if report := measurement_report(self.findings, sources, segments, self.heading):
            self._add_dicom(f"{folder}/measurements.dcm", report, "the measurements (SR, TID 1500)")

    def contents(self) -> Iterator[str]:
        if self.heading.simulated:
            yield "This trial is simulated. None of these files is of a real patient."
        yield plain_text(f"{self.heading.timepoint}, read by {self.heading.reader}.")
        findings = [_summary(finding) for finding in self.findings]
        for title, lines in (("Files", self.listing), ("Findings", findings), ("Limits", self.limits)):
            if lines:
                yield from ("", title, *(f"  {line}" for line in lines))

    def _masks_on(self, scan: ExportedScan) -> list[tuple[Finding, Outline]]:
        return [(each, each.outline) for each in self.findings if each.outline and each.outline.scan is scan]

    def _sources_of(self, scan: ExportedScan) -> Sources | None:
        lines = (line for finding in self.findings for line in finding.lines)
        if not (self._masks_on(scan) or any(line.scan is scan for line in lines)):
            return None
        sources = find_sources(scan)
        if sources is None or not sources.frame_of_reference_uid:
            self.limits.append(f"{scan.name}: {_NO_SPACE if sources else _NO_DICOM}.")
            return None
        if not sources.frames:
            self.limits.append(f"{scan.name}: {_RESAMPLED}.")
        return sources

    def _add_volume(self, path: str, volume: Volume, description: str) -> None:
        with NamedTemporaryFile(dir=self.scratch, suffix=".nii.gz") as draft:
            write_nifti(volume, Path(draft.name), "simulated" if self.heading.simulated else "")
            self._copy(draft.file, self.named(path), Path(draft.name).stat().st_size)
        self.listing.append(f"{self.named(path)}: {description}")

    def _add_images(self, folder: str, dicom: Path) -> None:
        with ZipFile(dicom) as stored:
            for entry in stored.infolist():
                with stored.open(entry) as source:
                    self._copy(source, self.named(f"{folder}/{entry.filename}"), entry.file_size)
            if count := len(stored.infolist()):
                self.listing.append(f"{folder}/: the study's de-identified files ({count})")

    def _copy(self, source: IO[bytes], name: str, size: int) -> None:
        with self.archive.open(name, "w", force_zip64=size > 2**30) as copy:
            shutil.copyfileobj(source, copy)

    def _add_dicom(self, path: str, dataset: Dataset, description: str) -> None:
        buffer = BytesIO()
        dataset.save_as(buffer, enforce_file_format=True)
        self.archive.writestr(self.named(path), buffer.getbuffer())
        self.listing.append(f"{self.named(path)}: {description}")


def _summary(finding: Finding) -> str:
    parts = [finding.site, finding.remark]
    for line in finding.lines:
        parts.append(f"{line.kind.replace('_', ' ')} {line.length_mm:.1f} mm on {line.scan.name}")
    if finding.outline:
        parts.append(f"volume {finding.outline.volume_mm3:.0f} mm3 on {finding.outline.scan.name}")
    return plain_text(f"{finding.name}: {'; '.join(filter(None, parts))}")
