"""An administrator's slips, and what a killed process leaves behind."""

import errno
import gzip
import json
import os
import resource
import time
from contextlib import suppress
from io import BytesIO, StringIO
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.core.files.base import ContentFile, File
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from analysis.errors import InputError
from tests.web.rest.world import undone
from trialweb import ties
from trialweb.cuts import changes, files
from trialweb.cuts.ledger import Ledger
from trialweb.cuts.manifest import Manifest
from trialweb.data_folder import remove_abandoned_files
from trialweb.imports.services import start_import
from trialweb.jobs.commands import find_membership
from trialweb.server import configuration, joining
from trialweb.server.management.commands import serve
from trialweb.storage import StorageUnavailable, files_in, keep, scratch_file
from workers import sweep


@pytest.fixture(autouse=True)
def no_broker(monkeypatch):
    monkeypatch.setattr(joining.broker, "prepare_embedded", lambda: None)


def age(path, hours):
    os.utime(path, (0, time.time() - hours * 3600))


def test_another_secret_key_is_refused_until_it_is_adopted(settings, tmp_path):
    joining.settle_in()
    first, settings.SECRET_KEY = settings.SECRET_KEY, "another"
    for refused in (joining.settle_in, lambda: call_command("backup", tmp_path / "backup")):
        with pytest.raises(InputError, match="not the secret key"):
            refused()
    call_command("adopt", "secret-key", stdout=StringIO())
    joining.settle_in()
    settings.SECRET_KEY = first
    with pytest.raises(InputError, match="not the secret key"):
        joining.settle_in()


def test_a_worker_with_a_disk_of_its_own_is_refused(settings, tmp_path):
    joining.settle_in()
    own = settings.STORAGES["default"] | {"OPTIONS": {"location": tmp_path / "own"}}
    settings.STORAGES = settings.STORAGES | {"default": own}
    with pytest.raises(InputError, match="not the one that holds"):
        joining.settle_in()
    call_command("adopt", "storage", stdout=StringIO())
    joining.settle_in()


def test_a_command_that_lacks_the_servers_storage_stores_nothing(settings, tmp_path, cast):
    joining.settle_in()
    assert find_membership(cast.manager.username, cast.trial.name).user == cast.manager
    own = settings.STORAGES["default"] | {"OPTIONS": {"location": tmp_path / "own"}}
    settings.STORAGES = settings.STORAGES | {"default": own}
    with pytest.raises(InputError, match="not the one that holds"):
        call_command("intake", tmp_path / "own", user=cast.manager.username, trial=cast.trial.name)


def test_the_wrong_database_sweeps_no_files_away():
    with undone():
        joining.settle_in()
    age(default_storage.path(default_storage.save("inbox/a-dicom.zip", BytesIO(b"a study"))), 48)
    for refused in (joining.settle_in, sweep.tidy_the_storage):
        with pytest.raises(InputError, match="belongs to another database"):
            refused()
    assert files_in("inbox") == ["a-dicom.zip"]


def test_a_server_starts_while_the_storage_is_away(monkeypatch):
    def away(name):
        raise StorageUnavailable

    monkeypatch.setattr(ties, "stored_chunks", away)
    joining.settle_in()
    assert ties.recorded(ties.KEY_ADOPTED) and not ties.recorded(ties.STORAGE_ADOPTED)


def test_a_later_versions_database_is_neither_served_nor_vouched_for():
    MigrationRecorder(connection).record_applied("jobs", "0999_later")
    for refused in (serve.Command().migrate, lambda: call_command("verify")):
        with pytest.raises(InputError, match="later version"):
            refused()


def test_a_killed_processs_draft_goes_once_it_is_old(tmp_path, monkeypatch):
    class Killed(File):
        def chunks(self):
            yield b"half"
            raise SystemExit

    with monkeypatch.context() as patch, suppress(SystemExit):
        patch.setattr(Path, "unlink", lambda *_, **__: None)
        default_storage.save("ab/cd.npy", Killed(BytesIO()))
    (draft,) = (path for path in tmp_path.rglob("*") if path.is_file())
    sweep.tidy_the_storage()
    age(draft, 2)
    sweep.tidy_the_storage()
    assert not draft.exists()


@pytest.mark.parametrize("is_swept", [False, True])
def test_a_file_staged_by_a_long_job_is_stored_as_new(is_swept):
    with scratch_file() as file:
        file.write(b"voxels")
        file.flush()
        age(file.temporary_file_path(), 2)
        if is_swept:
            sweep.clear_temporary_files()
        stored = Path(default_storage.path(keep("inbox/a-0.npy", file)))
    assert stored.read_bytes() == b"voxels"
    assert time.time() - stored.stat().st_mtime < 60


def test_another_disk_that_fills_at_a_files_last_bytes_stores_nothing(monkeypatch):
    def across_disks(*_):
        raise OSError(errno.EXDEV, "Another disk")

    monkeypatch.setattr(os, "rename", across_disks)
    monkeypatch.setattr(os, "link", across_disks)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    with scratch_file() as file:
        file.write(bytes(2**22 + 100))
        file.flush()
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**22 + 50, usual[1]))
        try:
            with pytest.raises(OSError, match="too large"):
                keep("ab/cd.npy", file)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        assert files_in("ab") == files_in("drafts") == []
        assert default_storage.size(keep("ab/cd.npy", file)) == 2**22 + 100


def test_an_unpacked_upload_goes_after_a_day(tmp_path):
    for name, hours in (("in-use", 5), ("left", 25)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "Doe.rf").touch()
        age(tmp_path / name, hours)
    remove_abandoned_files(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["in-use"]


def test_a_table_that_outlived_its_import_goes(cast):
    source = start_import(cast.manager, cast.trial, [ContentFile(b"subject,arm\nP1,A", "arms.csv")])
    left, arriving = (default_storage.save(f"tables/{name}", BytesIO(b"Doe")) for name in "ab")
    for name in (left, in_use := source.files[0]["stored"]):
        age(default_storage.path(name), 2)
    sweep.tidy_the_storage()
    assert {f"tables/{name}" for name in files_in("tables")} == {in_use, arriving}


def test_the_storage_is_listed_once_a_minute(monkeypatch):
    clock, tidied = SimpleNamespace(now=0), []

    def sleep(seconds):
        clock.now += seconds
        if clock.now > 130:
            raise SystemExit

    monkeypatch.setattr(sweep, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep))
    monkeypatch.setattr(sweep, "sweep", lambda tidies: tidies and tidied.append(clock.now))
    with suppress(SystemExit):
        sweep.sweep_for_ever()
    assert tidied == [0, 60, 120]


@pytest.mark.parametrize(
    ("read", "pack"), [(Manifest.read, bytes), (Ledger.read, gzip.compress), (changes.Listing, bytes)]
)
def test_a_cut_in_a_later_format_is_refused(read, pack):
    with pytest.raises(InputError, match="format 2, from a later"):
        read(files.keep(pack(b'{"format": 2}')))


def test_a_comparison_states_its_format():
    assert json.loads(files.read(name := changes.keep([])))["format"] == 1
    assert changes.Listing(name).counts == dict.fromkeys(changes.KINDS, 0)


def test_a_secret_may_start_with_a_dollar_sign(monkeypatch):
    monkeypatch.setenv("TRIALWEB_SECRET_KEY", "$ecret")
    assert configuration.variable("SECRET_KEY") == "$ecret"


@pytest.mark.parametrize("password", ["hush#x", "hush/x", "hush?x", "1234/hush", "[hush"])
@pytest.mark.parametrize(
    ("read", "scheme"),
    [(configuration.postgresql, "postgresql"), (configuration.redis, "redis"), (configuration.mail, "smtp")],
)
def test_a_password_that_breaks_its_url_is_not_quoted(read, scheme, password):
    assert read(f"{scheme}://user:hush%23@localhost:5/0")
    with pytest.raises(InputError, match="Percent-encode") as refusal:
        read(f"{scheme}://user:{password}@localhost:5/0")
    assert "hush" not in str(refusal.value) and not refusal.value.__context__
