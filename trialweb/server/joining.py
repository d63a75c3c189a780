"""How a web server, worker or sweep starts as a service of its own, perhaps on its own machine."""

import logging
import threading
import time

from django.conf import settings
from django.db import DatabaseError, connection

from analysis.errors import InputError
from trialweb import ties
from trialweb.backups.database import needs_migrating, reporting_failure
from trialweb.data_folder import remove_abandoned_files
from trialweb.jobs import broker
from trialweb.storage import StorageUnavailable

POLL_SECONDS = 1
TIDY_SECONDS = 10 * 60

logger = logging.getLogger(__name__)


def join_installation() -> None:
    if settings.LACKS_SHARED_KEY:
        raise InputError(
            "With TRIALWEB_STORAGE_URL, processes need not share a data folder, and each would make its own "
            "secret key. Give them all the same TRIALWEB_SECRET_KEY."
        )
    wait_for_migrations()
    settle_in()
    # The sweep may be on another machine, and cannot clear this one's.
    threading.Thread(target=_clear_temporary_files, daemon=True).start()


def settle_in() -> None:
    """The steps between a migrated database and work."""
    with reporting_failure("Cannot start"):
        ties.tie_secret_key()
        try:
            ties.tie_storage()
        except StorageUnavailable:
            # Most pages and jobs need no file, and the sweep asks again before it deletes any.
            logger.warning("Starting without the file storage, which cannot be reached.")
    if broker.is_embedded():
        broker.prepare_embedded()


def wait_for_migrations() -> None:
    reported = ""
    while obstacle := _obstacle():
        if obstacle != reported:
            logger.warning("Waiting for %s.", reported := obstacle)
        time.sleep(POLL_SECONDS)


def _obstacle() -> str:
    try:
        return "`trialweb migrate`" if needs_migrating() else ""
    except DatabaseError:
        connection.close()
        return "the database, which is unreachable or refuses the password"


def _clear_temporary_files() -> None:
    while True:
        remove_abandoned_files(settings.FILE_UPLOAD_TEMP_DIR)
        time.sleep(TIDY_SECONDS)
