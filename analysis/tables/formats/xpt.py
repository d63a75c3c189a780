"""SAS transport files."""

import datetime
import io
import math
from typing import Any

import pyreadstat

from analysis.errors import InputError
from analysis.tables.formats.grid import Budget, CellTexts, Grid, check_named
from analysis.tables.formats.text import decoded

DECIMALS = 6  # IBM floats do not hold 32.4 exactly
RECORD_BYTES = 80

_DATASET_START = b"HEADER RECORD*******MEMB"
# The TypeError comes of two variables with no name.
_READ_ERRORS = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError, TypeError)


def read_xpt(name: str, content: bytes, budget: Budget) -> Grid:
    # The library would read a short file as far as it goes, and a second dataset as rows of the first.
    if len(content) % RECORD_BYTES:
        raise InputError(f"{name} is a SAS transport file that has been cut short.")
    if content.count(_DATASET_START) > 1:
        raise InputError(f"{name} holds several datasets. Export each to its own file.")
    widths = _read(name, content, metadataonly=True)[1].variable_storage_width
    height = len(content) // max(sum(widths.values()), 1)
    budget.spend("sheets", 1)
    budget.spend("rows", height)
    budget.spend("cells", height * len(widths))
    columns = _read(name, content)[0]
    header, texts = tuple(columns), CellTexts()
    check_named(name, header)
    cells = [_column(name, columns.pop(variable), texts) for variable in header]
    return Grid(name, [header, *zip(*cells, strict=True)], has_fixed_header=True)


def _read(name: str, content: bytes, *, metadataonly: bool = False) -> tuple[Any, Any]:
    """The format names no encoding, so text comes back as Latin-1, which keeps every byte."""
    try:
        return pyreadstat.read_xport(
            io.BytesIO(content), metadataonly=metadataonly, output_format="dict", encoding="ISO-8859-1"
        )
    except _READ_ERRORS as error:
        raise InputError(f"{name} is not a readable SAS transport file.") from error


def _column(name: str, values: list[object], texts: CellTexts) -> list[str]:
    spelled = {value: texts[_text(name, value)] for value in set(values)}
    return [spelled[value] for value in values]


def _text(name: str, value: object) -> str:
    match value:
        case str():
            return value if value.isascii() else decoded(name, value.encode("latin-1"))
        case float() if math.isfinite(value):
            return f"{value:z.{DECIMALS}f}".rstrip("0").rstrip(".")
        case datetime.date() | datetime.time():
            return value.isoformat()
    return ""
