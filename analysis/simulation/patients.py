"""Enrol a simulated patient and follow them through the trial."""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np

from analysis.simulation.anatomy import BODY, SCAN, Anatomy
from analysis.simulation.biology import Course
from analysis.simulation.disease import Tumour, seed_tumours
from analysis.simulation.reader import looks_progressive, read_lesion
from analysis.simulation.records import (
    ARMS,
    IMMUNOTHERAPY,
    SCAN_INTERVAL_DAYS,
    SITES,
    Scene,
    SimulatedPatient,
    SimulatedVisit,
)

# The first seed whose 60 patients show the mix of outcomes in docs/methods/simulation.md.
# No model's score had a say.
DEFAULT_SEED = 2

_FIRST_START = date(2024, 2, 5)
_ENROLMENT_DAYS = 480
_CUT_OFF = date(2025, 10, 31)
_FOLLOW_UP_SCANS = 4
_JITTER_DAYS = 4
_MISSED_VISIT_CHANCE = 0.05
_DROP_OUT_CHANCE = 0.12
_NEW_THERAPY_CHANCE = 0.65


def simulate_patient(index: int, *, seed: int = DEFAULT_SEED) -> SimulatedPatient:
    """The trial's patient number `index`, from 0. Each run of eight fills both arms at all four sites."""
    body, biology, calendar, imaging = np.random.default_rng([seed, index]).spawn(4)
    arm = ARMS[index % len(ARMS)]
    anatomy = Anatomy.draw(body)
    tumours = seed_tumours(anatomy, body)
    course = Course.draw(biology, immunotherapy=arm == IMMUNOTHERAPY)
    start = _FIRST_START + timedelta(int(calendar.integers(_ENROLMENT_DAYS)))
    followed_days = (_CUT_OFF - start).days
    if calendar.random() < _DROP_OUT_CHANCE:
        followed_days = min(followed_days, int(calendar.integers(75, 230)))
    last_contact = start + timedelta(min(followed_days, int(course.death_day)))
    attended = (
        _visit(name, start, day, tumours, course, imaging)
        for name, day in _schedule(calendar)
        if start + timedelta(day) < last_contact
    )
    visits, progressed = _until_progression(attended, tumours, confirm=arm == IMMUNOTHERAPY)
    new_therapy = visits[-1].date + timedelta(int(calendar.integers(7, 35)))
    treated_again = progressed and new_therapy < last_contact and calendar.random() < _NEW_THERAPY_CHANCE
    seen = {finding.lesion for finding in visits[-1].findings}
    return SimulatedPatient(
        code=f"SIM-{index + 1:03}",
        arm=arm,
        site=SITES[index // len(ARMS) % len(SITES)],
        treatment_start=start,
        death=last_contact if course.death_day <= followed_days else None,
        new_therapy=new_therapy if treated_again else None,
        last_alive=last_contact,
        lesions=tuple(tumour.lesion for tumour in tumours if tumour.lesion.name in seen),
        visits=tuple(visits),
        anatomy=anatomy,
    )


def _schedule(rng: np.random.Generator) -> list[tuple[str, int]]:
    """The name and study day of each scan that the patient would turn up for."""
    days = [("Baseline", -int(rng.integers(2, 15)))]
    for number in range(1, _FOLLOW_UP_SCANS + 1):
        due = number * SCAN_INTERVAL_DAYS
        if rng.random() >= _MISSED_VISIT_CHANCE:
            days.append((f"Week {due // 7}", due + int(rng.integers(-_JITTER_DAYS, _JITTER_DAYS + 1))))
    return days


def _visit(
    name: str, start: date, day: int, tumours: list[Tumour], course: Course, rng: np.random.Generator
) -> SimulatedVisit:
    masses = {tumour.lesion.name: mass for tumour in tumours if (mass := tumour.on_day(day, course, rng))}
    first, second, third = rng.integers(np.subtract(BODY.shape, SCAN.shape), endpoint=True).tolist()
    scene = Scene(masses, (first, second, third), rng.uniform(0.9, 1.1), int(rng.integers(2**63)))
    findings = tuple(
        read_lesion(tumour, scene, rng)
        for tumour in tumours
        if tumour.lesion.role != "new" or tumour.lesion.name in masses
    )
    return SimulatedVisit(name, start + timedelta(day), day < 0, findings, scene)


def _until_progression(
    attended: Iterator[SimulatedVisit], tumours: list[Tumour], *, confirm: bool
) -> tuple[list[SimulatedVisit], bool]:
    """The visits that take place, and whether progression ended them.

    With `confirm` progression earns one more scan, and scans go on if that one clears the patient.
    """
    lesions = [tumour.lesion for tumour in tumours]
    visits = [next(attended)]
    suspected = False
    for visit in attended:
        visits.append(visit)
        progressive = looks_progressive(lesions, [each.findings for each in visits])
        if progressive and (suspected or not confirm):
            return visits, True
        suspected = progressive
    return visits, False
