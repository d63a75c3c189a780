"""A backup on disk: a folder, or the same files in one ZIP. The manifest is a stored format."""

import hashlib
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Annotated

import msgspec

from analysis.errors import InputError
from trialweb.storage import copy_chunks, flush

FORMAT = 1
MANIFEST, MANIFEST_HASH, SECRET_KEY, FILES = "manifest.json", "manifest.sha256", "secret-key", "files/"
# No part may climb out of the backup, or out of the storage.
Part = Annotated[str, msgspec.Meta(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*\Z")]


class Versioned(msgspec.Struct):
    """What the manifest of every format holds."""

    format: int
    trialweb: str


class TableEntry(msgspec.Struct):
    columns: list[str]
    last_id: int | None


class Manifest(Versioned):
    made_at: datetime
    migrations: list[tuple[str, str]]
    tables: dict[str, TableEntry]
    sha256: dict[Part, str]
    # What was already wrong with the stored files, which are left out.
    faults: list[str]


def part_for(table: str) -> str:
    return f"rows/{table}.jsonl"


class Draft:
    """A backup under another name, which its owner alone can read."""

    def __init__(self, path: Path, archive: zipfile.ZipFile | None) -> None:
        self.path, self._archive = path, archive
        self.sha256: dict[str, str] = {}

    def add(self, part: str, chunks: Iterable[bytes]) -> str:
        with self._create(part) as file:
            self.sha256[part] = copy_chunks(chunks, file)
        return self.sha256[part]

    def conclude(self, manifest: Manifest) -> str:
        digest = self.add(MANIFEST, [msgspec.json.format(msgspec.json.encode(manifest))])
        self.add(MANIFEST_HASH, [f"{digest}  {MANIFEST}\n".encode()])
        return digest

    def _create(self, part: str) -> IO[bytes]:
        if self._archive:
            entry = zipfile.ZipInfo(part)
            entry.external_attr = 0o600 << 16
            return self._archive.open(entry, "w", force_zip64=True)
        (self.path / part).parent.mkdir(parents=True, exist_ok=True)
        return (self.path / part).open("wb")


@contextmanager
def drafting(target: Path) -> Iterator[Draft]:
    """`target` comes to exist only once the block has ended well and all is on the disk."""
    _refuse_if_taken(target)
    with ExitStack() as stack:
        stack.callback(os.umask, os.umask(0o077))
        scratch = tempfile.TemporaryDirectory(prefix=f"{target.name}.unfinished-", dir=target.parent)
        path = Path(stack.enter_context(scratch), "backup")
        if target.suffix.lower() == ".zip":
            with zipfile.ZipFile(path, "w") as archive:
                yield Draft(path, archive)
        else:
            yield Draft(path, None)
        for each in (*path.rglob("*"), path):
            flush(each)
        _refuse_if_taken(target)
        path.rename(target)
        flush(target.parent)


def _refuse_if_taken(target: Path) -> None:
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise InputError(f"{target} exists, and a backup never replaces anything. Give a new name.")


class Backup:
    def __init__(self, root: Path | zipfile.Path) -> None:
        self._root = root
        with self.open(MANIFEST) as file, self.open(MANIFEST_HASH) as kept:
            text = file.read()
            self.digest = hashlib.sha256(text).hexdigest()
            if kept.read(64) != self.digest.encode():
                raise _damaged(f"{MANIFEST} does not match its hash")
        try:
            made = msgspec.json.decode(text, type=Versioned)
            if made.format > FORMAT:
                raise newer(made, f"it has format {made.format}")
            self.manifest = msgspec.json.decode(text, type=Manifest)
        except msgspec.DecodeError as error:
            raise _damaged(f"{MANIFEST} is not valid ({error})") from error

    def check(self) -> None:
        for part in dict.fromkeys([SECRET_KEY, *map(part_for, self.manifest.tables), *self.manifest.sha256]):
            with self.open(part) as file:
                found = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
            if found != self.manifest.sha256.get(part):
                raise _damaged(f"{part} does not match its hash")

    @contextmanager
    def open(self, part: str) -> Iterator[IO[bytes]]:
        if not (self._root / part).is_file():
            raise _damaged(f"{part} is missing")
        try:
            with (self._root / part).open("rb") as file:
                yield file
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise _damaged(f"{part} cannot be read") from error


@contextmanager
def opened(source: Path) -> Iterator[Backup]:
    if source.is_dir():
        yield Backup(source)
        return
    try:
        archive = zipfile.ZipFile(source)
    except zipfile.BadZipFile as error:
        raise InputError(f"{source} is not a backup, or was cut short.") from error
    with archive:
        yield Backup(zipfile.Path(archive))


def newer(made: Versioned, why: str) -> InputError:
    return InputError(
        f"The backup is from a newer trialweb ({made.trialweb}): {why}. Upgrade this one first."
    )


def _damaged(why: str) -> InputError:
    return InputError(f"The backup is damaged: {why}. Nothing was restored.")
