"""Reads an import's sheets against the trial's data, and finds what would be written or stands in the way."""

from collections.abc import Iterator
from dataclasses import dataclass

from analysis.errors import InputError
from analysis.patients.records import PatientRecord
from analysis.tables.importing import interpret
from analysis.tables.mapping import Problem, SheetMapping
from analysis.tables.reports import criteria_by_patient
from analysis.tables.sheets import Sheet, read_sheets
from trialweb.imports.models import Import
from trialweb.imports.plan import Plan, make_plan
from trialweb.imports.stored import Stored, load_stored
from trialweb.storage import local_copy
from trialweb.trials.models import Site, Trial


@dataclass(frozen=True)
class Check:
    # The trial's revision before anything was read from it.
    revision: int
    plan: Plan
    problems: list[Problem]
    rows_read: int
    # Those that the tables' own criteria columns name.
    criteria: set[str]

    @property
    def is_clean(self) -> bool:
        return not any(problem.blocking for problem in self.problems)


def load_sheets(source: Import) -> list[Sheet]:
    sheets: list[Sheet] = []
    for file in source.files:
        with local_copy(file["stored"]) as path:
            sheets += read_sheets(path, file["name"])
    names = [sheet.name for sheet in sheets]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"Two of the tables are named {repeated}. Rename one.")
    return sheets


def check(
    source: Import, sheets: list[Sheet], mappings: dict[str, SheetMapping], own_site: Site | None
) -> Check:
    """`own_site` is the one site to which the person importing is limited, if any."""
    revision = Trial.objects.values_list("revision", flat=True).get(pk=source.trial_id)
    stored: dict[str, Stored] = {}
    out_of_reach: set[str] = set()

    def known(codes: set[str]) -> dict[str, PatientRecord]:
        for key, found in load_stored(source.trial, codes).items():
            if own_site and found.patient.site_id != own_site.pk:
                out_of_reach.add(key)
            else:
                stored[key] = found
        return {code: stored[code.casefold()].record for code in codes if code.casefold() in stored}

    result = interpret(sheets, mappings, source.excluded_rows, known, protocol=source.trial.protocol)
    _use_known_spellings(source.trial, list(result.patients.values()), own_site)
    problems = [
        Problem(message, sheets[0].name)
        for record in result.patients.values()
        for message in _refusals(record, stored.get(record.code.casefold()), own_site, out_of_reach)
    ]
    if not (result.patients or any(problem.blocking for problem in result.problems)):
        message = (
            "No patient was found. Read a sheet as a table, and say which column holds the patient code."
        )
        problems.append(Problem(message, sheets[0].name))
    named = criteria_by_patient(sheets, mappings, source.excluded_rows) if result.patients else {}
    plan = make_plan(result.patients, stored)
    return Check(
        revision, plan, [*result.problems, *problems], result.rows_read, set().union(*named.values())
    )


def _use_known_spellings(trial: Trial, records: list[PatientRecord], own_site: Site | None) -> None:
    """So that "placebo" joins "Placebo" instead of starting another arm."""
    arms = {arm.casefold(): arm for arm in trial.patients.order_by().values_list("arm", flat=True).distinct()}
    sites = {name.casefold(): name for name in trial.sites.values_list("name", flat=True)}
    for record in sorted(records, key=lambda record: record.code):
        site = record.site or (own_site.name if own_site else "")
        record.arm = arms.setdefault(record.arm.casefold(), record.arm)
        record.site = sites.setdefault(site.casefold(), site)


def _refusals(
    record: PatientRecord, stored: Stored | None, own_site: Site | None, out_of_reach: set[str]
) -> Iterator[str]:
    if own_site and (record.site != own_site.name or record.code.casefold() in out_of_reach):
        yield f"{record.code} is not a patient of {own_site}, the only site for which you can enter data."
    if stored is None:
        return
    for name in stored.read_by_people:
        was, becomes = stored.record.visits[name].kind, record.visits[name].kind
        if was != becomes:
            yield f"{record.code}: {name} has been read as a {was} scan, and cannot become {becomes}."
