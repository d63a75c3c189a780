"""Answers to a table's questions, given on the command line, and its problems in words for a terminal."""

import json
import re
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from analysis.errors import InputError
from analysis.tables import fields
from analysis.tables.fields import FIELDS
from analysis.tables.headers import column_key
from analysis.tables.importing import propose, sheet_options
from analysis.tables.mapping import ColumnMapping, Option, Problem, SheetMapping, row_ranges
from analysis.tables.proposal import stated_options
from analysis.tables.sheets import Sheet

PROBLEMS_SHOWN = 50
ROW_RANGES_SHOWN = 12
MAX_MAPPING_BYTES = 10_000_000
MAPPING_ADVICE = (
    "To change how a column is read, use --column NAME=FIELD, or add --save-mapping FILE.json, "
    "edit that file and pass it as --mapping."
)

_ROWS = re.compile(r"(?:(?P<sheet>.+):)?(?P<rows>\d{1,9}(?:-\d{1,9})?(?:,\d{1,9}(?:-\d{1,9})?)*)")


class _Shortcut(NamedTuple):
    option: Option
    help: str
    in_sdtm: str = ""
    """The name of the same option in an SDTM layout."""


_SHORTCUTS = {
    "date_order": _Shortcut(fields.ORDER, "how dates such as 01/02/2024 are written", "date_order"),
    "unit": _Shortcut(fields.LENGTH, "the unit of sizes that state none", "unit"),
    "time_unit": _Shortcut(fields.TIME, "the unit of durations that state none"),
    "decimal_mark": _Shortcut(fields.DECIMAL_MARK, "the decimal mark", "decimal_mark"),
    "missing_day": _Shortcut(fields.MISSING_DAY, "the day of a date such as 2024-02", "missing_day"),
    "event_is": _Shortcut(fields.POLARITY, "the value of an event flag that means the event happened"),
    "coding": _Shortcut(fields.CODING, "what numbered calls stand for; cr-first is 1 CR, 2 PR, 3 SD, 4 PD"),
    "codes": _Shortcut(fields.CODES, "own: each sheet's patient codes are its own"),
    "first_day": _Shortcut(fields.FIRST_DAY, "the study day on which treatment starts"),
}


def add_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading the tables")
    for name, shortcut in _SHORTCUTS.items():
        group.add_argument(_flag(name), choices=_choices(shortcut), help=shortcut.help)
    group.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="NAME=FIELD",
        help="what a column holds; may be repeated",
    )
    group.add_argument(
        "--save-mapping",
        type=Path,
        metavar="FILE.json",
        help="write how each column is read, for you to edit",
    )
    group.add_argument("--mapping", type=Path, metavar="FILE.json", help="read the columns as this file says")
    group.add_argument(
        "--exclude",
        action="append",
        default=[],
        metavar="[SHEET:]ROWS",
        help="rows to leave out, such as a.csv:4,9-12",
    )
    group.add_argument(
        "--exclude-problems", action="store_true", help="leave out every row that has a problem"
    )


def any_given(options: Namespace) -> bool:
    """Whether any option speaks of the sheets' columns or rows."""
    names = (*_SHORTCUTS, "column", "mapping", "save_mapping", "exclude")
    return any(getattr(options, name) for name in names)


def chosen_mappings(sheets: list[Sheet], options: Namespace) -> dict[str, SheetMapping]:
    """Proposed, then corrected by --mapping and --column. The shortcuts answer what is still open."""
    mappings = {sheet.name: propose(sheet) for sheet in sheets}
    if options.mapping:
        mappings |= _load(options.mapping, sheets)
    for assignment in options.column:
        _assign(assignment, sheets, mappings)
    for mapping in mappings.values():
        _answer(mapping, options)
    if options.save_mapping:
        _save(options.save_mapping, sheets, mappings)
    return mappings


def excluded_rows(sheets: list[Sheet], options: Namespace) -> dict[str, set[int]]:
    """From --exclude. For --exclude-problems, add `rows_at_fault` and interpret again."""
    excluded: dict[str, set[int]] = defaultdict(set)
    for text in options.exclude:
        match = _ROWS.fullmatch(text.replace(", ", ","))
        if not match:
            raise InputError(f'--exclude takes rows such as a.csv:4,9-12, not "{text}".')
        sheet = _named_sheet(match["sheet"], sheets)
        for span in match["rows"].split(","):
            first, _, last = span.partition("-")
            rows = {number for number, _ in sheet.rows if int(first) <= number <= int(last or first)}
            if not rows:
                raise InputError(f"{sheet.name} has no data in row {span} to exclude.")
            excluded[sheet.name] |= rows
    return excluded


def refuse_if_blocked(
    problems: Sequence[Problem], sheets: list[Sheet], mappings: Mapping[str, SheetMapping]
) -> None:
    """Raise InputError with the blocking problems, and how to get past them."""
    blocking = [problem for problem in problems if problem.blocking]
    if not blocking:
        return
    lines = [f"{len(blocking):,} {'problem' if len(blocking) == 1 else 'problems'}; nothing was written."]
    for problem in blocking[:PROBLEMS_SHOWN]:
        lines.append(f"  {describe(problem, sheets)}{_hint(problem, mappings[problem.sheet])}")
    if len(blocking) > PROBLEMS_SHOWN:
        lines.append(f"  ... and {len(blocking) - PROBLEMS_SHOWN:,} more.")
    if any(problem.rows for problem in blocking):
        lines.append("Correct those rows, or leave them out with --exclude SHEET:ROWS or --exclude-problems.")
    lines.append(MAPPING_ADVICE)
    raise InputError("\n".join(lines))


def describe(problem: Problem, sheets: list[Sheet]) -> str:
    ranges = row_ranges(problem.rows)
    shown = ",".join(ranges[:ROW_RANGES_SHOWN]) + (",..." if len(ranges) > ROW_RANGES_SHOWN else "")
    place = [problem.sheet, f"row{'s' * (len(problem.rows) > 1)} {shown}" if ranges else ""]
    if problem.column is not None:
        place.append(f'column "{column_name(problem, sheets)}"')
    # Cells are quoted in messages, and must not be able to drive the terminal.
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", f"{', '.join(filter(None, place))}: {problem.message}")


def column_name(problem: Problem, sheets: list[Sheet]) -> str:
    header = next(sheet.header for sheet in sheets if sheet.name == problem.sheet)
    return "" if problem.column is None else header[problem.column] or str(problem.column + 1)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _choices(shortcut: _Shortcut) -> list[str]:
    return [value for value in shortcut.option.choices or () if value]


def _targets(mapping: SheetMapping, shortcut: _Shortcut) -> Iterator[tuple[int | None, dict[str, str], str]]:
    """Each column position, set of options and key that the shortcut can answer."""
    name = shortcut.option.name if mapping.layout == "table" else shortcut.in_sdtm
    if any(option.name == name for option in sheet_options(mapping.layout)):
        yield None, mapping.options, name
    for position, column in enumerate(mapping.columns):
        if column.field in FIELDS and shortcut.option in FIELDS[column.field].options:
            yield position, column.options, name


def _answer(mapping: SheetMapping, options: Namespace) -> None:
    for name, shortcut in _SHORTCUTS.items():
        for _, values, key in _targets(mapping, shortcut):
            if getattr(options, name) and not values.get(key):
                values[key] = getattr(options, name)


def _hint(problem: Problem, mapping: SheetMapping) -> str:
    for name, shortcut in _SHORTCUTS.items():
        if any((at, key) == (problem.column, problem.option) for at, _, key in _targets(mapping, shortcut)):
            return f" Answer with {_flag(name)} {'|'.join(_choices(shortcut))}."
    return ""


def _named_sheet(name: str | None, sheets: list[Sheet]) -> Sheet:
    """By its whole name, or by that of its tab. With no name, the only sheet."""
    found = [sheet for sheet in sheets if sheet.name == name]
    found = found or [
        sheet for sheet in sheets if name is None or sheet.name.endswith((f": {name}", f"/{name}"))
    ]
    if len(found) != 1:
        wanted = "Say which sheet is meant" if name is None or found else f'There is no sheet named "{name}"'
        raise InputError(f"{wanted}. The sheets are: {', '.join(sheet.name for sheet in sheets)}.")
    return found[0]


def _assign(assignment: str, sheets: list[Sheet], mappings: dict[str, SheetMapping]) -> None:
    name, _, field = assignment.rpartition("=")
    if field not in FIELDS:
        raise InputError(f"--column takes NAME=FIELD, where FIELD is one of {', '.join(FIELDS)}.")
    places = [
        (mappings[sheet.name], position)
        for sheet in sheets
        for position, each in enumerate(sheet.header)
        if column_key(each) == column_key(name) and mappings[sheet.name].columns
    ]
    if not places:
        raise InputError(f'No plain table has a column named "{name}".')
    for mapping, position in places:
        if mapping.columns[position].field != field:
            mapping.columns[position] = ColumnMapping(field, stated_options(name, field))
        if field == "patient":
            mapping.layout = "table"
            for other, column in enumerate(mapping.columns):
                column.field = "" if column.field == field and other != position else column.field


def _save(path: Path, sheets: list[Sheet], mappings: dict[str, SheetMapping]) -> None:
    """Every option is written, answered or not, so that the file shows what can be set."""
    saved = {}
    for sheet in sheets:
        mapping = mappings[sheet.name]
        saved[sheet.name] = entry = asdict(mapping)
        entry["options"] = {option.name: "" for option in sheet_options(mapping.layout)} | mapping.options
        for position, column in enumerate(mapping.columns):
            blanks = (
                {option.name: "" for option in FIELDS[column.field].options} if column.field in FIELDS else {}
            )
            named = {"name": sheet.header[position], "field": column.field}
            entry["columns"][position] = named | {"options": blanks | column.options}
    try:
        with path.open("x", encoding="utf-8") as file:
            json.dump(saved, file, indent=2, ensure_ascii=False)
    except FileExistsError:
        raise InputError(f"{path} already exists. Give --save-mapping a new name.") from None


def _load(path: Path, sheets: list[Sheet]) -> dict[str, SheetMapping]:
    if path.stat().st_size > MAX_MAPPING_BYTES:
        raise InputError(
            f"{path} is too large to be a mapping: the limit is {MAX_MAPPING_BYTES // 10**6} MB."
        )
    try:
        entries = json.loads(path.read_bytes()).items()
        named = [(_named_sheet(name, sheets), entry) for name, entry in entries]
        return {sheet.name: _from_entry(entry, sheet) for sheet, entry in named}
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a mapping as --save-mapping writes it ({error}).") from error


def _from_entry(entry: dict[str, Any], sheet: Sheet) -> SheetMapping:
    """Columns go by name, so that a mapping outlives a change in their order."""
    mapping = SheetMapping(str(entry["layout"]), [], _texts(entry.get("options", {})))
    if mapping.layout == "table":
        by_name = defaultdict(list)
        for column in reversed(entry["columns"]):
            by_name[column["name"]].append(
                ColumnMapping(str(column["field"]), _texts(column.get("options", {})))
            )
        mapping.columns = [by_name[name].pop() if by_name[name] else ColumnMapping() for name in sheet.header]
        if lost := [name for name, left in by_name.items() if any(column.field for column in left)]:
            raise InputError(f'The mapping reads a column "{lost[0]}", which {sheet.name} does not have.')
    return mapping


def _texts(options: dict[str, object]) -> dict[str, str]:
    return {name: "" if value is None else str(value) for name, value in options.items()}
