"""Patients as a site would send them: a DICOM ZIP and a reader's lines for each of two visits."""

import zipfile
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import pydicom
from pydicom.uid import generate_uid
from scipy import ndimage

from analysis.imaging.volume import Volume
from analysis.simulation import SimulatedVisit, render_visit, simulate_patient, write_studies
from analysis.simulation.dicom import dicom_zip

Line = Any
# Model-labelled on the portal venous phase, across the large tumour of the right lobe.
HCC_LINES = {
    "baseline": [[-95.5, -77.3, -110], [-125.7, 32.3, -110]],
    "followup": [[-123.9, -46.4, -137.5], [-133.0, 62.6, -137.5]],
}
# This one has three targets at both visits.
SEVERAL_LESIONS = 13
# From the simulator's coarse grid to 160 slices of 512 × 512, of 1 × 0.7 × 0.7 mm.
FULL_SIZE, FULL_SPACING = (160, 512, 512), (1.0, 0.7, 0.7)
NOISE_HU = 12


class Visit(TypedDict):
    study: str
    lines: list[Line]


class Patient(TypedDict):
    code: str
    visits: list[Visit]


def real_patients(data: Path, folder: Path, count: int) -> list[Patient]:
    """Copies of one patient of HCC-TACE-Seg."""
    studies = [(data / "hcc-longitudinal" / f"{name}.zip", [line]) for name, line in HCC_LINES.items()]
    return [_copy(f"HCC-{number}", number, studies, folder) for number in range(count)]


def simulated_patients(folder: Path, count: int) -> list[Patient]:
    patient, studies = simulate_patient(SEVERAL_LESIONS), []
    for visit in patient.visits[:2]:
        if not (path := folder / f"simulated {visit.name}.zip").exists():
            volume = enlarged(render_visit(patient, visit), FULL_SIZE, FULL_SPACING)
            path.write_bytes(dicom_zip(volume, patient_id=patient.code, study_date=visit.date))
        studies.append((path, lines_of(visit)))
    return [_copy(f"FULL-{number}", number, studies, folder) for number in range(count)]


def small_patients(folder: Path, first: int = 0) -> Iterator[Patient]:
    """On the simulator's own grid, each with one lesion."""
    for index in range(first, 999):
        patient = simulate_patient(index)
        lines = [[each.long_axis for each in visit.findings[:1]] for visit in patient.visits[:2]]
        if len(lines) == 2 and all(line for (line,) in lines):
            visits: list[Visit] = []
            for own, (visit, study) in zip(lines, write_studies(patient), strict=False):
                (path := folder / f"{patient.code} {visit.name}.zip").write_bytes(study)
                visits.append({"study": str(path), "lines": own})
            yield {"code": patient.code, "visits": visits}


def lines_of(visit: SimulatedVisit) -> list[Line]:
    return [finding.long_axis for finding in visit.findings if finding.long_axis]


def enlarged(volume: Volume, shape: tuple[int, int, int], spacing: tuple[float, float, float]) -> Volume:
    """On a finer grid with the same first voxel, and with fresh noise so that it compresses as CT does."""
    steps, random = np.divide(spacing, volume.geometry.spacing), np.random.default_rng(0)
    planes = np.array(
        [
            ndimage.affine_transform(plane, np.diag(steps[1:]), 0, shape[1:], np.float32, 1, cval=-1000)
            for plane in volume.voxels
        ]
    )
    voxels = np.empty(shape, np.int16)
    for index in range(shape[0]):
        below, share = divmod(min(index * float(steps[0]), len(planes) - 1.001), 1)
        noise = NOISE_HU * random.standard_normal(shape[1:], np.float32)
        voxels[index] = (1 - share) * planes[int(below)] + share * planes[int(below) + 1] + noise
    return Volume(voxels, replace(volume.geometry, shape=shape, spacing=spacing))


def _copy(code: str, number: int, studies: list[tuple[Path, list[Line]]], folder: Path) -> Patient:
    visits: list[Visit] = []
    for source, lines in studies:
        if not (path := folder / f"{code} {source.name}").exists():
            _rewrite(source, draft := path.with_suffix(".part"), code, number)
            draft.rename(path)
        visits.append({"study": str(path), "lines": lines})
    return {"code": code, "visits": visits}


def _rewrite(source: Path, target: Path, code: str, shift_hu: int) -> None:
    """Under new identifiers and a few HU brighter, since trialweb knows a study that it has seen before."""
    with (
        zipfile.ZipFile(source) as old,
        zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in (each for each in old.namelist() if each.endswith(".dcm")):
            dataset = pydicom.dcmread(BytesIO(old.read(name)))
            for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
                dataset[keyword].value = generate_uid(entropy_srcs=[code, dataset[keyword].value])
            dataset.PatientID = code
            dataset.RescaleIntercept += shift_hu
            dataset.save_as(buffer := BytesIO())
            # JPEG-LS is compressed already.
            is_compressed = dataset.file_meta.TransferSyntaxUID.is_compressed
            new.writestr(name, buffer.getvalue(), zipfile.ZIP_STORED if is_compressed else None)
