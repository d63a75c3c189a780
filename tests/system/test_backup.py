"""From one machine to PostgreSQL and a bucket, and from there to a later version on one machine."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from zipfile import ZipFile

import pytest

from tests.server import MANAGE, environment
from tests.system.servers import postgresql, postgresql_programs, s3_server

LATER_MIGRATION = """
from django.db import migrations

class Migration(migrations.Migration):
    dependencies = [("cuts", "0001_initial")]
    operations = [migrations.RunSQL("UPDATE cuts_cut SET note = 'migrated'")]
"""
MIGRATE_THEN_RESTORE = """
import sys, django
from django.core.management import call_command
django.setup()
call_command("migrate", "audit")
call_command("restore", sys.argv[1])
"""
LATER_SETTINGS = "from trialweb.settings import *\nMIGRATION_MODULES = {'cuts': 'later_cuts'}"


def run(env, *arguments):
    done = subprocess.run(
        [sys.executable, *arguments], env=env, cwd=MANAGE.parent, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def later_version(folder):
    shutil.copytree(MANAGE.parent / "trialweb/cuts/migrations", folder / "later_cuts")
    (folder / "later_cuts/0002_later.py").write_text(LATER_MIGRATION)
    (folder / "later_settings.py").write_text(LATER_SETTINGS)
    return {"PYTHONPATH": str(folder), "DJANGO_SETTINGS_MODULE": "later_settings"}


def files_under(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}


def rows_of(database, query):
    with closing(sqlite3.connect(database)) as connection:
        return [[plain(value) for value in row] for row in connection.execute(query)]


def plain(value):
    """PostgreSQL orders the keys of JSON in its own way."""
    with suppress(TypeError, ValueError):
        return json.loads(value)
    return value


@pytest.mark.skipif(not postgresql_programs(), reason="PostgreSQL is not installed")
def test_a_backup_moves_between_databases_storages_and_versions_unchanged(folder):
    script, first, second = ("-m", "tests.system.backed_up"), folder / "first", folder / "second.zip"
    before = json.loads(run(environment(folder / "one"), *script, "fill", first))
    # Had a field that names a file been forgotten, its files would be lacking here.
    assert files_under(first / "files") == files_under(folder / "one/files")
    assert {"incoming", "inbox", "tables"} < {name.partition("/")[0] for name in files_under(first / "files")}
    with postgresql() as url, s3_server() as bucket:
        hospital = environment(folder / "hospital", DATABASE_URL=url) | bucket
        after = json.loads(run(hospital, *script, "restore", first))
        run(hospital, MANAGE, "backup", second)
    assert not (folder / "hospital/files").exists()
    assert len(before["tables"]) > 20
    assert "P1" in before["tables"]["patients.csv"]
    for name, table in before["tables"].items():
        assert after["tables"][name] == table, name
    assert after == before

    with ZipFile(second) as archive:
        for name in files_under(first / "files"):
            assert archive.read(f"files/{name}") == (first / "files" / name).read_bytes()
    # A database that was migrated and never used counts as empty.
    later = environment(folder / "later") | later_version(folder)
    run(later, "-c", MIGRATE_THEN_RESTORE, second)
    one, back = folder / "one/trialweb.sqlite3", folder / "later/trialweb.sqlite3"
    assert rows_of(back, "SELECT DISTINCT note FROM cuts_cut") == [["migrated"]]
    changed = {"cuts_cut", "accounts_user", "audit_chain", "audit_auditentry", "jobs_job"}
    for table in json.loads((first / "manifest.json").read_text())["tables"].keys() - changed:
        query = f"SELECT * FROM {table} ORDER BY 1"
        assert rows_of(back, query) == rows_of(one, query), table
    jobs = "SELECT id, state, arguments, created_at, finished_at FROM jobs_job ORDER BY id"
    assert rows_of(back, jobs) == rows_of(one, jobs)
    latest = rows_of(back, "SELECT action FROM audit_auditentry WHERE action LIKE 'backup%' ORDER BY id")
    assert latest == [["backup started"], ["backup restored"]] * 2
