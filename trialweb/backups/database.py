"""Whether the database is one that this version can work on."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from analysis.errors import InputError


def needs_migrating() -> bool:
    """Django itself would work on a later version's tables without a word."""
    executor = MigrationExecutor(connection)
    loader = executor.loader
    replaced = {each for migration in loader.replacements.values() for each in migration.replaces}
    unknown = loader.applied_migrations.keys() - loader.disk_migrations.keys() - replaced
    if any(app in loader.migrated_apps for app, _ in unknown):
        raise InputError("The database was migrated by a later version of trialweb. Upgrade this one too.")
    return bool(executor.migration_plan(loader.graph.leaf_nodes()))


def require_this_version() -> None:
    if not connection.introspection.table_names():
        raise InputError(f"There is no database. The data folder is {settings.DATA_DIR}.")
    if needs_migrating():
        raise InputError(
            "An earlier version of trialweb last migrated this database. "
            "Use that version, or run `trialweb migrate`."
        )


def database_faults() -> Iterator[str]:
    """Damage to SQLite's file shows only where it is read. PostgreSQL's files are its server's concern."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA integrity_check(10)")
            yield from (f"The database is damaged: {each}" for (each,) in cursor.fetchall() if each != "ok")


@contextmanager
def reporting_failure(what: str) -> Iterator[None]:
    """A disk, a bucket or a database that fails is no fault of the program's."""
    try:
        yield
    except (OSError, DatabaseError) as error:
        raise InputError(f"{what}: {error}") from error
