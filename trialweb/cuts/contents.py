"""Writing a cut's tables, in every format, and the ZIP that holds them all."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from os import SEEK_END
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from django.conf import settings

from analysis.errors import InputError
from trialweb.cuts import files, manifest
from trialweb.cuts.changes import Difference
from trialweb.exports import GROUPS, TABLE_DIGESTS
from trialweb.exports.columns import text
from trialweb.exports.formats import COMMON_FORMATS, FORMATS, Dataset, Format
from trialweb.exports.table import BaseTable, ReadOptions, Selection
from trialweb.predictions.models import Predictor
from trialweb.storage import hash_of, store
from trialweb.trials.models import Trial

ROWS_HELD = 500_000
CHANGE_COLUMNS = {
    "kind": text("What kind of thing changed."),
    "patient": text("The patient's code."),
    "item": text("What changed."),
    "before": text("Its value in the earlier cut."),
    "after": text("Its value in the later cut."),
    "why": text("The audit trail's reason, or the changes that it follows from."),
    "who": text("Who made the change."),
    "when": text("When it was last changed, in UTC."),
}


@dataclass(frozen=True)
class CutSelection(Selection):
    """Its models are the cut's own."""

    fitted: tuple[Predictor, ...] = ()

    @property
    def predictors(self) -> list[Predictor]:
        return list(self.fitted)


def changes_dataset(trial: Trial, found: list[Difference], made_at: datetime) -> Dataset:
    rows = [tuple(value or None for value in each.row.values()) for each in found]
    description = "What changed since the previous cut, and why."
    return Dataset("changes", description, CHANGE_COLUMNS, rows, "", trial.simulated, made_at)


class Contents:
    def __init__(self, made_at: datetime) -> None:
        self.made_at = made_at
        self.tables: list[manifest.Table] = []
        self.notes: list[str] = []

    def add_exports(self, selection: Selection, *, with_other_reads: bool) -> Iterator[str]:
        """Yields each table's name as it starts on it."""
        selection.source.prepare(TABLE_DIGESTS)
        for group, tables in GROUPS.items():
            for table in tables:
                yield table.name
                self._add_export(group, table, selection, table.name)
                if with_other_reads and table.options is ReadOptions:
                    every = selection.choosing(ReadOptions(all_reads=True))
                    self._add_export(group, table, every, f"{table.name}-all-reads")

    def add(self, group: str, make: Callable[[], Dataset], formats: tuple[str, ...] = COMMON_FORMATS) -> None:
        """A table too long to hold in memory is made again for each format."""
        dataset, written = make(), []
        rows = iter(dataset.rows)
        held = list(islice(rows, ROWS_HELD))
        count = len(held) + sum(1 for _ in rows)
        for each in (FORMATS[name] for name in formats):
            try:
                written.append(_write(replace(dataset, rows=held) if count == len(held) else make(), each))
            except InputError as error:
                self.notes.append(f"There is no {each.title} file of {dataset.name}. {error}")
        self.tables.append(manifest.Table(dataset.name, group, dataset.description, count, written))

    def archive(self, manifest_file: str) -> str:
        hashes = {file.name: file.sha256 for table in self.tables for file in table.files}
        hashes["manifest.json"] = hash_of(manifest_file)
        sums = "".join(f"{sha256}  {name}\n" for name, sha256 in hashes.items())
        with tempfile.TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR) as whole:
            with ZipFile(whole, "w", ZIP_DEFLATED, compresslevel=1) as archive:
                archive.writestr("SHA256SUMS", sums)
                for name, sha256 in hashes.items():
                    with (
                        files.verified(files.named(sha256)) as file,
                        archive.open(name, "w", force_zip64=True) as entry,
                    ):
                        shutil.copyfileobj(file, entry)
            return store(whole, files.SUFFIX)

    def _add_export(self, group: str, table: BaseTable[Any], selection: Selection, name: str) -> None:
        try:
            self.add(group, lambda: replace(table.dataset(selection, self.made_at), name=name), table.formats)
        except InputError as error:
            self.notes.append(f"There is no table {name}. {error}")


def _write(dataset: Dataset, kind: Format) -> manifest.File:
    with tempfile.TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR) as file:
        kind.write(dataset, file)
        size, sha256 = file.seek(0, SEEK_END), hash_of(store(file, files.SUFFIX))
    name = f"{kind.name}/{dataset.name}.{kind.extension}"
    return manifest.File(name, kind.name, kind.title, kind.content_type, size, sha256)
