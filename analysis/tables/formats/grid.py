"""The cells of a file before its header is known, and the limits on how many there may be."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from analysis.errors import InputError

# Each holds for all that one upload contains.
MAX_BYTES = 250_000_000
"""As uploaded, and again once unpacked from gzip or ZIP."""
MAX_WORKBOOK_BYTES = 1_000_000_000
"""The XML inside workbooks, which is several times the size of the same table as CSV."""
MAX_ROWS = 2_000_000
MAX_CELLS = 40_000_000
MAX_SHEETS = 500

Cells = tuple[str, ...]


@dataclass
class Grid:
    name: str
    rows: list[Cells]
    """From row 1, empty ones included."""
    separator: str = ""
    """Of a text file, whose rows may differ in length."""
    has_fixed_header: bool = False
    """The format keeps names apart from data, and they are the first row here."""
    rounded: set[int] = field(default_factory=set)
    """Columns with whole numbers too long for a spreadsheet to have kept every digit."""


def check_named(name: str, header: Cells) -> None:
    """For the formats with a fixed header, which all require a name for each variable."""
    if not (header and all(header)):
        raise InputError(f"{name} has no variables, or one with no name.")


class Budget:
    """What is left of the limits while one upload is read."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._limits = {
            "bytes": (MAX_BYTES, f"{MAX_BYTES // 10**6} MB"),
            "workbook bytes": (
                MAX_WORKBOOK_BYTES,
                f"{MAX_WORKBOOK_BYTES // 10**6:,} MB of unpacked workbook",
            ),
            "rows": (MAX_ROWS, f"{MAX_ROWS:,} rows"),
            "cells": (MAX_CELLS, f"{MAX_CELLS:,} cells"),
            "sheets": (MAX_SHEETS, f"{MAX_SHEETS} sheets"),
        }
        self.left = {what: limit for what, (limit, _) in self._limits.items()}

    def check(self, what: str, amount: int) -> None:
        if amount > self.left[what]:
            raise InputError(f"{self._name} is over the limit of {self._limits[what][1]} for tables.")

    def spend(self, what: str, amount: int) -> None:
        self.check(what, amount)
        self.left[what] -= amount


class CellTexts(dict[str, str]):
    """Each cell's text without padding. Equal cells share one string, which keeps long tables small."""

    def __missing__(self, raw: str) -> str:
        text = raw.strip()
        if not text.isascii():
            text = text.strip("\ufeff\u200b").strip()
        if text.startswith('="') and text.endswith('"'):  # how exporters protect the zeros of 007
            text = text[2:-1]
        self[raw] = text
        return text

    def row(self, cells: Iterable[str]) -> Cells:
        return tuple(map(self.__getitem__, cells))
