"""Check ACE on frames from PyMUST, an independent simulator: python benchmarks/ultrasound_pymust.py

Needs `pip install pymust`. Each line is a focused 32-element aperture over its own point scatterers.
"""

import sys

import numpy as np
import pymust

from analysis.ultrasound.analyse import analyse
from analysis.ultrasound.frames import PHANTOM_ATTENUATION, Acquisition, Frames, Reference

LINES, SAMPLES, SCATTERERS = 24, 1560, 600
FOCUS_M, DEPTH_M, HALF_WIDTH_M = 0.02, 0.032, 0.001
TOLERANCE = 0.05


def simulate(attenuation: float, seed: int) -> Frames:
    random = np.random.default_rng(seed)
    probe = pymust.getparam("L11-5v")
    probe.fc, probe.fs, probe.Nelements, probe.attenuation = 6.5e6, 40e6, 32, attenuation
    delays = pymust.txdelay(0, FOCUS_M, probe)
    probe.RXdelay = delays
    lines = []
    for _ in range(LINES):
        across = random.uniform(-HALF_WIDTH_M, HALF_WIDTH_M, (1, SCATTERERS))
        depth = random.uniform(0.001, DEPTH_M, (1, SCATTERERS))
        channels, _ = pymust.simus(across, depth, random.standard_normal(depth.shape), delays, probe)
        lines.append(channels[:SAMPLES].sum(axis=1))
    return Frames(np.array([lines]), Acquisition(40.0, 0.3))


def main() -> None:
    reference = Reference(simulate(PHANTOM_ATTENUATION, seed=0))
    below_near_field = np.broadcast_to(np.arange(SAMPLES) >= 260, (1, LINES, SAMPLES))
    errors = []
    for seed, truth in enumerate((0.5, 1.2), start=1):
        found = analyse(simulate(truth, seed), reference, below_near_field)
        errors.append(abs(found.features["ACE"] - truth))
        print(f"{truth} dB/cm/MHz: ACE {found.features['ACE']:.3f}", *found.notes, sep="\n  ", flush=True)
    sys.exit(int(max(errors) > TOLERANCE))


if __name__ == "__main__":
    main()
