"""CSV and its kin."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import chardet

from analysis.errors import InputError
from analysis.tables.formats.grid import Budget, Cells, CellTexts, Grid
from analysis.tables.numbers import parse_decimal

SEPARATORS = ",;\t|"
# Among all code pages, a short table's few accents fit several.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")
SAMPLE_ROWS = 100

# Excel obeys this first line and does not show it, so it has no row number.
_SEPARATOR_HINT = re.compile(rb'\A"?sep=."?(\r\n?|\n)', re.IGNORECASE)


def read_text(name: str, content: bytes, budget: Budget) -> Grid:
    content = _SEPARATOR_HINT.sub(b"", decoded(name, content).encode(), count=1)
    separator = max(SEPARATORS, key=lambda separator: _fit(content, separator))
    # Counted before any cell is made, so that a refusal is quick.
    lines = max(content.count(b"\n"), content.count(b"\r"))
    budget.spend("sheets", 1)
    budget.spend("rows", lines)
    budget.spend("cells", lines + content.count(separator.encode()))
    rows: list[Cells] = []
    try:
        # Not being strict would let one unclosed quote swallow every later row.
        rows.extend(map(CellTexts().row, _split(content, separator, strict=True)))
    except csv.Error as error:
        raise InputError(
            f"{name}, row {len(rows) + 1} has a stray or unclosed quotation mark, or an overlong cell."
        ) from error
    return Grid(name, rows, separator)


def decoded(name: str, content: bytes) -> str:
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=ENCODINGS)
    with suppress(UnicodeDecodeError):
        if found["encoding"] and "\0" not in (text := content.decode(found["encoding"])):
            return text
    raise InputError(f"{name} is not text in a known encoding. Save it as CSV UTF-8.")


def _split(content: bytes, separator: str, *, strict: bool) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _fit(content: bytes, separator: str) -> tuple[int, int]:
    """Higher when the opening rows come out equally wide, with no other separator left in their cells."""
    rows: list[list[str]] = []
    with suppress(csv.Error):  # Under the wrong separator, a wide row is one overlong cell.
        rows.extend(islice(_split(content, separator, strict=False), SAMPLE_ROWS))
    if not rows:
        return -SAMPLE_ROWS, 0
    others = re.compile(f"[{SEPARATORS.replace(separator, '')}]")
    unsplit = sum(any(others.search(cell) and parse_decimal(cell) is None for cell in row) for row in rows)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, alike = widths.most_common(1)[0] if widths else (1, 0)
    return alike - unsplit, width
