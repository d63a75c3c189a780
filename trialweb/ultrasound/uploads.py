"""From an uploaded file to frames. Neither the file nor its name is kept."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings
from django.core.files import File

from analysis.ultrasound.backscatter_table import read_backscatter
from analysis.ultrasound.files import read_frames
from analysis.ultrasound.frames import Frames

LONGEST_SUFFIX = 8


def uploaded_frames(upload: "File[Any]", **options: Any) -> Frames:
    """`options` are those of `read_frames`."""
    with _on_disk(upload) as path:
        return read_frames(path, **options)


def uploaded_backscatter(upload: "File[Any]") -> tuple[tuple[float, float], ...]:
    with _on_disk(upload) as path:
        return read_backscatter(path)


@contextmanager
def _on_disk(upload: "File[Any]") -> Iterator[Path]:
    """Alone in its folder, so that a header cannot name another file there."""
    with TemporaryDirectory(dir=settings.FILE_UPLOAD_TEMP_DIR) as folder:
        path = Path(folder, "upload" + PurePath(upload.name or "").suffix[:LONGEST_SUFFIX])
        with path.open("wb") as copy:
            upload.seek(0)
            shutil.copyfileobj(upload, copy)
        yield path
