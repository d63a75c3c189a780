"""Patients treated before breast surgery. A hidden sensitivity links their echoes to their outcome."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
from scipy.special import expit

from analysis.simulation.ultrasound.breast import Tumour
from analysis.simulation.ultrasound.echoes import Scanner
from analysis.simulation.ultrasound.media import Medium

WEEKS = (1, 4, 8)
FIRST_START, ENROLMENT_DAYS, CUT_OFF = date(2019, 1, 7), 730, date(2025, 10, 31)
SURGERY_DAY = 150
# Cell death shows in the echoes with this time constant.
DEATH_WEEKS = 3.5
COMPLETE_BELOW = 0.08

# Each has the geometry that its .rf header implies: probe 2 is 38.4 mm wide, and probe 7 is 58.88 mm.
FIRST_SCANNER = Scanner(
    gain_db=-4,
    time_gain_db_per_cm=9,
    beam_mm=0.55,
    noise=0.7,
    digitised=True,
    line_spacing_mm=0.3,
    line_density=128,
)
SECOND_SCANNER = replace(
    FIRST_SCANNER,
    centre_mhz=6.0,
    bandwidth_mhz=4.6,
    gain_db=-6,
    time_gain_db_per_cm=8,
    focus_mm=15,
    beam_mm=0.7,
    noise=0.9,
    probe=7,
    line_density=192,
    line_spacing_mm=58.88 / 192,
)
SCANNERS = {"Scanner A": FIRST_SCANNER, "Scanner B": SECOND_SCANNER}
# One patient in this many is recorded on both.
BOTH_SCANNERS_EVERY = 3


@dataclass(frozen=True)
class BreastVisit:
    name: str
    date: date
    tumour: Tumour
    # As the reader measures it.
    size_mm: Decimal
    # For the speckle and noise of each scanner that was used.
    seeds: dict[str, int]


@dataclass(frozen=True)
class BreastPatient:
    """The first visit is the baseline."""

    code: str
    treatment_start: date
    visits: tuple[BreastVisit, ...]
    complete_pathology: bool
    residual_mm: Decimal | None
    recurrence: date | None
    last_alive: date


def visit_name(week: int) -> str:
    return f"Week {week}" if week else "Baseline"


def simulate_breast_patient(index: int, *, seed: int = 0) -> BreastPatient:
    """The trial's patient number `index`, from 0. Nothing is rendered."""
    body, biology, calendar, imaging = np.random.default_rng([seed, index]).spawn(4)
    untreated, sensitivity = _untreated(body), biology.normal()
    start = FIRST_START + timedelta(int(calendar.integers(ENROLMENT_DAYS)))
    # The echoes and the surgeon each see the sensitivity through noise of their own.
    dying = expit(2.5 * (sensitivity + 0.4 + biology.normal(0, 0.3)))
    remaining = 1.25 * expit(-1.8 * (sensitivity + 0.55 + biology.normal(0, 0.3)))
    scanners = list(SCANNERS)[: 1 if index % BOTH_SCANNERS_EVERY else 2]
    visits = []
    for week in (0, *WEEKS):
        tumour = _treated(untreated, dying, week, imaging)
        day = 7 * week + int(calendar.integers(-1, 2)) if week else -int(calendar.integers(1, 8))
        size = _millimetres(tumour.width_mm + imaging.normal(0, 1))
        seeds = dict(zip(scanners, imaging.integers(2**32, size=len(SCANNERS)).tolist(), strict=False))
        visits.append(BreastVisit(visit_name(week), start + timedelta(day), tumour, size, seeds))
    is_complete = bool(remaining < COMPLETE_BELOW)
    followed_days = min((CUT_OFF - start).days, SURGERY_DAY + int(calendar.exponential(7000)))
    recurrence_day = SURGERY_DAY + int(biology.exponential(9000 * np.exp(-2.2 * remaining)))
    return BreastPatient(
        code=f"BUS-{index + 1:03}",
        treatment_start=start,
        visits=tuple(visits),
        complete_pathology=is_complete,
        residual_mm=None if is_complete else _millimetres(remaining * untreated.width_mm),
        recurrence=start + timedelta(recurrence_day) if recurrence_day <= followed_days else None,
        last_alive=start + timedelta(followed_days),
    )


def _untreated(body: np.random.Generator) -> Tumour:
    medium = Medium(
        diameter_um=body.uniform(95, 115),
        concentration_db=body.normal(-38, 1.5),
        attenuation=body.uniform(0.8, 1.2),
        spacing_mm=body.uniform(0.55, 0.85),
        regularity=0.3,
    )
    return Tumour(
        anatomy=int(body.integers(2**32)),
        width_mm=body.uniform(21, 27),
        height_mm=body.uniform(17, 19.5),
        depth_mm=body.uniform(15.5, 17.5),
        medium=medium,
        patchiness_db=body.uniform(1.5, 2.2),
    )


def _treated(tumour: Tumour, dying: float, week: int, imaging: np.random.Generator) -> Tumour:
    """Dying cells scatter more, and in patches, before the tumour shrinks. Visits also vary by chance."""
    dead = dying * -np.expm1(-week / DEATH_WEEKS)
    scale = 1 + week / WEEKS[-1] * (0.03 - 0.15 * dying)
    medium = replace(
        tumour.medium,
        diameter_um=tumour.medium.diameter_um - 4 * dead + imaging.normal(0, 1.5),
        concentration_db=tumour.medium.concentration_db + 9 * dead + imaging.normal(0, 0.7),
        attenuation=tumour.medium.attenuation + 0.15 * dead + imaging.normal(0, 0.03),
    )
    return replace(
        tumour,
        width_mm=tumour.width_mm * scale,
        height_mm=tumour.height_mm * scale,
        medium=medium,
        patchiness_db=tumour.patchiness_db + 1.2 * dead,
    )


def _millimetres(size: float) -> Decimal:
    return Decimal(f"{size:.1f}")
