"""Fills an empty installation from a backup, made by this version or an older one on either database."""

import os
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import DataError, IntegrityError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import F

from analysis.errors import InputError
from trialweb import ties
from trialweb.accounts.models import User
from trialweb.audit.models import AuditEntry, Chain
from trialweb.audit.services import record_on_installation
from trialweb.audit.verifying import heads
from trialweb.backups import container, rows
from trialweb.backups.container import Backup, Manifest
from trialweb.backups.database import needs_migrating
from trialweb.jobs.models import Job, State
from trialweb.jobs.services import BACK_IN_THE_QUEUE
from trialweb.trials.models import Trial


def restore(source: Path, *, new_secret_key: bool = False, take_storage: bool = False) -> Manifest:
    with container.opened(source) as backup:
        manifest = backup.manifest
        tables = _tables_when_made(manifest)
        _refuse_unless_empty()
        if not take_storage:
            _refuse_anothers_storage()
        backup.check()
        key = "" if new_secret_key else _secret_key(backup)
        # Files come before the rows that name them, so that a restore which is cut short can be run again.
        _store_files(backup)
        default_storage.delete(ties.MARK)
        replaced = _clear_database()
        _migrate_to(manifest.migrations)
        if key:
            _keep_secret_key(key)
        conclude = partial(
            _conclude, f"{source.name}, with manifest {backup.digest}{replaced}", new_secret_key
        )
        # An older version's tables cannot take the last step until they are migrated.
        is_older = needs_migrating()
        with transaction.atomic():
            _load_rows(backup, tables)
            if not is_older:
                conclude()
    call_command("migrate", verbosity=0)
    if is_older:
        conclude()
    # A mark of its own, so that the original and this copy never take each other's storage for theirs.
    # It comes last, or a restore that was cut short would meet a mark that its database lacks.
    ties.adopt_storage()
    return manifest


@transaction.atomic
def _conclude(what: str, new_secret_key: bool) -> None:
    _requeue_jobs()
    record_on_installation("backup restored", what)
    if new_secret_key:
        ties.adopt_secret_key()


def _tables_when_made(manifest: Manifest) -> dict[str, rows.Table]:
    loader = MigrationLoader(None)
    if unknown := sorted(set(manifest.migrations) - set(loader.graph.nodes)):
        raise container.newer(manifest, f"it needs the migration {'.'.join(unknown[0])}")
    tables = rows.tables_of(loader.project_state(manifest.migrations).apps)
    for name in sorted(tables.keys() - rows.LEFT_OUT | manifest.tables.keys()):
        entry, table = manifest.tables.get(name), tables.get(name)
        if not (entry and table and set(entry.columns) == set(rows.fields_of(table))):
            raise InputError(f"The backup's table {name} is not as its migrations describe it.")
    return {name: tables[name] for name in manifest.tables}


def _refuse_unless_empty() -> None:
    present = connection.introspection.table_names()
    if any(each._meta.db_table in present and each._base_manager.exists() for each in (User, Trial)):
        raise InputError(
            "This installation has accounts or trials, and a restore never overwrites them. "
            "Use a new data folder or database."
        )


def _refuse_anothers_storage() -> None:
    has_trail = AuditEntry._meta.db_table in connection.introspection.table_names()
    if ties.storage_mark() not in ("", has_trail and ties.recorded(ties.STORAGE_ADOPTED)):
        raise InputError(
            "This file storage belongs to another database, and each would delete the other's uploads. Use a "
            "new data folder, bucket or prefix. If that database is lost or retired, pass --take-storage."
        )


def _secret_key(backup: Backup) -> str:
    """Second factors are encrypted with it. Empty if the environment has it, and the disk need not."""
    with backup.open(container.SECRET_KEY) as file:
        key = file.read().decode()
    if not settings.GIVEN_SECRET_KEY:
        return key
    if key != settings.SECRET_KEY:
        raise InputError(
            f"TRIALWEB_SECRET_KEY is not the key in the backup's file {container.SECRET_KEY}. Set it to "
            "that, or pass --new-secret-key, after which everyone's second factor must be set up again."
        )
    return ""


def _keep_secret_key(key: str) -> None:
    with NamedTemporaryFile("w", dir=settings.DATA_DIR, delete=False) as draft:
        draft.write(key)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(settings.DATA_DIR / "secret-key")


def _store_files(backup: Backup) -> None:
    for part in backup.manifest.sha256:
        if part.startswith(container.FILES):
            with backup.open(part) as file:
                default_storage.save(part.removeprefix(container.FILES), File(file))


def _clear_database() -> str:
    """A server that was started but never used has tables, perhaps newer ones, and the start of a trail."""
    loader, present = MigrationLoader(connection), connection.introspection.table_names()
    if not loader.applied_migrations:
        return ""
    _refuse_unless_empty()
    ends = heads() if Chain._meta.db_table in present else []
    state = loader.project_state([each for each in loader.applied_migrations if each in loader.graph.nodes])
    with connection.schema_editor() as editor:
        for name in {*rows.tables_of(state.apps), MigrationRecorder.Migration._meta.db_table} & set(present):
            editor.execute(editor.sql_delete_table % {"table": editor.quote_name(name)})
    return "".join(f", in place of the unused {end}" for end in ends)


def _migrate_to(migrations: list[tuple[str, str]]) -> None:
    """Only the last of them are targets, since Django would go back to one that it has passed."""
    executor = MigrationExecutor(connection)
    passed = {parent.key for each in migrations for parent in executor.loader.graph.node_map[each].parents}
    executor.migrate([each for each in migrations if each not in passed])


def _load_rows(backup: Backup, tables: dict[str, rows.Table]) -> None:
    for name, table in tables.items():
        entry = backup.manifest.tables[name]
        try:
            with backup.open(container.part_for(name)) as lines:
                rows.load(table, entry.columns, lines)
        except (DataError, IntegrityError) as error:
            raise InputError(
                f"This database refuses a row of {name}, so none was restored: {error}"
            ) from error
        if entry.last_id:
            rows.continue_after(table, entry.last_id)


def _requeue_jobs() -> None:
    """Their workers and messages stayed behind. The attempt that was cut short does not count."""
    Job.objects.filter(state=State.RUNNING).update(last_attempt=F("last_attempt") + 1)
    Job.objects.unfinished().update(**BACK_IN_THE_QUEUE)
