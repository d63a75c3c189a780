"""CDISC Dataset-JSON, version 1.1."""

import msgspec

from analysis.errors import InputError
from analysis.tables.formats.grid import Budget, CellTexts, Grid, check_named


class _Column(msgspec.Struct):
    name: str


class _Dataset(msgspec.Struct):
    columns: list[_Column]
    records: int
    rows: list[tuple[str | bool | int | float | None, ...]] = []


def is_dataset_json(content: bytes) -> bool:
    return content[:100].lstrip().startswith(b"{") and b'"datasetJSONVersion"' in content


def read_dataset_json(name: str, content: bytes, budget: Budget) -> Grid:
    try:
        dataset = msgspec.json.decode(content, type=_Dataset)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{name} is not readable as Dataset-JSON 1.1: {error}.") from error
    header, texts = tuple(column.name for column in dataset.columns), CellTexts()
    check_named(name, header)
    if len(dataset.rows) != dataset.records or any(len(row) != len(header) for row in dataset.rows):
        raise InputError(f"{name} does not have the {dataset.records:,} whole rows that it declares.")
    budget.spend("sheets", 1)
    budget.spend("rows", dataset.records)
    budget.spend("cells", dataset.records * len(header))
    rows = (texts.row("" if value is None else str(value) for value in row) for row in dataset.rows)
    return Grid(name, [header, *rows], has_fixed_header=True)
