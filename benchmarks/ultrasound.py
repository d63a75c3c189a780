"""Time the ultrasound maps, beside itk-ultrasound: python benchmarks/ultrasound.py --itk PYTHON

The frame is simulated: 6 × 4 cm, 512 lines at 40 MHz. Each time is the best of three, on one thread.
"""

import json
import subprocess
import tempfile
import tracemalloc
from argparse import ArgumentParser
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from features import timed
from threadpoolctl import threadpool_limits

from analysis.simulation.ultrasound.echoes import Scanner, simulate_frames, simulate_reference
from analysis.simulation.ultrasound.media import PHANTOM, Medium
from analysis.ultrasound import fits
from analysis.ultrasound.analyse import analyse
from analysis.ultrasound.frames import Frames, Reference
from analysis.ultrasound.windows import windows_for

SHAPE = (1, 512, 2080)
SCANNER = Scanner(line_spacing_mm=60 / 512)
GAIN_DB = 6.0


def spectral_maps(frames: Frames, calibration: fits.Calibration) -> dict[str, Any]:
    inside = calibration.windows.blocks_inside(np.ones(SHAPE[1:], bool))
    fit = fits.fit_frame(frames.samples[0], inside, calibration)
    excess = fits.attenuation([fit], calibration) - calibration.reference.attenuation
    return fits.compensated_maps(fit, 2 * excess * calibration.depth_cm[fit.rows], calibration)


def report(name: str, work: Callable[[], object]) -> float:
    cpu, wall = min(timed(work)[1:] for _ in range(3))
    print(f"{name:<58}{cpu:8.3f}{wall:8.3f}")
    return cpu


def run_itk(python: Path, frames: Frames, reference: Reference) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "frame.npy"), Path(folder, "phantom.npy")
        for path, each in zip(paths, (frames, reference.frames), strict=True):
            np.save(path, each.samples[0].astype(np.float32))
        script = Path(__file__).with_name("ultrasound_itk.py")
        return json.loads(subprocess.check_output([python, script, *paths]))


def compare(python: Path | None, reference: Reference) -> None:
    """itk-ultrasound fits linear power and does not compensate, so only a plain gain is comparable."""
    brighter = simulate_frames(replace(PHANTOM, concentration_db=GAIN_DB), shape=SHAPE, scanner=SCANNER)
    calibration = fits.calibrate(reference, windows_for(reference), SHAPE[2])
    ours = report("Five spectral maps and ACE", lambda: spectral_maps(brighter, calibration))
    if python:
        theirs = run_itk(python, brighter, reference)
        cpu, wall = theirs["seconds"]
        print(f"{'Three maps by itk-ultrasound':<58}{cpu:8.3f}{wall:8.3f}   {cpu / ours:.1f} times ours")
        level = np.nanmean(spectral_maps(brighter, calibration)["MBF"])
        print(f"  A gain of {GAIN_DB} dB reads as {level:.2f}, and in itk as {theirs['level_db']:.2f}")


def report_memory(frames: Frames, reference: Reference) -> None:
    for count in (1, 4):
        repeated = replace(frames, samples=frames.samples.repeat(count, axis=0))
        tracemalloc.start()
        maps = sum(each.nbytes for each in analyse(repeated, reference).maps.values.values())
        print(
            f"{count} frames: peak {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB, maps {maps / 1e6:.0f}"
        )
        tracemalloc.stop()


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--itk", type=Path, metavar="PYTHON", help="an interpreter that has itk-ultrasound")
    options = parser.parse_args()
    reference = simulate_reference(shape=SHAPE, scanner=SCANNER)
    frames = simulate_frames(Medium(), shape=SHAPE, scanner=SCANNER)
    print(f"{'seconds':<58}{'CPU':>8}{'wall':>8}")
    with threadpool_limits(1):
        compare(options.itk, reference)
        report("All 31 features, with the checks and the phantom", lambda: analyse(frames, reference))
        report_memory(frames, reference)


if __name__ == "__main__":
    main()
