"""What a cut holds and how it was made. This is stored as JSON, so its fields are a stored format."""

from datetime import date, datetime
from typing import Any

import msgspec

from trialweb.cuts import files


class File(msgspec.Struct, frozen=True):
    name: str
    format: str
    title: str
    content_type: str
    bytes: int
    sha256: str


class Table(msgspec.Struct, frozen=True):
    name: str
    group: str
    description: str
    rows: int
    files: list[File]


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = files.FORMAT
    trial: str
    simulated: bool
    number: int
    name: str
    note: str
    author: str
    cutoff: date | None
    frozen_at: datetime
    revision: int
    patients: int
    # The codes of those who are left out because they had not started by the cut-off.
    not_started: list[str]
    settings: dict[str, str]
    versions: dict[str, str]
    # Each has the model's number, its choices, whether it is included, and how or why not.
    models: list[dict[str, Any]]
    # What the cut-off could not place, and any file that could not be made.
    notes: list[str]
    tables: list[Table]

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self))

    @classmethod
    def read(cls, name: str) -> "Manifest":
        return files.decode(files.read(name), cls)
