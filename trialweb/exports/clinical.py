"""Patients and their covariates."""

from collections.abc import Iterator

from analysis.patients.records import MILESTONES
from trialweb.exports.table import (
    PATIENT,
    PROVISIONAL,
    Columns,
    PatientTable,
    Row,
    boolean,
    day,
    number,
    provisional_values,
)
from trialweb.reads.cases import Case
from trialweb.reads.digests import Dossier
from trialweb.reads.summaries import BY_DATES

PFS_COLUMNS: Columns = {
    "pfs_days": number("Progression-free survival: end − start + 1.", unit="days"),
    "pfs_event": boolean("True for progression or death, false for censored."),
    "pfs_source": "The criteria that it is derived by, or `recorded` where the trial supplied it.",
    "progression_free_6m": boolean("Progression-free at day 183; empty when censored earlier."),
}


def pfs_values(case: Case) -> Row:
    if case.pfs is None:
        return {}
    return {
        "pfs_days": case.pfs.days,
        "pfs_event": case.pfs.event,
        "pfs_source": "recorded" if case.pfs_is_recorded else case.trial.pfs_criteria,
        "progression_free_6m": case.progression_free,
    }


def patients(dossier: Dossier) -> Iterator[Row]:
    case = dossier.case
    record = case.record
    row = {
        "patient": record.code,
        "site": record.site,
        "arm": record.arm,
        "reader": case.read.name if case.read else None,
        **record.dates,
        "imputed_dates": " ".join(sorted(record.imputed)),
        **pfs_values(case),
        **provisional_values(case),
        "complete_pathology": record.complete_pathology,
        "initial_mm": record.initial_mm,
        "residual_mm": record.residual_mm,
    }
    for name in ("ttp", *BY_DATES):
        if endpoint := case.review.endpoint(name):
            row |= {f"{name}_{part}": getattr(endpoint, part) for part in ("days", "event", "recorded")}
    yield row


def covariates(dossier: Dossier) -> Iterator[Row]:
    code = dossier.case.patient.code
    for name, value in sorted(dossier.case.covariates.items()):
        yield {"patient": code, "covariate": name, "text" if isinstance(value, str) else "number": value}


def duration_columns(name: str, title: str, event: str) -> Columns:
    return {
        f"{name}_days": number(f"{title}: end − start + 1.", unit="days"),
        f"{name}_event": boolean(f"True for {event}, false for censored."),
        f"{name}_recorded": boolean("True where the trial supplied it."),
    }


TABLES = (
    PatientTable(
        "patients",
        "One row per patient, with dates, pathology and survival.",
        PATIENT
        | {
            "site": "The patient's site.",
            "arm": "The treatment arm.",
            "reader": "Who made the accepted read.",
            **{name: day(f"{title}: its date.") for name, title in MILESTONES.items()},
            "imputed_dates": "Those of the dates for which the source gave only a year and month.",
            **PFS_COLUMNS,
            **duration_columns("ttp", "Time to progression", "progression"),
            **duration_columns("os", "Overall survival", "death"),
            **duration_columns("rfs", "Recurrence-free survival", "recurrence or death"),
            "complete_pathology": boolean("True when pathology found no invasive cancer."),
            "initial_mm": number("The tumour's size before treatment, as recorded.", unit="mm"),
            "residual_mm": number("The tumour's size at pathology.", unit="mm"),
            **PROVISIONAL,
        },
        patients,
    ),
    PatientTable(
        "covariates",
        "One row per patient and covariate.",
        PATIENT
        | {
            "covariate": "The covariate's name.",
            "number": number("Its value, where that is a number."),
            "text": "Its value otherwise.",
        },
        covariates,
    ),
)
