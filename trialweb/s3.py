"""Files in an S3-compatible bucket, for a web server and workers that share no disk."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from django.conf import settings
from django.core.files import File
from storages.backends.s3 import S3Storage

from trialweb.file_cache import FileCache
from trialweb.storage import CHUNK_BYTES, DamagedFile, StorageUnavailable, copy_chunks, promised_hash

# Short, since a page may be waiting. A job is tried again later.
PATIENCE = Config(connect_timeout=3, read_timeout=30, retries={"mode": "standard", "total_max_attempts": 3})
LONGEST_UPLOAD = timedelta(days=1)

logger = logging.getLogger(__name__)


@contextmanager
def _reaching() -> Iterator[None]:
    """Only the server's word that it has no such file counts as a missing file."""
    try:
        yield
    except (Boto3Error, BotoCoreError, ClientError) as error:
        code = error.response.get("Error", {}).get("Code") if isinstance(error, ClientError) else None
        if code == "NoSuchKey":
            raise FileNotFoundError("The bucket has no such file.") from error
        logger.warning("The file storage failed: %s", code or error)
        raise StorageUnavailable from error


class BucketStorage(S3Storage):
    def __init__(self, *, cache_folder: Path, cache_bytes: int, **options: Any) -> None:
        super().__init__(**{"client_config": PATIENCE} | options)
        self.cache = FileCache(cache_folder, cache_bytes)

    @contextmanager
    def local_copy(self, name: str) -> Iterator[Path]:
        if promised_hash(name):
            with self.cache.holding(Path(name).name, partial(self._download, name)) as path:
                yield path
        else:
            # It may name a patient, so it goes as soon as it has been used.
            with NamedTemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR) as file:
                self._download(name, file)
                file.flush()
                yield Path(file.name)

    def chunks(self, name: str) -> Iterator[bytes]:
        with _reaching():
            body = self._client.get_object(Bucket=self.bucket_name, Key=self._normalize_name(name))["Body"]
            with body:
                yield from body.iter_chunks(CHUNK_BYTES)

    @_reaching()
    def part(self, name: str, from_end: int, count: int) -> bytes:
        found = self._found(name)
        start = found["Size"] - from_end
        wanted = f"bytes={start}-{start + count - 1}"
        return self._client.get_object(Bucket=self.bucket_name, Key=found["Key"], Range=wanted)["Body"].read()

    def exists(self, name: str) -> bool:
        return self._listed(name) is not None

    def get_modified_time(self, name: str) -> datetime:
        return self._found(name)["LastModified"]

    @_reaching()
    def listdir(self, name: str) -> tuple[list[str], list[str]]:
        return super().listdir(name)

    @_reaching()
    def delete(self, name: str) -> None:
        super().delete(name)

    @_reaching()
    def remove_abandoned_drafts(self) -> None:
        """A large file goes up in parts, which the bucket keeps out of sight until they are joined."""
        for draft in self.bucket.multipart_uploads.filter(Prefix=self._normalize_name("")):
            if draft.initiated < datetime.now(UTC) - LONGEST_UPLOAD:
                draft.abort()

    @_reaching()
    def _save(self, name: str, content: "File[Any]") -> str:
        return super()._save(name, content)

    def _open(self, name: str, mode: str = "rb") -> "File[bytes]":
        with self.local_copy(name) as path:
            return File(path.open("rb"), name)

    @_reaching()
    def _listed(self, name: str) -> dict[str, Any] | None:
        """A HEAD request would answer the same for a missing bucket as for a missing file."""
        key = self._normalize_name(name)
        found = self._client.list_objects_v2(Bucket=self.bucket_name, Prefix=key, MaxKeys=1)
        return next((each for each in found.get("Contents", []) if each["Key"] == key), None)

    def _found(self, name: str) -> dict[str, Any]:
        if (found := self._listed(name)) is None:
            raise FileNotFoundError(name)
        return found

    def _download(self, name: str, file: IO[bytes]) -> None:
        if promised_hash(name) not in ("", copy_chunks(self.chunks(name), file)):
            raise DamagedFile(name)

    @property
    def _client(self) -> Any:
        return self.connection.meta.client
