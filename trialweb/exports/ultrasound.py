"""Quantitative ultrasound: each recording's features, and their changes from baseline."""

from collections.abc import Iterator

from analysis.ultrasound.parameters import FEATURES, TITLES, UNITS
from trialweb.exports.table import (
    PATIENT,
    TIMEPOINT,
    Columns,
    PatientTable,
    Row,
    integer,
    number,
    timepoint_values,
)
from trialweb.reads.cases import Case
from trialweb.reads.digests import Dossier
from trialweb.storage import hash_of
from trialweb.trials.models import Timepoint
from trialweb.ultrasound.models import Recording, Spectra
from trialweb.ultrasound.stored import changes_from, recordings_in, why_incomparable

COLUMN_OF = {name: name.lower().replace("-", "_") for name in FEATURES}
TEXTURE_TITLES = {"CON": "Contrast", "COR": "Correlation", "ENE": "Energy", "HOM": "Homogeneity"}
NOT_ANALYSED = "Not yet outlined and analysed."


def _place(case: Case, timepoint: Timepoint, recording: Recording, spectra: Spectra | None) -> Row:
    return timepoint_values(case, timepoint) | {
        "patient": case.patient.code,
        "scanner": recording.scanner,
        "setting": recording.setting,
        "reader": spectra and spectra.outline.read.name,
    }


def _cells(values: dict[str, float | None]) -> Row:
    return {column: values.get(name) for name, column in COLUMN_OF.items()}


def recordings(dossier: Dossier) -> Iterator[Row]:
    for timepoint, recording, spectra in recordings_in(dossier):
        row = _place(dossier.case, timepoint, recording, spectra) | {
            "kind": timepoint.kind,
            "frames": recording.shape[0],
            "recording_sha256": hash_of(recording.file),
            "problem": spectra.problem if spectra else NOT_ANALYSED,
            "notes": " ".join(dict.fromkeys([*recording.notes, *(spectra.notes if spectra else ())])),
        }
        if spectra:
            row |= _cells(spectra.values) | {"phantom_sha256": hash_of(spectra.phantom.file)}
        yield row


def changes(dossier: Dossier) -> Iterator[Row]:
    visited = list(recordings_in(dossier))
    baselines = {each.scanner: spectra for timepoint, each, spectra in visited if timepoint.is_baseline}
    for timepoint, recording, spectra in visited:
        if timepoint.is_follow_up:
            place = _place(dossier.case, timepoint, recording, spectra)
            yield place | _change(baselines.get(recording.scanner), spectra)


def _change(baseline: Spectra | None, later: Spectra | None) -> Row:
    if later is None or later.problem:
        return {"problem": later.problem if later else NOT_ANALYSED}
    if baseline is None or baseline.problem:
        return {"problem": "The baseline has no values on this scanner."}
    return _cells(changes_from(baseline, later)) | {"problem": why_incomparable(baseline, later)}


def _title(feature: str) -> str:
    parameter, _, texture = feature.partition("-")
    return f"{TEXTURE_TITLES[texture]} of the {parameter} map" if texture else TITLES[parameter]


def _features(meaning: str) -> Columns:
    return {
        column: number(meaning.format(_title(name)), unit=UNITS.get(name, ""))
        for name, column in COLUMN_OF.items()
    }


PLACE = (
    PATIENT
    | TIMEPOINT
    | {
        "scanner": "The scanner.",
        "setting": "Its setting, which names the phantom.",
        "reader": "Whose outline the values come from.",
    }
)
SWEEP: Columns = {
    "kind": "pre-baseline, baseline or follow-up.",
    "frames": integer("How many were recorded."),
}
PROBLEM: Columns = {"problem": "Why there are no values."}
TABLES = (
    PatientTable(
        "ultrasound",
        "One row per ultrasound recording, with its 31 features.",
        PLACE
        | SWEEP
        | _features("{}. Empty where it is undefined.")
        | PROBLEM
        | {
            "notes": "What to bear in mind, such as frequencies that were left out.",
            "recording_sha256": "The hash of the recording's samples.",
            "phantom_sha256": "The hash of the phantom's samples.",
        },
        recordings,
    ),
    PatientTable(
        "ultrasound-changes",
        "One row per follow-up recording: each feature less the baseline's on the same scanner.",
        PLACE | _features("{}: its change from baseline.") | PROBLEM,
        changes,
    ),
)
