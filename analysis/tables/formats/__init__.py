"""From files to grids of text. A file's format is told by its content, since names mislead."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePath, PurePosixPath
from typing import IO

from analysis.errors import InputError
from analysis.tables.formats.dataset_json import is_dataset_json, read_dataset_json
from analysis.tables.formats.grid import Budget, Grid
from analysis.tables.formats.text import read_text
from analysis.tables.formats.xlsx_xml import prepared

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".xpt", ".json"})

# What macOS, an open Excel and a data set's authors put beside tables.
_COMPANIONS = (".", "~$", "readme", "license", "licence")
_GZIP = b"\x1f\x8b"
_ZIP = b"PK\x03\x04"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_XPT = b"HEADER RECORD*******LIB"
_XLSX_PART = "xl/workbook.xml"
_ODS_PART = "content.xml"
# zipfile reports a password or an unknown compression as RuntimeError, and a wild offset as ValueError.
_DAMAGE = (
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    ValueError,
    OverflowError,
)


def read_grids(path: Path, name: str) -> list[Grid]:
    budget = Budget(name)
    try:
        if not path.is_dir():
            return list(_file_grids(name, path, budget, among_others=False))
        files = [file for file in sorted(path.iterdir()) if file.is_file() and _is_table(file)]
        return [grid for file in files for grid in _file_grids(file.name, file, budget, among_others=True)]
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{name} is a damaged or password-protected workbook or archive.") from error
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from error


def _is_table(path: PurePath) -> bool:
    name = PurePath(path.name.lower().removesuffix(".gz"))
    return name.suffix in TABLE_SUFFIXES and not name.name.startswith(_COMPANIONS)


def _is_json(name: str) -> bool:
    """Beside tables, JSON other than Dataset-JSON is a mapping or a manifest."""
    return name.lower().removesuffix(".gz").endswith(".json")


def _file_grids(name: str, path: Path, budget: Budget, *, among_others: bool) -> Iterator[Grid]:
    budget.check("bytes", path.stat().st_size)
    with path.open("rb") as file:
        content = _read(file, budget)
    return _grids(name, content, budget, in_archive=False, among_others=among_others)


def _open_archive(name: str, content: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(content))
    # zipfile puts no bound on what the other methods unpack in one step.
    if any(
        part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for part in archive.infolist()
    ):
        raise InputError(f"{name} uses an unusual compression method. Make it again with standard Deflate.")
    return archive


def _read(file: IO[bytes] | gzip.GzipFile, budget: Budget) -> bytes:
    content = file.read(budget.left["bytes"] + 1)
    budget.check("bytes", len(content))
    return content


def _grids(
    name: str, content: bytes, budget: Budget, *, in_archive: bool, among_others: bool = True
) -> Iterator[Grid]:
    if content.startswith(_GZIP):
        content = _read(gzip.GzipFile(fileobj=io.BytesIO(content)), budget)
    archive = _open_archive(name, content) if content.startswith(_ZIP) else None
    parts = set(archive.namelist() if archive else ())
    if archive and not parts & {_XLSX_PART, _ODS_PART}:
        if in_archive:
            raise InputError(f"{name} is an archive inside an archive. Unpack it first.")
        yield from _archive_grids(archive, budget)
        return
    budget.spend("bytes", len(content))
    if archive:
        budget.spend("workbook bytes", sum(part.file_size for part in archive.infolist()))
    # Each library is imported only when a file needs it.
    if archive or content.startswith(_OLD_EXCEL):
        from analysis.tables.formats.workbook import read_workbook

        content = prepared(content, budget) if _XLSX_PART in parts else content
        yield from read_workbook(name, content, budget, has_merges=_ODS_PART not in parts)
    elif content.startswith(_XPT):
        from analysis.tables.formats.xpt import read_xpt

        yield read_xpt(name, content, budget)
    elif is_dataset_json(content):
        yield read_dataset_json(name, content, budget)
    elif not (among_others and _is_json(name)):
        yield read_text(name, content, budget)


def _archive_grids(archive: zipfile.ZipFile, budget: Budget) -> Iterator[Grid]:
    members = [member for member in archive.infolist() if _is_table(PurePosixPath(member.filename))]
    budget.check("sheets", len(members))
    budget.check("bytes", sum(member.file_size for member in members))
    for member in sorted(members, key=lambda member: member.filename):
        with archive.open(member) as file:
            content = _read(file, budget)
        yield from _grids(member.filename, content, budget, in_archive=True)
