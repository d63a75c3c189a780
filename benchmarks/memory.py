"""A worker's peak memory on scans of 1,000 slices of 512 × 512: python -m benchmarks.memory [--slices N]

One worker does every step in turn, so each figure includes what earlier steps left loaded. The peak is the
resident set, which counts the mapped pages of a scan's file although the system can take those back.
"""

import argparse
import math
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import pydicom

from analysis.simulation import render_visit, simulate_patient
from analysis.simulation.dicom import dicom_zip
from benchmarks.patients import FULL_SPACING, SEVERAL_LESIONS, Visit, enlarged, lines_of
from benchmarks.product import Product, kept_in, served, wait
from tests.server import environment

LIMIT_MB = 2000
# The simulator's scan of 160 mm is stretched to the length of a trunk.
LENGTH_MM, STRETCH = 160, 4
TILT_DEGREES = 15


def write_visits(folder: Path, slices: int) -> list[Visit]:
    """A baseline and a follow-up, on which lesions are drawn, and the baseline again with a tilted gantry."""
    patient, visits = simulate_patient(SEVERAL_LESIONS), []
    for visit in patient.visits[:2]:
        coarse, step = render_visit(patient, visit), LENGTH_MM / slices
        volume = enlarged(coarse, (slices, 512, 512), (step, *FULL_SPACING[1:]))
        volume = replace(
            volume, geometry=replace(volume.geometry, spacing=(STRETCH * step, *FULL_SPACING[1:]))
        )
        (path := folder / f"{visit.name}.zip").write_bytes(
            dicom_zip(volume, patient_id="LARGE", study_date=visit.date)
        )
        lowest = coarse.geometry.origin[2]
        lines = [[[x, y, lowest + STRETCH * (z - lowest)] for x, y, z in line] for line in lines_of(visit)]
        visits.append(Visit(study=str(path), lines=lines))
    _tilt(visits[0]["study"], tilted := folder / "tilted.zip")
    return [*visits, Visit(study=str(tilted), lines=[])]


def _tilt(source: str, target: Path) -> None:
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            dataset = pydicom.dcmread(BytesIO(old.read(name)))
            x, y, z = dataset.ImagePositionPatient
            dataset.ImagePositionPatient = [x, round(y + z * math.tan(math.radians(TILT_DEGREES)), 4), z]
            dataset.StudyInstanceUID, dataset.SeriesInstanceUID, dataset.PatientID = (
                "2.25.1",
                "2.25.2",
                "TILTED",
            )
            dataset.save_as(buffer := BytesIO())
            new.writestr(name, buffer.getvalue())


def measure(product: Product, worker: int, visits: list[Visit]) -> Iterator[tuple[str, float]]:
    def finish(step: str) -> tuple[str, float]:
        product.wait_for_jobs()
        peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{worker}/status").read_text())[0]
        Path(f"/proc/{worker}/clear_refs").write_text("5")
        return step, int(peak) * 1024 / 1e6

    baseline, follow_up = product.add_patient("LARGE")
    product.upload(baseline, visits[0])
    product.upload(follow_up, visits[1])
    yield finish("Intake")
    product.draw(baseline, scan := product.confirm_scan(baseline), visits[0], [])
    yield finish("Masks and features")
    tracked_before = product.call("GET", "jobs?kind=track")["count"]
    product.confirm_scan(follow_up)
    wait(lambda: product.call("GET", "jobs?kind=track")["count"] > tracked_before)
    yield finish("Tracking")
    product.call("POST", f"records/scans/{scan}/liver")
    yield finish("Liver cascade")
    product.call("GET", "images?patient=LARGE&timepoint=Baseline")
    yield finish("Image export")
    product.upload(product.add_patient("TILTED")[0], visits[2])
    yield finish(f"Intake of a scan tilted by {TILT_DEGREES}°")


@contextmanager
def one_worker(product: Product) -> Iterator[int]:
    with subprocess.Popen(
        [sys.executable, "-m", "workers"], env=environment(product.server.data_dir)
    ) as worker:
        try:
            yield worker.pid
        finally:
            worker.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slices", type=int, default=1000)
    parser.add_argument("--folder", type=Path, help="keeps the trained trial, for the next run")
    options, peaks = parser.parse_args(), []
    with kept_in(options.folder) as folder, tempfile.TemporaryDirectory() as scratch:
        visits = write_visits(Path(scratch), options.slices)
        with served(folder, workers=0) as product, one_worker(product) as worker:
            for step, peak in measure(product, worker, visits):
                peaks.append(peak)
                print(f"{step:<36}{peak:6.0f} MB", flush=True)
    if max(peaks) > LIMIT_MB:
        raise SystemExit(f"The worker passed {LIMIT_MB} MB.")


if __name__ == "__main__":
    main()
