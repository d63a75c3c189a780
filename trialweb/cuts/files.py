"""A cut's files: stored under their hashes, and checked against them whenever they are read."""

from io import BytesIO
from typing import IO, TypeVar

import msgspec
from django.core.files.storage import default_storage

from analysis.errors import InputError
from trialweb.storage import content_hash, hash_of, store

SUFFIX = ".cut"
# Of the manifest, the ledger and a comparison.
FORMAT = 1

Kind = TypeVar("Kind")


class Damaged(Exception):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"The stored file {name} is missing or no longer matches its checksum, so it is not served. "
            "Restore it from a backup of the data folder."
        )


class _Numbered(msgspec.Struct):
    format: int = 1


def decode(content: bytes, kind: type[Kind]) -> Kind:
    """A later format might decode without an error, and mean something else."""
    if (number := msgspec.json.decode(content, type=_Numbered).format) > FORMAT:
        raise InputError(f"This cut has format {number}, from a later trialweb. Upgrade this one.")
    return msgspec.json.decode(content, type=kind)


def keep(content: bytes) -> str:
    return store(BytesIO(content), SUFFIX)


def named(sha256: str) -> str:
    return f"{sha256[:2]}/{sha256}{SUFFIX}"


def verified(name: str) -> IO[bytes]:
    try:
        file = default_storage.open(name)
    except FileNotFoundError:
        raise Damaged(name) from None
    if content_hash(file) != hash_of(name):
        file.close()
        raise Damaged(name)
    file.seek(0)
    return file


def read(name: str) -> bytes:
    with verified(name) as file:
        return file.read()
