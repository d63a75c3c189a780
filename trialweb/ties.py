"""A database goes with one secret key and one file storage, and its audit trail records which.

With another key, a process would miss lock-outs and encrypt second factors that no other can read. With
another storage, it would keep files where no other finds them, and sweep away another database's.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.utils.crypto import salted_hmac

from analysis.errors import InputError
from trialweb.audit.models import INSTALLATION, AuditEntry, Chain
from trialweb.audit.services import record_on_installation
from trialweb.storage import stored_chunks

# Actions in the trail, the name of a stored file and the fingerprint below are a stored format.
KEY_ADOPTED, STORAGE_ADOPTED, MARK = "secret key adopted", "file storage adopted", "installation"


def tie_secret_key() -> None:
    """The first process to start gives the database its key."""
    with _first_time(KEY_ADOPTED) as is_first:
        if is_first:
            adopt_secret_key()
    check_secret_key()


def tie_storage() -> None:
    with _first_time(STORAGE_ADOPTED) as is_first:
        if is_first and not storage_mark():
            adopt_storage()
    check_storage()


def check_secret_key() -> None:
    if recorded(KEY_ADOPTED) not in ("", _key_fingerprint()):
        raise InputError(
            "This is not the secret key that the database goes with. Set TRIALWEB_SECRET_KEY as on its other "
            "machines, or put back the data folder's file secret-key. To change the key, run `trialweb adopt "
            "secret-key`, after which everyone's second factor must be set up again."
        )


def check_storage() -> None:
    if recorded(STORAGE_ADOPTED) != (mark := storage_mark()):
        fault = "belongs to another database" if mark else "is not the one that holds this database's files"
        raise InputError(
            f"This file storage {fault}. Check TRIALWEB_DATABASE_URL, TRIALWEB_DATA_DIR and "
            "TRIALWEB_STORAGE_URL. If they are right, run `trialweb adopt storage`."
        )


def adopt_secret_key() -> None:
    record_on_installation(KEY_ADOPTED, _key_fingerprint())


def adopt_storage() -> None:
    mark = secrets.token_hex(16)
    default_storage.save(MARK, ContentFile(mark.encode()))
    record_on_installation(STORAGE_ADOPTED, mark)


def storage_mark() -> str:
    try:
        return b"".join(stored_chunks(MARK)).decode(errors="replace")
    except FileNotFoundError:
        return ""


def recorded(action: str) -> str:
    entries = AuditEntry.objects.filter(chain=INSTALLATION, action=action)
    return entries.order_by("-number").values_list("subject", flat=True).first() or ""


def _key_fingerprint() -> str:
    return salted_hmac("key fingerprint", "", algorithm="sha256").hexdigest()[:16]


@contextmanager
def _first_time(action: str) -> Iterator[bool]:
    """Of processes that start together, one comes first."""
    if recorded(action):
        yield False
        return
    with transaction.atomic():
        Chain.objects.select_for_update().get_or_create(pk=INSTALLATION)
        yield not recorded(action)
