"""Accuracy and CPU time of registration and lesion tracking. docs/methods/segmentation.md gives the method.

python benchmarks/tracking.py landmarks DATA_FOLDER
python benchmarks/tracking.py deformed DATA_FOLDER [--seed N]
python benchmarks/tracking.py lesions [--first N] [--patients N] [--method NAME]
python benchmarks/tracking.py long
"""

import argparse
import math
import time
import tracemalloc
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from analysis.imaging.files import read_volume, to_itk
from analysis.imaging.overlap import dice
from analysis.imaging.volume import Geometry, Region, Volume
from analysis.segmentation import DEFAULT_METHOD, METHODS, in_plane_diameters
from analysis.simulation import render_visit, simulate_patient, true_mask
from analysis.tracking import Found, NotFound, register, track_lesion
from analysis.tracking.alignment import Points
from analysis.tracking.sampling import centres, regridded

Carrier = Callable[[Volume, Volume, Points], Points]


def plain_simpleitk(prior: Volume, follow_up: Volume, points: Points) -> Points:
    """The usual script: centre the scans, then an affine and a B-spline fit by mutual information."""
    fixed, moving = (
        to_itk(replace(scan, voxels=np.maximum(scan.voxels, -1024).astype(np.float32)))
        for scan in (prior, follow_up)
    )

    def fit(transform: sitk.Transform, before: sitk.Transform, iterations: int) -> None:
        method = sitk.ImageRegistrationMethod()
        method.SetMetricAsMattesMutualInformation(50)
        method.SetMetricSamplingStrategy(method.RANDOM)
        method.SetMetricSamplingPercentagePerLevel([0.2, 0.05], seed=1)
        method.SetInterpolator(sitk.sitkLinear)
        method.SetShrinkFactorsPerLevel([4, 2])
        method.SetSmoothingSigmasPerLevel([2, 1])
        if isinstance(transform, sitk.BSplineTransform):
            method.SetOptimizerAsLBFGSB(numberOfIterations=iterations)
        else:
            method.SetOptimizerAsRegularStepGradientDescent(2, 0.01, iterations)
            method.SetOptimizerScalesFromPhysicalShift()
        method.SetMovingInitialTransform(before)
        method.SetInitialTransform(transform)
        method.Execute(fixed, moving)

    geometric = sitk.CenteredTransformInitializerFilter.GEOMETRY
    affine = sitk.CenteredTransformInitializer(fixed, moving, sitk.AffineTransform(3), geometric)
    fit(affine, sitk.Transform(3, sitk.sitkIdentity), 200)
    spline = sitk.BSplineTransformInitializer(
        fixed, np.ceil(np.ptp(prior.geometry.corners(margin=0.5), axis=0) / 60).astype(int).tolist()
    )
    fit(spline, affine, 30)
    return np.array([affine.TransformPoint(spline.TransformPoint(point)) for point in points.tolist()])


CARRIERS: dict[str, Carrier] = {
    "no alignment": lambda prior, follow_up, points: points,
    "plain SimpleITK": plain_simpleitk,
    "trialweb": lambda prior, follow_up, points: register(prior, follow_up).carry(points),
}


def compare(prior: Volume, follow_up: Volume, points: Points, truth: Points) -> None:
    for name, carrier in CARRIERS.items():
        start = time.process_time()
        errors = np.linalg.norm(carrier(prior, follow_up, points) - truth, axis=1)
        print(
            f"{name:16} {len(errors)} points: mean {errors.mean():.2f} mm, median {np.median(errors):.2f}, "
            f"worst {errors.max():.1f}; {time.process_time() - start:.1f} CPU s"
        )


def landmarks(folder: Path) -> None:
    pairs = np.loadtxt(folder / "landmarks.csv", delimiter=",", skiprows=1)
    prior, follow_up = (read_volume(folder / f"{name}.nii.gz") for name in ("baseline", "followup"))
    compare(prior, follow_up, pairs[:, 1:4], pairs[:, 4:])


def deformed(scan: Volume, seed: int) -> tuple[Volume, Volume, Points, Points]:
    """A real scan as the follow-up, and as the prior a bent, turned, shifted, thicker and shorter copy."""
    random = np.random.default_rng(seed)
    middle = scan.geometry.corners(margin=0.5).mean(axis=0)
    waves, phases = random.normal(0, 1 / 45, (3, 8)), random.uniform(0, 2 * np.pi, 8)
    heights = random.normal(0, 1, (8, 3)) * [2, 2, 3.5]
    linear = np.eye(3) + random.normal(0, 0.05, (3, 3))
    table = random.normal(0, [20, 20, 300])

    def truth(points: Points) -> Points:
        local = points - table - middle
        return np.asarray(middle + local @ linear + np.sin(local @ waves + phases) @ heights)

    factors = np.array([5, 1.5, 1.5]) / scan.geometry.spacing
    shape = (np.array(scan.geometry.shape) / factors * [0.7, 1, 1]).astype(int)
    grid = regridded(scan.geometry, shape, (random.uniform(0, 0.3) * scan.geometry.shape[0], 0, 0), factors)
    grid = replace(grid, origin=tuple(grid.origin + table))
    thick = ndimage.uniform_filter1d(scan.voxels.astype(np.float32), round(factors[0]) | 1, axis=0)
    places = centres(grid)
    indices = np.moveaxis(scan.geometry.to_index(truth(places)), -1, 0)
    hu = ndimage.map_coordinates(thick, indices, order=1, cval=-2048)
    candidates = places[ndimage.minimum_filter(hu, (1, 5, 5)) > -950]
    hu += random.uniform(-0.6, 0.6) * (np.clip(hu, 50, 250) - 50) + random.normal(0, 15, hu.shape)
    points = random.choice(candidates, 50, replace=False)
    return Volume(hu, grid), scan, points, truth(points)


def simulated_lesions(
    patients: range, method: str
) -> Iterator[tuple[Found | NotFound, Region | None, Geometry]]:
    """Each baseline target, sought at the last visit and on a tumour-free copy, with its true mask."""
    for patient in map(simulate_patient, patients):
        first, last = patient.visits[0], patient.visits[-1]
        if last is first:
            continue
        prior = render_visit(patient, first)
        for visit in (last, replace(last, scene=replace(last.scene, masses={}))):
            follow_up = render_visit(patient, visit)
            registration = register(prior, follow_up)
            for finding in first.findings:
                if finding.long_axis:
                    lines = finding.long_axis, finding.short_axis
                    result = track_lesion(registration, prior, follow_up, *lines, method=method)
                    present = finding.lesion in visit.scene.masses
                    truth = true_mask(patient, visit, finding.lesion) if present else None
                    yield result, truth, follow_up.geometry


def lesions(patients: range, method: str) -> None:
    counts: Counter[tuple[str, str]] = Counter()
    errors, dices = [], []
    for result, truth, geometry in simulated_lesions(patients, method):
        outcome = "not found"
        if isinstance(result, Found):
            outcome = "proposed with doubts" if result.doubts else "proposed"
        if truth is None:
            counts["vanished", outcome] += 1
            continue
        true_mm = in_plane_diameters(truth, geometry).long_mm
        if isinstance(result, Found):
            dices.append(dice(result.region, truth))
            errors.append(math.dist(*result.long_axis) - true_mm)
            outcome = outcome if dices[-1] else "proposed elsewhere"
        counts["10 mm or more" if true_mm >= 10 else "under 10 mm", outcome] += 1
    for (size, outcome), count in sorted(counts.items()):
        print(f"{size:14} {outcome:20} {count}")
    print(
        f"Long axis error: mean absolute {np.abs(errors).mean():.2f} mm, bias {np.mean(errors):+.2f}, "
        f"worst {np.abs(errors).max():.1f}. Mean Dice {np.mean(dices):.2f}."
    )


def long_scan() -> None:
    """A simulated abdomen drawn out to 1,000 slices of 512 by 512, against itself on another table."""
    patient = simulate_patient(0)
    small = render_visit(patient, patient.visits[0]).voxels
    picks = (np.arange(new) * old // new for new, old in zip((1000, 512, 512), small.shape, strict=True))
    prior = Volume(small[np.ix_(*picks)], Geometry((1000, 512, 512), (1, 0.8, 0.8)))
    follow_up = replace(prior, geometry=replace(prior.geometry, origin=(10, -20, 400)))
    start = time.process_time()
    register(prior, follow_up)
    print(f"{time.process_time() - start:.1f} CPU s")
    tracemalloc.start()
    register(prior, follow_up)
    print(f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB of arrays beyond the scans")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["landmarks", "deformed", "lesions", "long"])
    parser.add_argument("data", type=Path, nargs="?", default=Path("../shared/data"))
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--first", type=int, default=100)
    parser.add_argument("--patients", type=int, default=20)
    parser.add_argument("--method", choices=METHODS, default=DEFAULT_METHOD)
    options = parser.parse_args()
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    folder = options.data / "followup-landmarks"
    if options.part == "landmarks":
        landmarks(folder)
    elif options.part == "deformed":
        compare(*deformed(read_volume(folder / "baseline.nii.gz"), options.seed))
    elif options.part == "lesions":
        lesions(range(options.first, options.first + options.patients), options.method)
    else:
        long_scan()


if __name__ == "__main__":
    main()
