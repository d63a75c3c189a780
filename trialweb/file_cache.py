"""This machine's copies of remote files that never change. Any number of processes may share the folder."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

DRAFT = ".part"


@dataclass(frozen=True)
class FileCache:
    """Whoever reads or writes a file here holds a lock on it, and a locked file is never removed."""

    folder: Path
    most_bytes: int

    @contextmanager
    def holding(self, name: str, download: Callable[[IO[bytes]], None]) -> Iterator[Path]:
        path = self.folder / name
        while (file := _locked(path, os.O_RDONLY, fcntl.LOCK_SH)) is None:
            if file := self._fetch(path, download):
                break
        with file:
            os.utime(path)
            yield path

    def _fetch(self, path: Path, download: Callable[[IO[bytes]], None]) -> IO[bytes] | None:
        """None if another process came first. All who want a file wait for its one download."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = path.with_name(path.name + DRAFT)
        if (file := _locked(draft, os.O_RDWR | os.O_CREAT, fcntl.LOCK_EX)) is None:
            return None
        with file, ExitStack() as unless_finished:
            unless_finished.callback(draft.unlink)
            if path.exists():
                return None
            file.truncate()
            download(file)
            file.flush()
            os.fsync(file.fileno())
            self._trim()
            draft.replace(path)
            unless_finished.pop_all()
        return _locked(path, os.O_RDONLY, fcntl.LOCK_SH)

    def _trim(self) -> None:
        """Least recently used first. A removed file stays whole for whoever has it open or mapped."""
        found = []
        for path in self.folder.iterdir():
            with suppress(FileNotFoundError):
                status = path.stat()
                found.append((status.st_mtime, status.st_size, path))
        excess = sum(size for _, size, _ in found) - self.most_bytes
        for _, size, path in sorted(found):
            if excess <= 0:
                return
            if file := _locked(path, os.O_RDONLY, fcntl.LOCK_EX | fcntl.LOCK_NB):
                with file:
                    path.unlink()
                excess -= size


def _locked(path: Path, flags: int, lock: int) -> IO[bytes] | None:
    """None if it is missing or busy, or was removed while we waited for it."""
    try:
        file = os.fdopen(os.open(path, flags, 0o600), "r+b" if flags & os.O_RDWR else "rb")
    except FileNotFoundError:
        return None
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(file, lock)
        if os.path.samestat(os.fstat(file.fileno()), path.stat()):
            return file
    file.close()
    return None
