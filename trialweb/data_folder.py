"""The folder that holds a one-machine installation."""

import os
import secrets
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from analysis.errors import InputError

ABANDONED_AFTER_SECONDS = 60 * 60
# A job may read an unpacked folder for hours, which leaves no trace in its times.
FOLDER_ABANDONED_AFTER_SECONDS = 24 * 60 * 60


def prepare_data_folder(path: Path) -> Path:
    folder = path.expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / "tmp").mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot use {folder} as the data folder: {error.strerror}. Name another in TRIALWEB_DATA_DIR."
        ) from error
    return folder


def private_file(path: Path) -> Path:
    """SQLite would create it readable by everyone, which matters if the user made the folder."""
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
    return path


def secret_key(folder: Path) -> str:
    path = folder / "secret-key"
    if not path.exists():
        # Linking a finished file means that two processes starting together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=folder) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.fsync(draft.fileno())
            path.hardlink_to(draft.name)
    return path.read_text().strip()


def remove_abandoned_files(folder: Path) -> None:
    """A process killed while it holds an upload leaves its copy behind, which may name the patient."""
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            age = time.time() - path.stat().st_mtime
            if path.is_file() and age > ABANDONED_AFTER_SECONDS:
                path.unlink()
            elif age > FOLDER_ABANDONED_AFTER_SECONDS:
                shutil.rmtree(path, ignore_errors=True)
