"""Every stored file that a row names."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db.models import Model, QuerySet

from trialweb.cuts import files as cut_files
from trialweb.cuts.manifest import Manifest
from trialweb.cuts.models import Comparison, Freeze
from trialweb.imports.models import Import, Stage
from trialweb.jobs.models import Job
from trialweb.networks.models import Cascade
from trialweb.reads.models import CascadeResult, Mask, OrganRegion, Proposal
from trialweb.scans.models import Entry, ImportedMask, Scan, Study
from trialweb.scans.uploads import INCOMING, done_with_upload
from trialweb.storage import DamagedFile, StorageUnavailable, copy_chunks, promised_hash, stored_chunks
from trialweb.ultrasound.models import Phantom, Recording, Spectra

# Each holds a name, or a list of them. Such files are named by their hashes, and never deleted.
FIELDS: dict[type[Model], tuple[str, ...]] = {
    Study: ("dicom_file",),
    Scan: ("volume_file",),
    ImportedMask: ("file",),
    Mask: ("file",),
    OrganRegion: ("file",),
    CascadeResult: ("liver_file", "tumour_files"),
    Proposal: ("file",),
    Cascade: ("liver_file", "tumour_file"),
    Phantom: ("file",),
    Recording: ("file",),
    Spectra: ("file",),
    Freeze: ("manifest", "archive", "ledger"),
    Comparison: ("file",),
}

# Each name, with its SHA-256 where that is known.
Hashes = dict[str, str]
# For a manifest whose files went unlisted. It is a fault even if it reads well a moment later.
NO_MATCH = "-"


class _Unreadable(Exception):
    pass


def lasting_files() -> Hashes:
    names: set[str] = set()
    for model, fields in FIELDS.items():
        for row in model._base_manager.values_list(*fields).iterator():
            for value in filter(None, row):
                names.update([value] if isinstance(value, str) else value)
    unread = set()
    for manifest in Freeze.objects.values_list("manifest", flat=True):
        try:
            with _reading(manifest):
                tables = Manifest.read(manifest).tables
        except (cut_files.Damaged, _Unreadable):
            unread.add(manifest)
        else:
            names.update(cut_files.named(file.sha256) for table in tables for file in table.files)
    return {name: NO_MATCH if name in unread else promised_hash(name) for name in sorted(names)}


def waiting_files() -> Hashes:
    """Those of work in hand. Each is deleted just after the commit that ends its work."""
    uploads: QuerySet[Any] = Job.objects.filter(arguments__upload__startswith=INCOMING)
    hashes = dict.fromkeys(
        uploads.exclude(done_with_upload()).values_list("arguments__upload", flat=True), ""
    )
    for files in Import.objects.filter(stage=Stage.OPEN).values_list("files", flat=True):
        hashes |= {file["stored"]: file["sha256"] for file in files}
    for entry in Entry.objects.open().iterator(20):
        for series in entry.series:
            hashes[series["scan"]["volume_file"]] = series["digest"]
            hashes |= {mask["file"]: mask["digest"] for mask in series["masks"]}
        if any(file.get("stored_as") for file in entry.report["files"]):
            hashes[entry.file("dicom.zip")] = ""
    return hashes


def fault_of(name: str, expected: str, read: Callable[[Iterator[bytes]], str] = copy_chunks) -> str:
    """Empty for an intact file. `read` takes its content, and returns its SHA-256."""
    try:
        if expected not in ("", read(_chunks(name))):
            return str(DamagedFile(name))
    except _Unreadable as error:
        return str(error)
    return ""


def _chunks(name: str) -> Iterator[bytes]:
    with _reading(name):
        yield from stored_chunks(name)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """A bad sector is a fault of one file. An outage is not, nor is an error in writing a copy."""
    try:
        yield
    except StorageUnavailable:
        raise
    except FileNotFoundError as error:
        raise _Unreadable(f"The stored file {name} is missing.") from error
    except OSError as error:
        raise _Unreadable(f"The stored file {name} cannot be read: {error.strerror}.") from error


def file_faults() -> Iterator[str]:
    """Not within one state of the database: a waiting file may rightly go while we read."""
    faults = {name: fault for name, each in waiting_files().items() if (fault := fault_of(name, each))}
    yield from (faults[name] for name in waiting_files() if name in faults)
    yield from filter(None, (fault_of(name, expected) for name, expected in lasting_files().items()))
