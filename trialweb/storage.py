"""Files kept under the hash of their content."""

import hashlib
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any, cast

from django.core.files import File
from django.core.files.storage import FileSystemStorage, default_storage
from django.core.files.uploadedfile import TemporaryUploadedFile

from trialweb.data_folder import remove_abandoned_files

CHUNK_BYTES = 1 << 20
DRAFTS = "drafts"
HASH_NAME = re.compile(r"[0-9a-f]{2}/([0-9a-f]{64})\.[a-z]+")


class StorageUnavailable(ConnectionError):
    def __str__(self) -> str:
        return "The file storage cannot be reached just now. Nothing stored is lost; try again in a moment."


class DamagedFile(FileNotFoundError):
    """There is no intact file of this name."""

    def __str__(self) -> str:
        return f"The stored file {self.args[0]} no longer matches its hash. Restore it from a backup."


class LocalStorage(FileSystemStorage):
    """A folder in which a file has its name only once it is complete and on the disk."""

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        # A name is a hash or a random token, so a file of the same name has the same content.
        return name

    def local_copy(self, name: str) -> AbstractContextManager[Path]:
        return nullcontext(Path(self.path(name)))

    def chunks(self, name: str) -> Iterator[bytes]:
        with self.open(name) as file:
            yield from file.chunks(CHUNK_BYTES)

    def part(self, name: str, from_end: int, count: int) -> bytes:
        with self.open(name) as file:
            file.seek(-from_end, os.SEEK_END)
            return file.read(count)

    def remove_abandoned_drafts(self) -> None:
        with suppress(FileNotFoundError):
            remove_abandoned_files(Path(self.path(DRAFTS)))

    def _save(self, name: str, content: "File[Any]") -> str:
        draft = Path(self.path(f"{DRAFTS}/{uuid.uuid4().hex}"))
        try:
            for folder in [*reversed(Path(name).parents), DRAFTS]:
                Path(self.path(str(folder))).mkdir(mode=0o700, parents=True, exist_ok=True)
            self._write(draft, content)
            flush(draft)
            draft.replace(self.path(name))
            # A name lives in its folder, and a power cut must not leave a row that names nothing.
            for folder in Path(name).parents:
                flush(Path(self.path(str(folder))))
        finally:
            draft.unlink(missing_ok=True)
        return name

    def _write(self, draft: Path, content: "File[Any]") -> None:
        if isinstance(content, TemporaryUploadedFile):
            content.flush()
            # It may be on another disk, or have been swept from `tmp/` while a long job held it open.
            with suppress(OSError):
                # Its age decides when a stored file without a row is deleted.
                os.utime(content.temporary_file_path())
                os.link(content.temporary_file_path(), draft)
                return
            # Django's own move to a full disk can cut a file short without an error.
            content = File(content)
        super()._save(str(draft.relative_to(self.location)), content)  # type: ignore[misc]


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def content_hash(content: IO[bytes]) -> str:
    content.seek(0)
    return hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]


def store(content: IO[bytes], suffix: str, *, digest: str = "") -> str:
    """Keep `content` and return its name, which holds its SHA-256. Pass `digest` if that is known."""
    digest = digest or content_hash(content)
    name = f"{digest[:2]}/{digest}{suffix}"
    return name if default_storage.exists(name) else keep(name, content)


def keep(name: str, content: IO[bytes]) -> str:
    """An upload or a `scratch_file` is not copied into a folder on its own disk, so write no more to it."""
    content.seek(0)
    return default_storage.save(
        name, content if isinstance(content, TemporaryUploadedFile) else File(content)
    )


def scratch_file() -> IO[bytes]:
    return cast(IO[bytes], TemporaryUploadedFile("scratch", None, None, None))


def local_copy(name: str) -> AbstractContextManager[Path]:
    """A path at which to read a stored file. What is opened or mapped there outlasts the block."""
    return default_storage.local_copy(name)  # type: ignore[attr-defined]


def stored_chunks(name: str) -> Iterator[bytes]:
    """From the storage itself, never from a cache."""
    return default_storage.chunks(name)  # type: ignore[attr-defined]


def stored_part(name: str, *, from_end: int, count: int) -> bytes:
    """`count` bytes, starting `from_end` bytes before the end, without fetching the rest."""
    return default_storage.part(name, from_end, count)  # type: ignore[attr-defined]


def copy_chunks(chunks: Iterable[bytes], file: IO[bytes] | None = None) -> str:
    """Write them to `file`, if there is one, and return their SHA-256."""
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
        if file:
            file.write(chunk)
    return digest.hexdigest()


def remove_abandoned_drafts() -> None:
    """What a killed process had begun to store, which may be a raw upload."""
    default_storage.remove_abandoned_drafts()  # type: ignore[attr-defined]


def files_in(folder: str) -> list[str]:
    try:
        return default_storage.listdir(folder)[1]
    except FileNotFoundError:
        return []


def promised_hash(name: str) -> str:
    """Empty for a file that is not named by its hash."""
    return found[1] if (found := HASH_NAME.fullmatch(name)) else ""


def hash_of(name: str) -> str:
    return Path(name).stem
