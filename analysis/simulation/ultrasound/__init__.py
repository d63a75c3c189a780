"""Simulated RF echoes with known properties. Nothing here is shared with the estimators.

See docs/methods/simulation.md.
"""

from analysis.simulation.ultrasound.echoes import Scanner, simulate_frames, simulate_reference
from analysis.simulation.ultrasound.media import PHANTOM, Layer, Medium, true_values

__all__ = ["PHANTOM", "Layer", "Medium", "Scanner", "simulate_frames", "simulate_reference", "true_values"]
