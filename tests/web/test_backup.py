"""What a backup holds, what a restore refuses, and the check of stored files."""

import errno
import hashlib
import json
import re
from io import BytesIO, StringIO
from pathlib import Path

import pytest
from django.apps import apps
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command
from django.db import connection, models

from analysis.errors import InputError
from tests.web.cast import Cast, run_jobs
from tests.web.rest.world import undone
from trialweb import ties
from trialweb.audit.models import AuditEntry
from trialweb.backups import container, making, restoring
from trialweb.backups.making import back_up
from trialweb.backups.named_files import FIELDS, waiting_files
from trialweb.backups.restoring import restore
from trialweb.jobs import leases
from trialweb.jobs.models import Job
from trialweb.scans.models import Scan
from trialweb.scans.uploads import discard_finished_uploads, upload_study
from trialweb.storage import store


def test_every_field_that_could_name_a_file_is_accounted_for():
    """By its name, or by the length that such fields have."""
    suspects = {
        (model, field.name)
        for model in apps.get_models()
        for field in model._meta.local_concrete_fields
        if model.__module__.startswith("trialweb") and not field.is_relation
        if re.search(r"(^|_)(file|path)s?$", field.name)
        or field.max_length == 100
        or isinstance(field, models.FileField)
    }
    waiting = {(apps.get_model("imports.Import"), "files")}
    assert suspects == {(model, name) for model, names in FIELDS.items() for name in names} | waiting


def pending_upload(cast, code="P1"):
    timepoint = cast.timepoint(cast.patient(code), -5)
    return upload_study(cast.coordinator, timepoint, cast.study(timepoint))


def with_a_file(cast):
    cast.featured(cast.timepoint(cast.patient(), -5), 20, (1, 1, 1))
    name = store(BytesIO(b"some voxels"), ".npy")
    for model, field in ((Scan, "volume_file"), (apps.get_model("reads.Mask"), "file")):
        models.QuerySet(model).update(**{field: name})
    return name


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.write_bytes(b"changed"), "no longer matches its hash"),
        (Path.unlink, "is missing"),
        (lambda path: (path.unlink(), path.mkdir()), "cannot be read"),
    ],
)
def test_a_faulty_file_is_named_by_verify_and_stops_a_backup(cast, tmp_path, spoil, words):
    name = with_a_file(cast)
    call_command("verify", stdout=StringIO(), stderr=StringIO())
    spoil(Path(default_storage.path(name)))
    with pytest.raises(CommandError, match="1 fault found"):
        call_command("verify", stdout=StringIO(), stderr=(said := StringIO()))
    assert f"{name} {words}" in said.getvalue()
    with pytest.raises(InputError, match=f"{name} {words}"):
        back_up(tmp_path / "backup")
    assert not list(tmp_path.glob("backup*"))
    manifest = back_up(tmp_path / "backup", despite_damage=True)
    assert len(manifest.faults) == 1
    assert f"files/{name}" not in manifest.sha256
    assert not (tmp_path / "backup/files" / name).exists()


def test_a_full_disk_under_a_backup_is_not_taken_for_damage(cast, tmp_path, monkeypatch):
    def add(draft, part, chunks):
        if part.startswith("files/"):
            raise OSError(errno.ENOSPC, "No space left")

    with_a_file(cast)
    monkeypatch.setattr(container.Draft, "add", add)
    with pytest.raises(InputError, match=r"failed: .*No space left"):
        call_command("backup", tmp_path / "backup", "--despite-damage")
    assert not list(tmp_path.glob("backup*"))


def test_verify_finds_damage_to_the_database_itself(cast):
    """An index that no longer agrees with its table."""
    with connection.cursor() as cursor:
        cursor.execute("CREATE INDEX spoilt ON accounts_user (username)")
        cursor.execute("PRAGMA writable_schema = ON")
        cursor.execute(
            "UPDATE sqlite_master SET sql = replace(sql, 'username', 'email') WHERE name = 'spoilt'"
        )
        cursor.execute("PRAGMA writable_schema = RESET")
    with pytest.raises(CommandError, match="found"):
        call_command("verify", stdout=StringIO(), stderr=(said := StringIO()))
    assert "The database is damaged" in said.getvalue()


def test_a_backup_is_private_audited_and_replaces_nothing(cast, client, tmp_path):
    client.force_login(cast.manager)
    job = pending_upload(cast)
    manifest = back_up(folder := tmp_path / "backup")
    back_up(archive := tmp_path / "backup.zip")
    assert all(path.stat().st_mode & 0o077 == 0 for path in (archive, folder, *folder.rglob("*")))
    assert f"files/{job.arguments['upload']}" in manifest.sha256
    assert "django_session" not in manifest.tables
    digest = hashlib.sha256((folder / "manifest.json").read_bytes()).hexdigest()
    assert AuditEntry.objects.filter(action="backup made", subject__contains=digest).exists()
    for taken in (folder, archive):
        with pytest.raises(InputError, match="never replaces"):
            back_up(taken)
    with pytest.raises(InputError, match="has accounts or trials"):
        restore(folder)


def test_an_upload_that_is_taken_in_during_a_backup_is_not_lost(cast, tmp_path, monkeypatch):
    pending_upload(cast)

    def overtaken():
        found = waiting_files()
        run_jobs()
        discard_finished_uploads()
        return found

    monkeypatch.setattr(making, "waiting_files", overtaken)
    manifest = back_up(tmp_path / "backup")
    assert not manifest.faults
    assert f"files/{Scan.objects.get().volume_file}" in manifest.sha256
    assert not any("incoming" in part for part in manifest.sha256)


def test_a_job_that_was_running_runs_again(cast):
    job = leases.claim(pending_upload(cast).pk)
    restoring._requeue_jobs()
    run_jobs()
    assert Job.objects.get(pk=job.pk).state == "succeeded"


@pytest.fixture
def made(tmp_path):
    """Makes a backup of an installation, which is then empty again."""

    def make(name="backup"):
        with undone():
            with_a_file(Cast())
            back_up(tmp_path / name)
        return tmp_path / name

    return make


def test_a_damaged_folder_is_refused_by_the_name_of_its_part(made):
    folder = made()
    stored = next((folder / "files").rglob("*.npy"))
    for path in (folder / "rows/trials_patient.jsonl", stored, folder / "manifest.json"):
        whole = path.read_bytes()
        path.write_bytes(whole[:-1])
        with pytest.raises(InputError, match=f"damaged: .*{path.name} does not match"):
            restore(folder)
        path.unlink()
        with pytest.raises(InputError, match=f"damaged: .*{path.name} is missing"):
            restore(folder)
        path.write_bytes(whole)


def test_a_damaged_zip_is_refused(made):
    archive = made("backup.zip")
    whole = archive.read_bytes()
    for content, words in [
        (whole[:-100], "cut short"),
        (whole.replace(b"some voxels", b"some pixels"), "npy"),
    ]:
        archive.write_bytes(content)
        with pytest.raises(InputError, match=words):
            restore(archive)


def test_a_newer_or_foreign_manifest_is_refused(made):
    folder = made()
    manifest = json.loads((folder / "manifest.json").read_text())
    for change, words in [
        ({"format": 2, "trialweb": "9.0", "tables": 1}, r"newer trialweb \(9.0\): it has format 2"),
        ({"migrations": [*manifest["migrations"], ["cuts", "0099_later"]]}, "newer .* cuts.0099_later"),
        ({"tables": {}}, "is not as its migrations describe it"),
        ({"sha256": {"files/../outside": "0"}}, "manifest.json is not valid"),
    ]:
        text = json.dumps(manifest | change).encode()
        (folder / "manifest.json").write_bytes(text)
        (folder / "manifest.sha256").write_text(hashlib.sha256(text).hexdigest())
        with pytest.raises(InputError, match=words):
            restore(folder)


def test_a_restore_leaves_the_storage_of_another_database_alone(made):
    folder = made()
    with undone():
        ties.adopt_storage()
    with pytest.raises(InputError, match="--take-storage"):
        restore(folder)


def test_another_secret_key_is_refused(made, settings):
    folder = made()
    settings.SECRET_KEY = settings.GIVEN_SECRET_KEY = "another"
    with pytest.raises(InputError, match="--new-secret-key"):
        restore(folder)
