"""An Excel workbook: the rows, and a sheet that explains the columns."""

from collections.abc import Callable, Iterable
from datetime import date
from functools import partial
from typing import IO, Any

from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from analysis.errors import InputError
from trialweb.exports.columns import Type
from trialweb.exports.formats.format import Dataset, Format

# Excel's limit, less the header. Further rows go on further sheets.
ROWS_PER_SHEET = 1_048_575
MOST_CHARACTERS = 32_767
# Excel counts a day that February 1900 did not have, and has no dates before that year.
FIRST_DATE = date(1900, 3, 1)


def _write(dataset: Dataset, file: IO[bytes]) -> None:
    with Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        book.set_properties({"title": dataset.name, "created": dataset.created})
        _add(book, dataset.name, {name: each.type for name, each in dataset.columns.items()}, dataset.rows)
        explained = [
            (name, each.type.value, each.unit or None, each.meaning) for name, each in dataset.columns.items()
        ]
        _add(
            book,
            "Data dictionary",
            dict.fromkeys(("column", "type", "unit", "meaning"), Type.TEXT),
            explained,
        )


def _add(book: Workbook, name: str, types: dict[str, Type], rows: Iterable[tuple[Any, ...]]) -> None:
    writers = _start_sheet(book, name[:31], types)
    for number, row in enumerate(rows):
        sheet, line = divmod(number, ROWS_PER_SHEET)
        if sheet and not line:
            writers = _start_sheet(book, f"{name[:26]} {sheet + 1}", types)
        for position, cell in enumerate(row):
            if cell is not None:
                writers[position](line + 1, position, cell)


def _start_sheet(
    book: Workbook, name: str, types: dict[str, Type]
) -> list[Callable[[int, int, Any], object]]:
    """Each column's writer. None of them guesses from the content, so no text becomes a formula or link."""
    sheet = book.add_worksheet(name)
    bold, iso = book.add_format({"bold": True}), book.add_format({"num_format": "yyyy-mm-dd"})
    sheet.freeze_panes(1, 0)
    for position, title in enumerate(types):
        sheet.set_column(position, position, max(12, len(title) + 2))
        sheet.write_string(0, position, title, bold)
    writers = {
        Type.TEXT: partial(_write_text, sheet),
        Type.INTEGER: sheet.write_number,
        Type.NUMBER: sheet.write_number,
        Type.BOOLEAN: sheet.write_boolean,
        Type.DATE: partial(_write_date, sheet, iso),
    }
    return [writers[kind] for kind in types.values()]


def _write_text(sheet: Worksheet, line: int, position: int, text: str) -> None:
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"An Excel cell holds {MOST_CHARACTERS:,} characters, and a text has more. Use CSV.")
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take it for markup of its own, and write it unescaped.
        sheet.write_rich_string(line, position, text[0], text[1], text[2:])
    else:
        sheet.write_string(line, position, text)


def _write_date(sheet: Worksheet, style: object, line: int, position: int, day: date) -> None:
    if day < FIRST_DATE:
        sheet.write_string(line, position, day.isoformat())
    else:
        sheet.write_datetime(line, position, day, style)


XLSX = Format(
    "xlsx", "Excel", "xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", _write
)
