"""DM and ADSL: one row per subject."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import chain

from analysis.patients.records import DURATIONS, Duration
from analysis.tables.facts import Facts, PatientFact
from analysis.tables.sdtm.collected import Study, term
from analysis.tables.sdtm.dataset import CellError, Dataset, Faults, is_yes
from analysis.tables.sdtm.layouts import DEFAULT_NEW_THERAPY, variable_name
from analysis.tables.units import time_unit, to_days

ADSL_DATES = {
    "treatment_start": "TRTSDT",
    "randomisation": "RANDDT",
    "death": "DTHDT",
    "last_alive": "LSTALVDT",
    "new_therapy": DEFAULT_NEW_THERAPY,
    "recurrence": "RECURDT",
    "withdrawal": "WDRAWDT",
}
# The days, and 1 if censored. The names are trialweb's own, so no sponsor's derived PFS is taken for them.
RECORDED_DURATIONS = {key: (f"REC{key.upper()}", f"REC{key.upper()}CN") for key in DURATIONS}

_ATTRIBUTES = {"site": ("SITEID",), "arm": ("ARM", "TRT01P", "ARMCD")}
_COVARIATES = ("SEX", "RACE", "ETHNIC", "COUNTRY")
_SCREENING = ("ARMCD", "ARM", "ARMNRS")
_SCREEN_FAILURE = {"SCRNFAIL", "SCREENFAILURE"}
_OTHER = ("SITEID", "TRT01P", "AGE", "AGEU", "DTHFL")


def imputation_flag(variable: str) -> str:
    """Of an ADaM date, within the eight characters that a name may have."""
    return f"{variable.removesuffix('DT')[:5]}DTF"


def collect_dm(dataset: Dataset, study: Study) -> None:
    start = "RFXSTDTC" if dataset.has("RFXSTDTC") else "RFSTDTC"
    _collect(dataset, study, {"treatment_start": start, "death": "DTHDTC"})


def collect_adsl(dataset: Dataset, study: Study) -> None:
    chosen = variable_name(dataset.options.get("new_therapy", ""))
    if chosen and not dataset.has(chosen):
        dataset.faults.ask(f"This sheet has no variable named {chosen}.", dataset.name, "new_therapy")
    _collect(dataset, study, ADSL_DATES | {"new_therapy": chosen or DEFAULT_NEW_THERAPY})


def add_subjects(study: Study, facts: Facts, faults: Faults) -> None:
    for code, source in study.deaths.items():
        if study.subjects[code].values.keys().isdisjoint([("date", "death"), ("duration", "os")]):
            faults.note("The subject died, but there is no date, so the death is not counted.", source)
    for code, subject in study.subjects.items():
        facts.patient(code, subject.source).values.extend(subject.values.values())


def _collect(dataset: Dataset, study: Study, milestones: dict[str, str]) -> None:
    study.has_subject_table = True
    flags, recorded = map(imputation_flag, milestones.values()), chain(*RECORDED_DURATIONS.values())
    variables = (*milestones.values(), *flags, *recorded, *_COVARIATES, *_SCREENING, *_OTHER)
    first_rows: dict[str, tuple[int, tuple[str, ...]]] = {}

    def read(row: int, code: str, *texts: str) -> None:
        cells = dict(zip(variables, texts, strict=True))
        first, first_texts = first_rows.setdefault(code, (row, texts))
        if first_texts != texts:
            sources = (dataset.source(number, "USUBJID") for number in (first, row))
            dataset.faults.report(f"Rows {first} and {row} describe one subject differently.", *sources)
            return
        failed = any(term(cells[variable]) in _SCREEN_FAILURE for variable in _SCREENING)
        if failed and code not in study.subjects:
            study.screen_failures.add(code)
        if subject := study.subject(code, dataset, row):
            subject.is_listed = True
            values = (
                *_descriptions(dataset, row, cells),
                *_dates(dataset, row, cells, milestones),
                *_durations(dataset, row, cells),
            )
            subject.values.update({(value.group, value.key): value for value in values})
            if is_yes(cells["DTHFL"]):
                study.deaths[code] = dataset.source(row, "DTHFL")

    dataset.each_row(variables, read)


def _descriptions(dataset: Dataset, row: int, cells: dict[str, str]) -> Iterator[PatientFact]:
    for key, choices in _ATTRIBUTES.items():
        if variable := next(filter(cells.get, choices), None):
            yield PatientFact(dataset.source(row, variable), "attribute", key, cells[variable])
    for variable in filter(cells.get, _COVARIATES):
        yield PatientFact(dataset.source(row, variable), "covariate", variable.lower(), cells[variable])
    if (age := dataset.number("AGE", cells["AGE"])) is not None:
        unit = time_unit(cells["AGEU"] or "years")
        if unit is None:
            raise CellError("AGEU", f'"{cells["AGEU"][:40]}" is not a known unit of age.')
        years = to_days(age, unit) / to_days(Decimal(1), "years")
        yield PatientFact(dataset.source(row, "AGE"), "covariate", "age", round(float(years), 2))


def _dates(
    dataset: Dataset, row: int, cells: dict[str, str], milestones: dict[str, str]
) -> Iterator[PatientFact]:
    for key, variable in milestones.items():
        if parsed := dataset.date(variable, cells[variable]):
            imputed = parsed.partial or bool(cells[imputation_flag(variable)])
            yield PatientFact(dataset.source(row, variable), "date", key, parsed.date, imputed)


def _durations(dataset: Dataset, row: int, cells: dict[str, str]) -> Iterator[PatientFact]:
    for key, (variable, censor) in RECORDED_DURATIONS.items():
        if (days := dataset.number(variable, cells[variable])) is None:
            continue
        censored = dataset.number(censor, cells[censor])
        if days < 0:
            raise CellError(variable, "A duration cannot be negative.")
        if censored not in (0, 1):
            raise CellError(censor, f"{variable} needs a {censor} of 0 for an event, or 1 if censored.")
        duration = Duration(round(float(days), 2), event=not censored)
        yield PatientFact(dataset.source(row, variable), "duration", key, duration)
