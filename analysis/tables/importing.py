"""From users' sheets to patients' records: propose a mapping, then interpret it.

See docs/reference/tables.md.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache

from analysis.patients.records import PatientRecord
from analysis.response.protocol import DEFAULT_PROTOCOL, Protocol
from analysis.tables.facts import Facts, is_valid_code
from analysis.tables.fields import TABLE_OPTIONS
from analysis.tables.layout import unknown_choices
from analysis.tables.mapping import Interpretation, Option, Problem, SheetMapping
from analysis.tables.plain import read_table
from analysis.tables.proposal import propose_table
from analysis.tables.resolving import resolve
from analysis.tables.sdtm import SDTM_LAYOUTS, SDTM_OPTIONS, read_sdtm, sdtm_layout
from analysis.tables.sheets import Sheet

LAYOUTS = {"table": "A table with named columns", **SDTM_LAYOUTS, "skip": "Do not read this sheet"}

_Reading = tuple[Sheet, SheetMapping, set[int]]
"""A sheet, how it is read, and the rows left out."""


def sheet_options(layout: str) -> tuple[Option, ...]:
    return TABLE_OPTIONS if layout == "table" else SDTM_OPTIONS.get(layout, ())


def propose(sheet: Sheet) -> SheetMapping:
    """`propose_table` gives the columns for a CDISC sheet that the user wants read as a plain table."""
    layout = sdtm_layout(sheet)
    return SheetMapping(layout) if layout else propose_table(sheet)


def interpret(
    sheets: list[Sheet],
    mappings: Mapping[str, SheetMapping],
    excluded: Mapping[str, Collection[int]],
    known: Callable[[set[str]], dict[str, PatientRecord]],
    *,
    protocol: Protocol = DEFAULT_PROTOCOL,
    allow_early_follow_ups: bool = False,
) -> Interpretation:
    """The records leave out the rows at fault. While a mapping is at fault, there are no records.

    A date of progression becomes a duration from the `protocol`'s origin.
    `allow_early_follow_ups` is for records that are assessed but never stored: a follow-up may then be on
    or before the first day of treatment, unless it shows progression.
    """
    chosen = [(sheet, mappings.get(sheet.name) or propose(sheet)) for sheet in sheets]
    read = [
        (sheet, each, set(excluded.get(sheet.name, ()))) for sheet, each in chosen if each.layout != "skip"
    ]
    rows_read = sum(number not in left_out for sheet, _, left_out in read for number, _ in sheet.rows)
    facts = Facts()
    found = [
        Problem("This sheet was not read.", sheet.name, blocking=False)
        for sheet, each in chosen
        if each.layout == "skip"
    ]
    stored = cache(lambda: known(set(filter(is_valid_code, facts.patients))))
    while True:
        _collect(read, facts, stored)
        patients, problems = resolve(facts, stored(), protocol, allow_early=allow_early_follow_ups)
        problems += facts.problems
        blocking = [problem for problem in problems if problem.blocking]
        # SDTM rows join one another, so those that lose their partner must be listed too.
        joined = {sheet.name for sheet, mapping, _ in read if mapping.layout in SDTM_LAYOUTS}
        if not any(each.sheet in joined for each in blocking) or not _leave_out(blocking, read):
            return Interpretation(patients, _tidied([*found, *problems], sheets), rows_read)
        found += blocking
        facts = Facts()


def _collect(read: list[_Reading], facts: Facts, stored: Callable[[], dict[str, PatientRecord]]) -> None:
    standard = []
    for sheet, mapping, left_out in read:
        if sheet.footer_rows:
            message = "This is taken for a note under the table, and is not read."
            facts.problems.append(Problem(message, sheet.name, sheet.footer_rows, blocking=False))
        if mapping.layout == "table":
            read_table(sheet, mapping, left_out, facts)
        elif mapping.layout not in LAYOUTS:
            facts.problems.append(Problem(f'There is no layout named "{mapping.layout}".', sheet.name))
        elif faults := list(unknown_choices(sheet_options(mapping.layout), mapping.options, sheet.name)):
            facts.problems += faults
        else:
            standard.append((sheet, mapping, left_out))
    if standard:
        read_sdtm(standard, facts, stored)
    # Without one of the sheets, the others could seem to contradict each other.
    if any(problem.blocking and not problem.rows for problem in facts.problems):
        facts.patients = {}


def _leave_out(problems: list[Problem], read: list[_Reading]) -> bool:
    """Whether that left out any more rows."""
    by_sheet = {sheet.name: left_out for sheet, _, left_out in read}
    before = sum(map(len, by_sheet.values()))
    for problem in problems:
        by_sheet[problem.sheet].update(problem.rows)
    return sum(map(len, by_sheet.values())) > before


def _tidied(problems: Iterable[Problem], sheets: list[Sheet]) -> list[Problem]:
    """One problem per message and column, blocking ones first, in the order of the sheets and their rows."""
    rows: dict[Problem, set[int]] = defaultdict(set)
    for problem in problems:
        rows[replace(problem, rows=())].update(problem.rows)
    places = {sheet.name: place for place, sheet in enumerate(sheets)}
    return sorted(
        (replace(problem, rows=tuple(sorted(numbers))) for problem, numbers in rows.items()),
        key=lambda each: (
            not each.blocking,
            places[each.sheet],
            each.rows[:1],
            each.column or 0,
            each.message,
        ),
    )
