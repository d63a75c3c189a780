"""Dice and CPU time of every segmenter on public data. docs/methods/segmentation.md gives the method.

python benchmarks/segmentation.py DATA_FOLDER [--split validation] [--short-axis] [--only COLLECTION ...]
"""

import argparse
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from analysis.errors import InputError
from analysis.imaging.files import read_volume
from analysis.imaging.overlap import dice
from analysis.imaging.volume import Geometry, Region, Volume
from analysis.segmentation import (
    DEFAULT_METHOD,
    METHODS,
    Guide,
    Outline,
    draft_outline,
    in_plane_diameters,
    place_marking,
)
from analysis.segmentation.doubts import CUT_OFF
from analysis.segmentation.guide import follow_guide
from analysis.simulation import render_visit, simulate_patient, true_mask
from analysis.training.lesion.splits import Split, liver_split, mask_names, nodule_names, sarcoma_names

MEASURABLE_MM = 10
TARGETS = {"lung-nodules": 0.80, "sarcomas": 0.72, "lung-mass": 0.72, "liver-slices": 0.85}
POOR_DICE = 0.7


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    volume: Volume
    truth: Region
    long_axis: NDArray[np.float64]
    short_axis: NDArray[np.float64]


def marked_case(name: str, volume: Volume, truth: Region) -> Iterator[Case]:
    """The lesion with its true axes, each end moved by a reader's error; nothing if it is too small."""
    diameters = in_plane_diameters(truth, volume.geometry)
    if diameters.long_mm >= MEASURABLE_MM:
        random = np.random.default_rng(zlib.crc32(name.encode()))
        error = random.normal(0, 0.5 + 0.02 * diameters.long_mm, (4, 2)) @ volume.geometry.axes[1:]
        indices = volume.geometry.to_index(np.vstack([diameters.long_axis, diameters.short_axis]) + error)
        ends = volume.geometry.to_patient(np.clip(indices, 0, np.array(volume.geometry.shape) - 1))
        yield Case(name, volume, truth, ends[:2], ends[2:])


def widened(case: Case) -> Case:
    """The crop set in unknown voxels, so that its edges cannot trim a mask that has grown too far."""
    geometry = case.volume.geometry
    length = np.linalg.norm(case.long_axis[1] - case.long_axis[0])
    pad = np.ceil(length * np.array([1.5, 0.4, 0.4]) / geometry.spacing).astype(int)
    voxels = np.pad(case.volume.voxels.astype(np.float32), pad[:, None], constant_values=np.nan)
    grid = replace(geometry, shape=voxels.shape, origin=tuple(geometry.to_patient(-pad)))
    truth = Region(case.truth.voxels, tuple(pad + case.truth.offset))
    return replace(case, volume=Volume(voxels, grid), truth=truth)


def nifti_cases(folder: Path, names: list[str]) -> Iterator[Case]:
    for name in names:
        mask = read_volume(folder / f"{name}_mask.nii.gz").voxels
        volume = read_volume(folder / f"{name}_image.nii.gz")
        # One line marks one lesion, so each piece of a mask is its own case.
        pieces, count = ndimage.label(mask, np.ones((3, 3, 3)))
        for piece in range(1, count + 1):
            yield from marked_case(f"{name}/{piece}", volume, Region.from_mask(pieces == piece))


def liver_cases(folder: Path, split: Split) -> Iterator[Case]:
    """The largest tumour on each slice."""
    arrays = dict(np.load(folder / "slices.npz"))
    for index in np.flatnonzero([liver_split(case) == split for case in arrays["case"]]):
        pieces, count = ndimage.label(arrays["label"][index] == 2, np.ones((3, 3)))
        if count:
            largest = pieces == np.bincount(pieces.ravel())[1:].argmax() + 1
            pixel = float(arrays["pixel_mm"][index])
            volume = Volume(arrays["image"][index][None], Geometry((1, 256, 256), (5, pixel, pixel)))
            name = f"{arrays['case'][index]}_{arrays['z'][index]}"
            yield from marked_case(name, volume, Region.from_mask(largest[None]))


def simulated_cases(patients: range) -> Iterator[Case]:
    """The demo's lesions at every visit, with its simulated reader's long axis."""
    for patient in map(simulate_patient, patients):
        for visit in patient.visits:
            volume = render_visit(patient, visit)
            for finding in visit.findings:
                if finding.long_axis:
                    truth = true_mask(patient, visit, finding.lesion)
                    short_axis = finding.short_axis or in_plane_diameters(truth, volume.geometry).short_axis
                    ends = np.array([finding.long_axis, short_axis])
                    ends[1, :, 2] = ends[0, :, 2]
                    yield Case(f"{patient.code}/{finding.lesion}", volume, truth, *ends)


def collections(data: Path, split: Split) -> dict[str, Iterator[Case]]:
    def nodules() -> Iterator[Case]:
        return nifti_cases(data / "lung-nodules", nodule_names(data, split))

    thorax = mask_names(data / "lung-tumour") if split == "test" else []
    masses, nodes = ([name for name in thorax if ("_LN_" in name) == wanted] for wanted in (False, True))
    return {
        "lung-nodules": map(widened, nodules()),
        "nodules-as-cropped": nodules(),
        "sarcomas": map(widened, nifti_cases(data / "sarcomas", sarcoma_names(data, split))),
        "lung-mass": nifti_cases(data / "lung-tumour", masses),
        "nodes": nifti_cases(data / "lung-tumour", nodes),
        "liver-slices": liver_cases(data / "liver-slices", split),
        "simulated": simulated_cases(range(20, 40) if split == "test" else range(14)),
    }


@dataclass(frozen=True, eq=False)
class Score:
    outline: Outline
    dice: float
    volume_ratio: float
    cpu_seconds: float


def score(case: Case, method: str, short_axis: bool = False) -> Score:
    if short_axis:
        try:
            place_marking(case.volume.geometry, case.long_axis, case.short_axis)
        except InputError:
            short_axis = False  # The simulated error can turn a very short axis along the long one.
    start = time.process_time()
    # The draft, since the unknown voxels round a widened crop would trim the final mask.
    found = draft_outline(case.volume, case.long_axis, case.short_axis if short_axis else None, method=method)
    seconds = time.process_time() - start
    overlap = dice(found.region, case.truth)
    return Score(found, overlap, found.region.voxels.sum() / case.truth.voxels.sum(), seconds)


def corrected_dice(case: Case, found: Region) -> tuple[float, float]:
    """Dice once the worst slice is redrawn as the reference has it: alone, and guiding the others."""
    geometry = case.volume.geometry
    mask, truth = found.to_mask(geometry.shape), case.truth.to_mask(geometry.shape)
    worst = int((mask != truth).sum(axis=(1, 2)).argmax())
    mask[worst] = truth[worst]
    length = float(np.linalg.norm(case.long_axis[1] - case.long_axis[0]))
    guided = follow_guide(found, Guide(case.truth, 0, [worst]), geometry, length)
    return dice(Region.from_mask(mask), case.truth), dice(guided, case.truth)


def report(title: str, scores: dict[str, list[Score]]) -> None:
    target = f", target {TARGETS[title]:.2f}" if title in TARGETS else ""
    print(f"{title}: n={len(scores[DEFAULT_METHOD])}{target}")
    for method, rows in scores.items():
        dices, seconds = [row.dice for row in rows], [row.cpu_seconds for row in rows]
        low, middle, high = np.percentile([row.volume_ratio for row in rows], [10, 50, 90])
        print(
            f"  {method:16}Dice {np.mean(dices):.3f} (worst tenth under {np.percentile(dices, 10):.2f})  "
            f"volume ×{middle:.2f} ({low:.2f}-{high:.2f})  "
            f"CPU {1000 * np.mean(seconds):.0f} ms (most {1000 * max(seconds):.0f}, target 1000)"
        )


def report_doubts(rows: list[Score]) -> None:
    print(f"Doubts on the {len(rows)} real lesions, by the {DEFAULT_METHOD}:")
    groups: dict[str, list[float]] = {"No doubt": [], "Any doubt": []}
    for row in rows:
        # Every tight crop and single slice cuts its lesion off, which says nothing of the outline within.
        doubts = [doubt for doubt in row.outline.doubts if doubt != CUT_OFF]
        for group in ["Any doubt", *doubts] if doubts else ["No doubt"]:
            groups.setdefault(group, []).append(row.dice)
    for group, dices in groups.items():
        if dices:
            poor = sum(value < POOR_DICE for value in dices)
            print(f"  n={len(dices):<4}Dice {np.mean(dices):.3f}, {poor} under {POOR_DICE}  {group}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=get_args(Split), default="test")
    parser.add_argument("--short-axis", action="store_true", help="also give each method the short axis")
    parser.add_argument("--only", nargs="+", metavar="COLLECTION")
    options = parser.parse_args()
    real: list[Score] = []
    for title, cases in collections(options.data, options.split).items():
        scores: dict[str, list[Score]] = {method: [] for method in METHODS}
        corrected = []
        for case in cases if title in (options.only or [title]) else []:
            for method, rows in scores.items():
                rows.append(score(case, method, options.short_axis))
            if title in ("lung-nodules", "sarcomas", "lung-mass", "nodes"):
                corrected.append(corrected_dice(case, scores[DEFAULT_METHOD][-1].outline.region))
        if scores[DEFAULT_METHOD]:
            report(title, scores)
        if corrected:
            alone, guiding = np.mean(corrected, axis=0)
            print(
                f"  {DEFAULT_METHOD}, worst slice corrected: Dice {alone:.3f} alone, {guiding:.3f} as a guide"
            )
        if title not in ("nodules-as-cropped", "simulated"):
            real += scores[DEFAULT_METHOD]
    report_doubts(real)


if __name__ == "__main__":
    main()
