"""Time the pyradiomics set beside stock pyradiomics and pictologics: python benchmarks/features.py

The scans are synthetic: a noisy body in air, 200 slices of 512 × 512 voxels of 0.7 × 0.7 × 2.5 mm.
"""

import csv
import json
import logging
import os
import resource
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from radiomics.featureextractor import RadiomicsFeatureExtractor

from analysis.features import extract_features
from analysis.features.custom import CustomSet
from analysis.imaging.files import to_itk
from analysis.imaging.nifti_writer import write_nifti
from analysis.imaging.volume import Geometry, Region, Triple, Volume
from analysis.tables.writing import write_csv

WHOLE_SCAN = Geometry((200, 512, 512), (2.5, 0.7, 0.7))
COARSE_SCAN = Geometry((60, 224, 224), (5.0, 1.6, 1.6))
BATCH_DIAMETERS_MM = (15, 20, 30, 40, 60)
# A name, a diameter in mm, and how far it is stretched along (slice, row, column).
REGIONS = {
    "lesion": ("20 mm lesion", 20, (1, 1, 1)),
    "tumour": ("100 mm tumour", 100, (1, 1, 1)),
    "liver": ("Liver of 1.5 litres", 142, (0.8, 0.9, 1.4)),
}
PARAMETERS = {
    "imageType": {"Original": {}, "LoG": {"sigma": [1.0, 3.0]}, "Wavelet": {}},
    "setting": {"resampledPixelSpacing": [1, 1, 1]},
}
# Some features that the two define alike, to show that they did the same work.
IN_PICTOLOGICS = {
    "original_shape_VoxelVolume": "volume_voxel_counting_YEKZ",
    "original_firstorder_Mean": "mean_intensity_Q4LE",
    "original_glszm_ZoneEntropy": "zone_size_entropy_GU8N",
    "original_gldm_DependenceEntropy": "dependence_count_entropy_FCBV",
    "original_ngtdm_Coarseness": "coarseness_QCDE",
}
STOCK_LOOP = """
import csv, json, sys
from radiomics.featureextractor import RadiomicsFeatureExtractor
extractor = RadiomicsFeatureExtractor()
results = [extractor.execute(case["image"], case["mask"]) for case in csv.DictReader(open(sys.argv[1]))]
print(json.dumps([{k: complex(v).real for k, v in r.items() if k.startswith("original")} for r in results]))
"""
Result = TypeVar("Result")


def phantom(grid: Geometry, diameter_mm: float, stretch: Triple = (1, 1, 1)) -> tuple[Volume, Volume]:
    """A scan with one lobed lesion, and its mask."""
    z, y, x = np.ix_(
        *(
            (np.arange(n, dtype=np.float32) - n / 2) * step
            for n, step in zip(grid.shape, grid.spacing, strict=True)
        )
    )
    radius = diameter_mm / 2 * (1 + 0.08 * np.sin(3 * np.arctan2(y, x)))
    mask = (z / stretch[0]) ** 2 + (y / stretch[1]) ** 2 + (x / stretch[2]) ** 2 <= radius**2
    tissue = np.where((x / 160) ** 2 + (y / 110) ** 2 <= 1, 100, -1000).astype(np.float32)
    noise = np.random.default_rng(0).standard_normal(grid.shape, dtype=np.float32) * 20
    voxels = (np.where(mask, np.float32(55), tissue) + noise).astype(np.int16)
    return Volume(voxels, grid), Volume(mask.astype(np.uint8), grid)


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(work: Callable[[], Result]) -> tuple[Result, float, float]:
    """The result, with its CPU and wall seconds."""
    cpu, wall = cpu_seconds(), time.perf_counter()
    return work(), cpu_seconds() - cpu, time.perf_counter() - wall


def largest_difference(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> float:
    pairs = np.array(
        [
            (float(ours[name]), complex(value).real)
            for name, value in theirs.items()
            if "diagnostics" not in name
        ]
    )
    return float(np.max(np.abs(pairs[:, 0] - pairs[:, 1]) / np.abs(pairs[:, 1]).clip(min=1e-6)))


def report(name: str, ours: float, theirs: float, difference: float) -> None:
    print(f"{name:<56}{ours:>9.3f}{theirs:>9.3f}{theirs / ours:>8.1f}×{difference:>12.0e}", flush=True)


def compare_call(name: str, image: Volume, mask: Volume, pictologics: Path | None) -> None:
    images, extractor = (to_itk(image), to_itk(mask)), RadiomicsFeatureExtractor()
    # Finding the lesion in the whole mask is part of the stock call, so it is part of ours.
    ours, cpu, wall = timed(lambda: extract_features("pyradiomics", image, Region.from_mask(mask.voxels)))
    stock, stock_cpu, _ = timed(lambda: extractor.execute(*images))
    report(f"{name}, stock, CPU", cpu, stock_cpu, largest_difference(ours, stock))
    if pictologics:
        theirs = run_pictologics(pictologics, image, mask)
        difference = largest_difference(
            ours, {name: theirs["values"][key] for name, key in IN_PICTOLOGICS.items()}
        )
        report(f"  pictologics, {len(theirs['values'])} features, CPU", cpu, theirs["cpu"], difference)
        report("  pictologics, wall", wall, theirs["wall"], difference)


def run_pictologics(python: Path, image: Volume, mask: Volume) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("image.npy", "mask.npy")]
        for file, volume in zip(files, (image, mask), strict=True):
            np.save(file, volume.voxels)
        script = Path(__file__).with_name("features_pictologics.py")
        # An untimed first run compiles what is needed, in place of minutes spent compiling everything.
        variables = os.environ | {"PICTOLOGICS_DISABLE_WARMUP": "1"}
        printed = subprocess.check_output(
            [python, script, *files, *map(str, image.geometry.spacing)], env=variables
        )
    return json.loads(printed.splitlines()[-1])


def compare_parameters(name: str, parameters: dict[str, Any], image: Volume, mask: Volume) -> None:
    images, custom = (to_itk(image), to_itk(mask)), CustomSet(json.dumps(parameters))
    ours, cpu, _ = timed(lambda: custom.extract(image, Region.from_mask(mask.voxels)))
    stock, stock_cpu, _ = timed(lambda: RadiomicsFeatureExtractor(parameters).execute(*images))
    report(f"{name}, {len(ours)} features, stock, CPU", cpu, stock_cpu, largest_difference(ours, stock))


def compare_command(folder: Path) -> None:
    cases = [
        {"id": str(size), "image": folder / f"{size}.nii.gz", "mask": folder / f"{size}m.nii.gz"}
        for size in BATCH_DIAMETERS_MM
    ]
    for size in BATCH_DIAMETERS_MM:
        for volume, suffix in zip(phantom(WHOLE_SCAN, size), ("", "m"), strict=True):
            write_nifti(volume, folder / f"{size}{suffix}.nii.gz")
    table, out = folder / "cases.csv", folder / "features.csv"
    write_csv(table, ["id", "image", "mask"], cases)
    command = [
        str(Path(sys.executable).with_name("trialweb")),
        "features",
        str(table),
        "--set",
        "pyradiomics",
        "--out",
        str(out),
    ]
    _, our_cpu, our_wall = timed(lambda: subprocess.check_output(command))
    loop = [sys.executable, "-c", STOCK_LOOP, str(table)]
    printed, stock_cpu, stock_wall = timed(lambda: subprocess.check_output(loop, stderr=subprocess.DEVNULL))
    difference = max(
        map(largest_difference, csv.DictReader(out.read_text().splitlines()), json.loads(printed))
    )
    report(f"Command on {len(cases)} whole scans, stock loop, CPU", our_cpu, stock_cpu, difference)
    report(f"Command on {len(cases)} whole scans, stock loop, wall", our_wall, stock_wall, difference)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "--pictologics", type=Path, metavar="PYTHON", help="an interpreter that has pictologics"
    )
    parser.add_argument(
        "--only", choices=[*REGIONS, "parameters", "command"], help="one part of the benchmark"
    )
    options = parser.parse_args()
    logging.getLogger("radiomics").setLevel(logging.ERROR)
    image, mask = phantom(COARSE_SCAN, 15)
    extract_features("pyradiomics", image, Region.from_mask(mask.voxels))  # loads the set
    print(f"{'seconds':<56}{'ours':>9}{'theirs':>9}{'gain':>9}{'difference':>12}")
    for part, (name, *size) in REGIONS.items():
        if options.only in (None, part):
            compare_call(name, *phantom(WHOLE_SCAN, *size), options.pictologics)
    if options.only in (None, "parameters"):
        compare_parameters("20 mm lesion, own parameters", PARAMETERS, *phantom(WHOLE_SCAN, 20))
    if options.only in (None, "command"):
        with tempfile.TemporaryDirectory() as folder:
            compare_command(Path(folder))


if __name__ == "__main__":
    main()
