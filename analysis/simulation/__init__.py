"""A simulated trial: patients, their reader's findings and CT phantoms. See docs/methods/simulation.md."""

from analysis.simulation.patients import DEFAULT_SEED, simulate_patient
from analysis.simulation.records import (
    ARMS,
    SCAN_INTERVAL_DAYS,
    SITES,
    SimulatedFinding,
    SimulatedLesion,
    SimulatedPatient,
    SimulatedVisit,
)
from analysis.simulation.regions import organ_regions
from analysis.simulation.scanner import render_visit, true_mask, write_studies

__all__ = [
    "ARMS",
    "DEFAULT_SEED",
    "SCAN_INTERVAL_DAYS",
    "SITES",
    "SimulatedFinding",
    "SimulatedLesion",
    "SimulatedPatient",
    "SimulatedVisit",
    "organ_regions",
    "render_visit",
    "simulate_patient",
    "true_mask",
    "write_studies",
]
