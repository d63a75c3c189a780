"""CSV that reads back exactly, and that a spreadsheet can open safely."""

import csv
import io
import math
import re
import secrets
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import IO

from analysis.errors import InputError

_FORMULA_START = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
# A spreadsheet set to semicolons starts a new cell after each one, whatever the quoting.
_SEMICOLON_BEFORE_FORMULA = re.compile(r";(?=[=+\-@])")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][+-]?\d+)?", re.ASCII)


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    """A header and one line per row. A column that a row lacks is blank, as are None and NaN."""
    text = io.StringIO()
    stream_csv(text, columns, rows)
    return text.getvalue()


def stream_csv(text: IO[str], columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Write `csv_text` as UTF-8."""
    write_whole(path, csv_text(columns, rows).encode())


def write_whole(path: Path, content: bytes) -> None:
    """Make the folder if needed. A failure leaves an earlier file as it was."""
    draft = path.parent / f".{secrets.token_hex(8)}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error


def kept_as_text(text: str) -> str:
    """With an apostrophe before whatever a spreadsheet would take for a formula."""
    guarded = _SEMICOLON_BEFORE_FORMULA.sub(";'", text) if ";" in text else text
    return f"'{guarded}" if _FORMULA_START.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else guarded


def _cell(value: object) -> str:
    if hasattr(value, "item"):  # a NumPy scalar
        value = value.item()
    if value is None or (isinstance(value, float | Decimal) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, date):
        return value.isoformat()
    return kept_as_text(format(value, "f") if isinstance(value, Decimal) else str(value))
