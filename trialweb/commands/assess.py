"""`trialweb assess`: response calls and endpoints from measurement tables or SDTM, with no database."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from analysis.errors import InputError
from analysis.patients.records import PatientRecord
from analysis.response import CENSORING_RULES, CRITERIA, Protocol, parse_criteria, parse_setting
from analysis.response.timetable import Timetable
from analysis.tables.importing import interpret
from analysis.tables.mapping import Problem, SheetMapping, row_ranges, rows_at_fault
from analysis.tables.plain import DEFAULT_CRITERIA
from analysis.tables.reports import REPORTS, Row, criteria_by_patient, report_rows
from analysis.tables.sheets import Sheet, read_sheets
from analysis.tables.writing import write_csv
from trialweb.commands import answers

NOTES_SHOWN = 10
EACH_VISIT_ALONE = (
    "As in SDTM RS, a visit after progression is called on its own findings. Endpoints are not affected; "
    "--set pd_persists=on calls those visits PD."
)
TABLES = REPORTS | {"notes": ("sheet", "rows", "column", "excluded", "note")}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source", type=Path, metavar="FILE_OR_SDTM_FOLDER", help="lesion measurements, sums or calls"
    )
    parser.add_argument("--subjects", type=Path, metavar="FILE", help="treatment start and outcome dates")
    parser.add_argument(
        "--criteria",
        action="append",
        metavar="NAME",
        help=f"{', '.join(CRITERIA)}; may be repeated (default: the file's criteria column, else RECIST1.1)",
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="the folder to write into")
    group = parser.add_argument_group("the protocol")
    group.add_argument("--censoring", choices=CENSORING_RULES, default="fda", help="(default: %(default)s)")
    group.add_argument(
        "--scan-interval",
        type=int,
        default=56,
        metavar="DAYS",
        help="sets the gap that counts as two missed visits; 0 for no schedule (default: %(default)s)",
    )
    group.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="a setting, such as min_sd_days=56"
    )
    answers.add_arguments(parser)


def run(options: Namespace) -> None:
    chosen = _criteria(options.criteria or [])
    sources, subjects = _read(options)
    sheets = sources + subjects
    _check_destination(options, sheets)
    mappings = answers.chosen_mappings(sheets, options)
    _check_readable(sources, subjects, mappings)
    _narrow(mappings, chosen)
    is_sdtm = any(mapping.layout == "sdtm-tr" for mapping in mappings.values())
    protocol = _protocol(options, is_sdtm=is_sdtm)
    excluded = answers.excluded_rows(sheets, options)
    notes = [
        Problem("Left out by --exclude.", sheet, tuple(sorted(rows))) for sheet, rows in excluded.items()
    ]
    read = partial(interpret, known=lambda codes: {}, protocol=protocol, allow_early_follow_ups=True)
    found = read(sheets, mappings, excluded)
    if options.exclude_problems and (faults := [p for p in found.problems if p.blocking and p.rows]):
        notes += faults
        for sheet, rows in rows_at_fault(faults).items():
            excluded.setdefault(sheet, set()).update(rows)
        found = read(sheets, mappings, excluded)
    answers.refuse_if_blocked(found.problems, sheets, mappings)
    _check_assessable(found.patients, options.source)
    if is_sdtm and not protocol.pd_persists:
        notes.append(Problem(EACH_VISIT_ALONE, sources[0].name, blocking=False))
    notes += found.problems

    tables: dict[str, list[Row]] = {name: [] for name in TABLES}
    named = criteria_by_patient(sheets, mappings, excluded)
    for code, patient in sorted(found.patients.items()):
        criteria = chosen or [
            name for name in CRITERIA if name in named.get(code.casefold(), [DEFAULT_CRITERIA])
        ]
        for table, row in report_rows(patient, criteria, protocol):
            tables[table].append(row)
    tables["notes"] = [_note_row(note, sheets) for note in notes]
    _write(options.out, tables)
    _summarise(tables, options.out, [answers.describe(note, sheets) for note in notes])


def _protocol(options: Namespace, *, is_sdtm: bool) -> Protocol:
    if options.scan_interval < 0:
        raise InputError("--scan-interval must be 0 or more days.")
    protocol = CENSORING_RULES[options.censoring].applied_to(
        Protocol(pd_persists=not is_sdtm), Timetable(options.scan_interval) if options.scan_interval else None
    )
    for setting in options.set:
        name, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f'--set takes NAME=VALUE, not "{setting}".')
        name = name.strip().replace("-", "_")
        protocol = replace(protocol, **{name: parse_setting(name, value)})  # type: ignore[arg-type]
    return protocol


def _criteria(texts: list[str]) -> list[str]:
    if unknown := [text for text in texts if not parse_criteria(text)]:
        raise InputError(f'There are no criteria named "{unknown[0]}". Choose from {", ".join(CRITERIA)}.')
    return [name for name in CRITERIA if name in map(parse_criteria, texts)]


def _read(options: Namespace) -> tuple[list[Sheet], list[Sheet]]:
    sources = read_sheets(options.source)
    if options.source.is_dir():  # it may hold the results of an earlier run
        sources = [sheet for sheet in sources if tuple(sheet.header) not in TABLES.values()]
    subjects = read_sheets(options.subjects) if options.subjects else []
    for sheet in subjects:
        if any(sheet.name == other.name for other in sources):
            sheet.name += " (subjects)"
    return sources, subjects


def _check_destination(options: Namespace, sheets: list[Sheet]) -> None:
    if options.out.exists() and not options.out.is_dir():
        raise InputError(f"{options.out} is a file. Give --out a folder.")
    given = (options.source, options.subjects, *(options.source / sheet.name for sheet in sheets))
    inputs = {path.resolve() for path in given if path}
    for path in (options.out / f"{name}.csv" for name in TABLES):
        if path.is_dir() or path.resolve() in inputs:
            raise InputError(f"Writing {path} would replace a folder or an input. Give --out another folder.")


def _check_readable(
    sources: list[Sheet], subjects: list[Sheet], mappings: Mapping[str, SheetMapping]
) -> None:
    for sheets in (sources, subjects):
        if sheets and all(mappings[sheet.name].layout == "skip" for sheet in sheets):
            raise InputError(
                f"{sheets[0].name} is not SDTM DM, TU, TR or RS, and has no column that is recognised as the "
                f"patient code, such as subject. {answers.MAPPING_ADVICE}"
            )


def _narrow(mappings: Mapping[str, SheetMapping], chosen: list[str]) -> None:
    """Covariates and features change no call. Sums and calls that name no criteria are of the chosen ones."""
    for mapping in mappings.values():
        mapping.options.pop("other_columns", None)
        if len(chosen) == 1 and all(column.field != "criteria" for column in mapping.columns):
            for column in mapping.columns:
                if column.field in ("sum", "response") and not column.options.get("criteria"):
                    column.options["criteria"] = chosen[0]


def _check_assessable(patients: Mapping[str, PatientRecord], source: Path) -> None:
    if not any(read.findings or read.calls for each in patients.values() for read in each.reads.values()):
        raise InputError(f"No measurements, sums or calls were found in {source}. {answers.MAPPING_ADVICE}")


def _note_row(note: Problem, sheets: list[Sheet]) -> Row:
    return {
        "sheet": note.sheet,
        "rows": " ".join(row_ranges(note.rows)),
        "column": answers.column_name(note, sheets),
        "excluded": int(note.blocking),
        "note": note.message,
    }


def _write(out: Path, tables: Mapping[str, list[Row]]) -> None:
    """All are written before any is put in place, so that a failure leaves an earlier run's set whole."""
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out, prefix=".") as staging:
        for name, rows in tables.items():
            write_csv(Path(staging, f"{name}.csv"), TABLES[name], rows)
        for name in tables:
            Path(staging, f"{name}.csv").replace(out / f"{name}.csv")


def _summarise(tables: Mapping[str, list[Row]], out: Path, notes: list[str]) -> None:
    accepted = [row for row in tables["endpoints"] if row["accepted"]]
    subjects = len({row["subject"] for row in accepted})
    print(f"Wrote {len(tables['visits']):,} calls and the endpoints of {subjects:,} subjects to {out}.")
    if without := len({row["subject"] for row in accepted if "pfs_days" not in row}):
        print(f"Subjects with no PFS, for want of a start or of dates: {without:,}.")
    rules = Counter(str(row["pfs_censored_by"]) for row in accepted if row["pfs_censored_by"])
    if rules:
        print(
            f"PFS events censored by rule: {', '.join(f'{rule} {n:,}' for rule, n in sorted(rules.items()))}."
        )
    if tables["discrepancies"]:
        print(f"Recorded calls that differ from the computed ones: {len(tables['discrepancies']):,}.")
    for note in notes[:NOTES_SHOWN]:
        print(f"Note: {note}")
    if len(notes) > NOTES_SHOWN:
        print(f"All {len(notes):,} notes are in notes.csv.")
