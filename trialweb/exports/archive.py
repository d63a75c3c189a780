"""The full export: one ZIP with every table, a manifest and checksums."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from tempfile import TemporaryFile
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from analysis.errors import InputError
from trialweb.exports import TABLE_DIGESTS, TABLES
from trialweb.exports.formats import FORMATS
from trialweb.exports.selection import Selection
from trialweb.trials.models import Trial


def write_archive(selection: Selection, file: IO[bytes], format_name: str, made_at: datetime) -> None:
    """A table that is not given in that format, or that the format refuses, is written as CSV."""
    trial, checksums, refused = selection.trial, {}, {}
    with _unchanged(trial), ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        selection.source.prepare(TABLE_DIGESTS)
        for table in TABLES.values():
            written = FORMATS[format_name if format_name in table.formats else "csv"]
            with TemporaryFile() as draft:
                dataset = table.dataset(selection, made_at)
                try:
                    written.write(dataset, draft)
                except InputError as error:
                    refused[table.name], written = str(error), FORMATS["csv"]
                    draft.truncate(draft.seek(0))
                    written.write(table.dataset(selection, made_at), draft)
                name = f"{table.name}.{written.extension}"
                draft.seek(0)
                checksums[name] = hashlib.file_digest(draft, "sha256").hexdigest()
                draft.seek(0)
                with archive.open(name, "w", force_zip64=True) as entry:
                    shutil.copyfileobj(draft, entry)
        about = {"format": 1, "trial": trial.name, "simulated": trial.simulated, "revision": trial.revision}
        about |= {"made_at": made_at.isoformat(timespec="seconds"), "patients": len(selection.members)}
        about |= {"written_as_csv_instead": refused} if refused else {}
        manifest = json.dumps(about, indent=2).encode()
        archive.writestr("manifest.json", manifest)
        checksums["manifest.json"] = hashlib.sha256(manifest).hexdigest()
        archive.writestr("SHA256SUMS", "".join(f"{each}  {name}\n" for name, each in checksums.items()))


@contextmanager
def _unchanged(trial: Trial) -> Iterator[None]:
    """Tables are read one after another, and must not disagree."""
    yield
    if not Trial.objects.filter(pk=trial.pk, revision=trial.revision).exists():
        raise InputError("The trial's data changed during the export. Try again, or freeze a data cut.")
