"""Errors that are no fault of the request or job that met them, and that pass."""

import errno
from collections.abc import Iterator

from django.db import InterfaceError, OperationalError

DISK_FULL = (
    "The server's disk is full, so this was not saved. Everything saved earlier is safe. "
    "Ask the administrator to make room, then try again."
)
DATABASE_AWAY = (
    "The database is not answering. Try again in a minute, and first check whether your change was saved."
)
WAITING_FOR_ROOM = "The server's disk is full. This job goes on by itself once there is room."
POSTGRESQL_DISK_FULL = "53100"


def is_disk_full(error: BaseException | None) -> bool:
    return any(
        (isinstance(each, OSError) and each.errno in (errno.ENOSPC, errno.EDQUOT))
        or getattr(each, "sqlite_errorname", "") == "SQLITE_FULL"
        or getattr(each, "sqlstate", "") == POSTGRESQL_DISK_FULL
        for each in _with_causes(error)
    )


def is_database_away(error: BaseException | None) -> bool:
    return isinstance(error, OperationalError | InterfaceError)


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
