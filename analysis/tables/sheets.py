"""The one reader of users' tables: any supported file, as named columns of text."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from pathlib import Path

from analysis.errors import InputError
from analysis.tables.formats import read_grids
from analysis.tables.formats.grid import Cells, Grid
from analysis.tables.headers import HEADER_WITHIN_ROWS, Header, find_header, is_footer
from analysis.tables.numbers import decimal_marks


@dataclass(eq=False)
class Sheet:
    name: str
    """The file's name, followed by ": " and the tab's where a workbook has several. Unique in one upload."""
    header: list[str]
    """A column with cells but no name has "". One with neither is left out."""
    rows: list[tuple[int, Sequence[str]]] = field(repr=False)
    """Each row's number as a spreadsheet shows it, and its trimmed cells, one per column."""
    separator: str = ""
    """Of a text file."""
    rounded_columns: frozenset[int] = frozenset()
    """Columns of whole numbers too long for the spreadsheet to have kept every digit of the original."""
    footer_rows: tuple[int, ...] = ()
    """Notes and totals under the table, which are not among `rows`."""

    def column(self, position: int) -> list[str]:
        return [cells[position] for _, cells in self.rows]

    @cached_property
    def decimal_mark(self) -> str:
        """The mark to expect in a column that shows none itself, or "": NumberColumn's `usual`."""
        if self.separator in ("", ","):
            return "."
        marks = decimal_marks(cell for _, cells in self.rows[:1000] for cell in cells)
        return min(marks) if len(marks) == 1 else ""


def read_sheets(path: Path, name: str | None = None, *, expected: Collection[str] = ()) -> list[Sheet]:
    """The tables in a CSV, TSV, workbook or XPT file, or in a ZIP or folder of those; any may be gzipped.

    `name` is what the user calls the file. `expected` column names, if any, help to find the header.
    """
    name = name or path.name or str(path)
    sheets = [sheet for grid in read_grids(path, name) if (sheet := _sheet(grid, expected))]
    if not sheets:
        raise InputError(f"{name} has no table that starts within {HEADER_WITHIN_ROWS} rows: is it empty?")
    if len(sheets) == 1 and sheets[0].name.startswith(f"{name}: "):
        sheets[0].name = name
    seen: Counter[str] = Counter()
    for sheet in sheets:
        seen[sheet.name] += 1
        if seen[sheet.name] > 1:
            sheet.name += f" ({seen[sheet.name]})"
    return sheets


def _sheet(grid: Grid, expected: Collection[str]) -> Sheet | None:
    header = Header(list(grid.rows[0]), 0, 1) if grid.has_fixed_header else find_header(grid.rows, expected)
    if header is None:
        return None
    width = len(header.names)
    # Tables that were joined end to end repeat their header.
    repeats = set(grid.rows[header.first : header.end])
    starts = {row[0] for row in repeats}
    rows = [
        (number, cells)
        for number, cells in enumerate(grid.rows[header.end :], start=header.end + 1)
        if any(cells) and not (cells[0] in starts and cells in repeats)
    ]
    footer = []
    while rows and not grid.has_fixed_header and width > 1 and is_footer((*rows[-1][1], "")):
        footer.append(rows.pop()[0])
    for index, (number, cells) in enumerate(rows):
        if len(cells) != width:
            rows[index] = number, _fitted(grid, number, cells, width)
    kept = [c for c, name in enumerate(header.names) if name or any(cells[c] for _, cells in rows)]
    if len(kept) < width:
        pick = itemgetter(*kept) if len(kept) > 1 else itemgetter(slice(kept[0], kept[0] + 1))
        rows = [(number, pick(cells)) for number, cells in rows]
    return Sheet(
        grid.name,
        [" ".join(header.names[column].split()) for column in kept],
        list(rows),
        grid.separator,
        frozenset(position for position, column in enumerate(kept) if column in grid.rounded),
        tuple(reversed(footer)),
    )


def _fitted(grid: Grid, number: int, cells: Cells, width: int) -> Cells:
    if any(cells[width:]):
        raise overflow_error(grid.name, number, grid.separator)
    return cells[:width] + ("",) * (width - len(cells))


def overflow_error(name: str, number: int, separator: str) -> InputError:
    return InputError(
        f"{name}, row {number} has more cells than the header has names. "
        f"Name every column, and put quotes around a value that contains {separator!r}."
    )
