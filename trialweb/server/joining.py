"""How a web server, worker or sweep starts as a service of its own, perhaps on its own machine."""

import logging
import threading
import time

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from analysis.errors import InputError
from trialweb.data_folder import remove_abandoned_files
from trialweb.jobs import broker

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
    if broker.is_embedded():
        broker.prepare_embedded()
    # The sweep may be on another machine, and cannot clear this one's.
    threading.Thread(target=_clear_temporary_files, daemon=True).start()


def wait_for_migrations() -> None:
    reported = ""
    while obstacle := _obstacle():
        if obstacle != reported:
            logger.warning("Waiting for %s.", reported := obstacle)
        time.sleep(POLL_SECONDS)


def _obstacle() -> str:
    try:
        executor = MigrationExecutor(connection)
    except DatabaseError:
        connection.close()
        return "the database, which is unreachable or refuses the password"
    loader = executor.loader
    unknown = loader.applied_migrations.keys() - loader.disk_migrations.keys()
    if any(app in loader.migrated_apps for app, _ in unknown):
        raise InputError("The database was migrated by a later version of trialweb. Upgrade this one too.")
    return "`trialweb migrate`" if executor.migration_plan(loader.graph.leaf_nodes()) else ""


def _clear_temporary_files() -> None:
    while True:
        remove_abandoned_files(settings.FILE_UPLOAD_TEMP_DIR)
        time.sleep(TIDY_SECONDS)
