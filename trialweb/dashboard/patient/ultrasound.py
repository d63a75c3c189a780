"""A patient's ultrasound recordings, and the course of their parameters."""

from collections import defaultdict
from typing import Any

from analysis.ultrasound.parameters import MEANS, TITLES
from trialweb.dashboard.figures.ultrasound import Visit, course_figure
from trialweb.reads.cases import Case
from trialweb.trials.models import CURRENT
from trialweb.ultrasound import stored
from trialweb.ultrasound.models import Echoes, Recording, Spectra
from trialweb.ultrasound.services import jobs_of


def size_mm(echoes: Echoes) -> tuple[float, float]:
    """Width and depth."""
    acquisition, (_, lines, samples) = stored.acquisition_of(echoes), echoes.shape
    return lines * acquisition.line_spacing_mm, samples * acquisition.sample_spacing_mm


def recording_rows(case: Case, *, with_outlines: bool = True) -> dict[int, list[dict[str, Any]]]:
    """By timepoint id, each recording with its outline and result in the read that is shown."""
    recordings = list(Recording.objects.filter(CURRENT, timepoint__patient=case.patient))
    rows = defaultdict(list)
    read = shown_read(case) if recordings and with_outlines else None
    for recording in recordings:
        outline = (
            recording.outlines.filter(case.kept("recording__timepoint"), read=read).defer("polygons").first()
        )
        spectra = stored.spectra_of(outline) if outline else None
        job = jobs_of(outline).first() if outline and not spectra else None
        row = {"recording": recording, "outline": outline, "spectra": spectra, "job": job}
        rows[recording.timepoint_id].append(row)
    return rows


def shown_read(case: Case) -> int | None:
    """The read whose outlines count, unless another was asked for."""
    if case.read and not case.read.accepted:
        return case.read.pk
    return stored.counting_reads([case.patient.pk]).get(case.patient.pk)


def ultrasound_section(case: Case, timepoints: list[dict[str, Any]]) -> dict[str, Any]:
    """`timepoints` are the rows of the patient's table of timepoints."""
    by_scanner: dict[str, list[Visit]] = defaultdict(list)
    first: dict[str, Spectra] = {}
    left_out = []
    for row in timepoints:
        for each in row["recordings"]:
            spectra, scanner = each["spectra"], each["recording"].scanner
            if not spectra or spectra.problem:
                continue
            if stored.why_incomparable(first.setdefault(scanner, spectra), spectra):
                left_out.append(f"{row['timepoint']} on {scanner}")
            else:
                by_scanner[scanner].append(Visit(row["timepoint"].name, spectra.values))
    order = [row["timepoint"].name for row in timepoints]
    about: dict[str, Any] = {"simulated": case.trial.simulated, "patient": case.patient.code}
    courses = [
        (TITLES[name], course_figure(name, by_scanner, order, **about)) for name in MEANS if by_scanner
    ]
    return {"courses": courses, "courses_left_out": left_out}
