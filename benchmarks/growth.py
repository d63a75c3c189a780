"""CPU time and peak memory at a usual size and at ten times it: python -m benchmarks.growth [NAME ...]

Each command is a process of its own, with its start-up and its children. `trial` is the commands and requests
that work on a stored trial.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, count, islice
from pathlib import Path
from shutil import rmtree

import numpy as np

from analysis.imaging.nifti_writer import write_nifti
from analysis.imaging.volume import Volume
from analysis.simulation import render_visit, simulate_patient, true_mask
from analysis.simulation.dicom import dicom_zip
from analysis.simulation.ultrasound import Medium, Scanner, simulate_frames
from analysis.tables.writing import write_csv
from analysis.ultrasound.formats.ultrasonix import rf_bytes
from benchmarks.patients import enlarged
from benchmarks.product import ONE_THREAD, kept_in
from benchmarks.scale import NEW_TRIAL, write_tables
from tests.server import MANAGE, copy_empty_database, environment

SEED, TIMES = 2718, 10
TRIAL_PATIENTS = 50
# A process inherits its parent's peak memory, so a small one starts each command.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print([used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6])
"""

Arguments = list[str | Path]
# A step's name, its CPU seconds and its peak in MB.
Figures = tuple[str, float, float]


def assess(folder: Path, patients: int) -> Arguments:
    subjects, measurements, *_ = write_tables(folder, patients, SEED)
    return [measurements, "--subjects", subjects]


def convert(folder: Path, slices: int) -> Arguments:
    study = dicom_zip(_scan(slices), patient_id="GROWTH", study_date=simulate_patient(0).visits[0].date)
    (folder / "study.zip").write_bytes(study)
    return [folder / "study.zip", "--key", folder / "key"]


def segment_liver(folder: Path, slices: int) -> Arguments:
    write_nifti(_scan(slices), folder / "scan.nii.gz")
    return [folder / "scan.nii.gz"]


def lesions(folder: Path, number: int) -> Arguments:
    """One table that serves as prompts and as cases."""
    rows = list(islice(_lesions(folder), number))
    write_csv(folder / "lesions.csv", list(rows[0]), rows)
    return [folder / "lesions.csv"]


def features(folder: Path, number: int) -> Arguments:
    return [*lesions(folder, number), "--set", "pyradiomics", "--jobs", "1"]


def evaluate(folder: Path, patients: int) -> Arguments:
    random, names = np.random.default_rng(SEED), [f"feature_{number}" for number in range(100)]
    rows = [
        {"id": f"P{number}", "label": int(values[:3].sum() + random.normal(0, 2) > 0)}
        | dict(zip(names, values.tolist(), strict=True))
        for number, values in enumerate(random.normal(size=(patients, len(names))))
    ]
    write_csv(folder / "table.csv", list(rows[0]), rows)
    return [folder / "table.csv", "--id", "id", "--label", "label", "--jobs", "1"]


def ultrasound(folder: Path, frames: int) -> Arguments:
    scanner, tissue = Scanner(digitised=True), Medium(diameter_um=80, attenuation=0.7)
    scan = simulate_frames(tissue, shape=(frames, 256, 1560), scanner=scanner, seed=SEED)
    (folder / "scan.rf").write_bytes(rf_bytes(scan))
    phantom = simulate_frames(shape=(4, 256, 1560), scanner=scanner, seed=SEED + 1)
    (folder / "phantom.rf").write_bytes(rf_bytes(phantom))
    return [folder / "scan.rf", "--reference", folder / "phantom.rf"]


def _scan(slices: int) -> Volume:
    """The same 160 mm of an abdomen, in slices of 512 × 512."""
    patient = simulate_patient(0, seed=SEED)
    return enlarged(render_visit(patient, patient.visits[0]), (slices, 512, 512), (160 / slices, 0.7, 0.7))


def _lesions(folder: Path) -> Iterator[dict[str, object]]:
    for index in count():
        patient = simulate_patient(index, seed=SEED)
        volume = render_visit(patient, visit := patient.visits[0])
        write_nifti(volume, image := folder / f"{index}.nii.gz")
        for number, finding in enumerate(each for each in visit.findings if each.long_axis):
            region, voxels = true_mask(patient, visit, finding.lesion), np.zeros_like(volume.voxels, np.uint8)
            voxels[region.box] = region.voxels
            write_nifti(replace(volume, voxels=voxels), mask := folder / f"{index}-{number}.nii.gz")
            ends = zip(("x1", "y1", "z1", "x2", "y2", "z2"), chain(*finding.long_axis or ()), strict=True)
            yield {"id": f"{index}-{number}", "image": image.name, "mask": mask.name, **dict(ends)}


# What writes each command's input, its usual size, and of what.
COMMANDS: dict[str, tuple[Callable[[Path, int], Arguments], int, str]] = {
    "assess": (assess, 200, "patients"),
    "convert": (convert, 64, "slices"),
    "segment": (lesions, 4, "lesions"),
    "segment-liver": (segment_liver, 32, "slices"),
    "features": (features, 4, "lesions"),
    "evaluate": (evaluate, 100, "patients"),
    "ultrasound": (ultrasound, 2, "frames"),
}


def _python(data_dir: Path, *arguments: str | Path) -> str:
    variables = environment(data_dir) | ONE_THREAD
    return subprocess.check_output([sys.executable, *arguments], env=variables, text=True, cwd=MANAGE.parent)


def command(data_dir: Path, *arguments: str | Path) -> Figures:
    seconds, megabytes = json.loads(_python(data_dir, "-c", LAUNCHER, sys.executable, MANAGE, *arguments))
    return str(arguments[0]), seconds, megabytes


def on_files(name: str, folder: Path, times: int) -> Iterator[Figures]:
    write, size, unit = COMMANDS[name]
    _, *used = command(folder / "data", name, *write(folder, size * times), "--out", folder / "out")
    yield f"{name}, {size} {unit}", used[0], used[1]


def on_trial(folder: Path, times: int) -> Iterator[Figures]:
    copy_empty_database(data := folder / "data")
    command(data, "shell", "-c", NEW_TRIAL)
    tables = write_tables(folder, TRIAL_PATIENTS * times, SEED)
    yield command(data, "import", *tables, "--trial", "Large", "--user", "owner")
    script = "from benchmarks.growth_requests import main; main()"
    yield from map(json.loads, _python(data, MANAGE, "shell", "-v0", "-c", script).splitlines())
    yield command(data, "verify")
    yield command(data, "backup", folder / "backup.zip")
    yield command(folder / "restored", "restore", folder / "backup.zip")


def measure(name: str, folder: Path, times: int) -> list[Figures]:
    rmtree(own := folder / f"{name}-{times}", ignore_errors=True)
    own.mkdir()
    return list(on_trial(own, times) if name == "trial" else on_files(name, own, times))


def main() -> None:
    parser, known = argparse.ArgumentParser(description=__doc__), [*COMMANDS, "trial"]
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(known)}; by default all")
    parser.add_argument("--folder", type=Path, help="keeps the inputs and outputs, to profile with")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"there is no part called {', '.join(sorted(unknown))}")
    print(f"{'':<38}{'CPU s':>8}{f'× {TIMES}':>8}{'ratio':>7}{'MB':>7}{f'× {TIMES}':>7}")
    with kept_in(options.folder) as folder:
        for name in options.names or known:
            usual, large = (measure(name, folder, times) for times in (1, TIMES))
            for (step, cpu, peak), (_, large_cpu, large_peak) in zip(usual, large, strict=True):
                figures = f"{cpu:8.3f}{large_cpu:8.3f}{large_cpu / cpu:7.1f}{peak:7.0f}{large_peak:7.0f}"
                print(f"{step:<38}{figures}", flush=True)


if __name__ == "__main__":
    main()
