"""A phantom's measured backscatter coefficients, from a CSV or Excel table."""

import re
from pathlib import Path

from analysis.errors import InputError
from analysis.tables.headers import column_key
from analysis.tables.reading import Row, read_table
from analysis.tables.sheets import read_sheets

MAX_TABLE_BYTES = 2**21
MAX_ROWS = 10_000
MAX_MHZ = 500

# A name with any other unit, such as dB, Hz or 1/(m sr), is not taken.
_PER_CM_SR = r"(in)?(1?/?cm[/·]?sr|1?/?sr[/·]?cm|percmsr|cm\^?1sr\^?1|sr\^?1cm\^?1)"
_NAMES = {
    "frequency_mhz": r"(frequency|freq|f)((in)?mhz)?|mhz",
    "backscatter": rf"(backscatter(coefficient)?|bsc|sigma)({_PER_CM_SR})?",
}


def read_backscatter(path: Path | str) -> tuple[tuple[float, float], ...]:
    """Rows of (MHz, 1/(cm sr)), by rising frequency."""
    path = Path(path)
    if path.is_file() and path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"The backscatter table is larger than {MAX_TABLE_BYTES // 2**20} MiB.")
    frequency, backscatter = _column_names(path)
    rows = read_table(path, required=(frequency, backscatter)).rows
    if not 2 <= len(rows) <= MAX_ROWS:
        raise InputError(f"The backscatter table needs from 2 to {MAX_ROWS:,} rows, and has {len(rows):,}.")
    values: dict[float, float] = {}
    for row in rows:
        mhz = _positive(row, frequency, MAX_MHZ, "a frequency in MHz")
        value = _positive(row, backscatter, 1000, "a coefficient in 1/(cm sr), not in dB,")
        if values.setdefault(mhz, value) != value:
            raise row.error(frequency, f"{mhz:g} MHz has two different coefficients.")
    if len(values) < 2:
        raise InputError("The backscatter table needs two frequencies or more.")
    return tuple(sorted(values.items()))


def _column_names(path: Path) -> list[str]:
    header = [name for sheet in read_sheets(path, expected=tuple(_NAMES)) for name in sheet.header]
    names = []
    for usual, pattern in _NAMES.items():
        found = {column_key(name): name for name in header if re.fullmatch(pattern, column_key(name))}
        if len(found) > 1:
            raise InputError(
                f"The backscatter table has {len(found)} columns that could be {usual}. Keep one."
            )
        names.append(next(iter(found.values()), usual))
    return names


def _positive(row: Row, column: str, most: float, wanted: str) -> float:
    if (exact := row.decimal(column)) is None:
        raise row.error(column, "The cell has no value. Fill it in, or remove the row.")
    number = float(exact)
    if not 0 < number <= most:
        raise row.error(column, f"Give {wanted} above 0 and up to {most}.")
    return number
