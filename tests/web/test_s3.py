"""Files in a bucket, on a real S3-compatible server."""

import hashlib
import os
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from io import BytesIO

import numpy as np
import pytest
from botocore.config import Config
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.urls import reverse

from analysis.errors import InputError
from tests.server import free_port
from tests.system.servers import s3_client, s3_server
from tests.web.cast import ball_volume, run_jobs
from tests.web.importing import imported
from tests.web.rest.world import token_of
from trialweb.file_cache import FileCache
from trialweb.jobs.models import Job
from trialweb.reads.exports import ImageExport
from trialweb.scans.services import scans_at
from trialweb.scans.uploads import discard_finished_uploads, upload_study
from trialweb.scans.voxels import load_slice
from trialweb.server.configuration import bucket
from trialweb.storage import (
    DamagedFile,
    StorageUnavailable,
    files_in,
    local_copy,
    remove_abandoned_drafts,
    store,
)
from workers.runner import run_job


@pytest.fixture(scope="module")
def variables():
    with s3_server() as variables:
        yield variables


@pytest.fixture
def use_bucket(variables, settings, monkeypatch, tmp_path):
    """Each test has a prefix of its own. Call it again to change an option."""
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    entry = bucket(f"s3://trialweb/{uuid.uuid4().hex}", tmp_path, "1")
    entry["OPTIONS"] |= {"endpoint_url": variables["AWS_ENDPOINT_URL"]}
    settings.FILE_UPLOAD_TEMP_DIR = tmp_path / "tmp"
    settings.FILE_UPLOAD_TEMP_DIR.mkdir()

    def use(**options):
        settings.STORAGES = settings.STORAGES | {"default": entry | {"OPTIONS": entry["OPTIONS"] | options}}

    use()
    return use


def away():
    once = Config(retries={"total_max_attempts": 1})
    return {"endpoint_url": f"http://127.0.0.1:{free_port()}", "client_config": once}


def on_disk(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_one_machine_copies_nothing(tmp_path):
    with local_copy(store(BytesIO(b"abc"), ".npy")) as path:
        assert on_disk(tmp_path) == [path]


def test_a_file_is_fetched_once_and_then_read_without_the_bucket(use_bucket):
    name = store(BytesIO(b"abc"), ".npy")
    with default_storage.open(name) as file:
        assert file.read() == b"abc"
    use_bucket(**away())
    with local_copy(name) as path:
        assert path.read_bytes() == b"abc"
        assert path.stat().st_mode & 0o077 == 0


def test_a_raw_upload_leaves_nothing_on_this_machine(use_bucket, tmp_path):
    name = default_storage.save("incoming/a", BytesIO(b"Doe^Jane"))
    with local_copy(name) as path:
        assert path.read_bytes() == b"Doe^Jane"
    with default_storage.open(name) as file:
        assert on_disk(tmp_path) == []
        assert file.read() == b"Doe^Jane"
    assert files_in("incoming") == ["a"]
    default_storage.delete(name)
    assert files_in("incoming") == []


def test_a_damaged_download_is_refused_and_not_cached(use_bucket, variables, tmp_path):
    name = store(BytesIO(b"abc"), ".npy")
    s3_client(variables).put_object(Bucket="trialweb", Key=f"{default_storage.location}/{name}", Body=b"abd")
    with pytest.raises(DamagedFile, match=name):
        default_storage.open(name)
    assert on_disk(tmp_path) == []


def test_a_missing_file_is_missing_even_beside_a_longer_name(use_bucket):
    default_storage.save("incoming/ab", BytesIO(b"x"))
    assert not default_storage.exists("incoming/a")
    for call in (default_storage.open, default_storage.get_modified_time):
        with pytest.raises(FileNotFoundError):
            call("incoming/a")


@pytest.mark.parametrize("fault", [away, lambda: {"bucket_name": "mistyped"}])
def test_an_outage_is_never_taken_for_a_missing_file(use_bucket, fault):
    use_bucket(**fault())
    calls = [default_storage.exists, default_storage.open, default_storage.get_modified_time, files_in]
    for call in [*calls, lambda name: default_storage.save(name, BytesIO(b"x"))]:
        with pytest.raises(StorageUnavailable):
            call("incoming/a")


@pytest.mark.parametrize(
    ("url", "size", "unset", "words"),
    [
        ("https://example.org/b", "1", "", "s3://BUCKET"),
        ("s3://key:secret@bucket", "1", "", "s3://BUCKET"),
        ("s3://bucket/../a", "1", "", "s3://BUCKET"),
        ("s3://bucket", "0", "", "TRIALWEB_CACHE_GB"),
        ("s3://bucket", "1", "AWS_SECRET_ACCESS_KEY", "needs AWS_ACCESS_KEY_ID"),
    ],
)
def test_wrong_settings_are_refused(monkeypatch, tmp_path, url, size, unset, words):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "" if name == unset else "given")
    with pytest.raises(InputError, match=words):
        bucket(url, tmp_path, size)


def test_scans_tables_and_exports_go_through_the_bucket(use_bucket, cast, tmp_path):
    lesion = cast.drawn(cast.patient(), {-5: 24})
    imported(cast, "subject,arm\nP1,A")
    export = ImageExport(lesion.read, lesion.measurements.get().timepoint)
    export.request()
    run_jobs()
    assert b"".join(export.download(export.job()).streaming_content).startswith(b"PK")
    volume = ball_volume(12, seed=99)
    (waiting,) = cast.entry(volume).scans
    for index in (0, len(volume.voxels) // 2, len(volume.voxels) - 1):
        np.testing.assert_array_equal(load_slice(waiting, index), volume.voxels[index])
    discard_finished_uploads()
    assert files_in("incoming") == []
    assert all(hashlib.sha256(path.read_bytes()).hexdigest() == path.stem for path in on_disk(tmp_path))


def test_an_outage_postpones_a_job_and_answers_a_request_with_503(use_bucket, cast, client, tmp_path):
    timepoint = cast.timepoint(cast.patient(), -5)
    job = upload_study(cast.coordinator, timepoint, cast.study(timepoint))
    use_bucket(**away())
    run_job(job.pk)
    job.refresh_from_db()
    assert (job.state, job.message) == ("queued", "Waiting for the file storage, which cannot be reached.")
    use_bucket()
    run_job(job.pk)
    scan = scans_at(timepoint).get()

    use_bucket(**away(), cache_folder=tmp_path / "empty")
    client.force_login(cast.manager)
    client.raise_request_exception = False
    page = client.get(
        reverse("scan-thumbnail", args=[cast.trial.pk, scan.pk]), headers={"Accept": "text/html"}
    )
    assert page.status_code == 503
    assert "file storage cannot be reached" in page.text
    answer = client.post(
        f"/api/v1/trials/{cast.trial.pk}/imports",
        {"files": ContentFile(b"subject,arm\nP1,A", "arms.csv")},
        headers={"Authorization": f"Bearer {token_of(cast.manager, cast.trial)}"},
    )
    assert answer.status_code == 503
    assert "file storage cannot be reached" in answer.json()["detail"]
    assert not Job.objects.filter(kind="import_tables").exists()


def test_an_upload_that_a_killed_process_began_is_cleared_from_the_bucket(use_bucket, variables, monkeypatch):
    client, ours = s3_client(variables), f"{default_storage.location}/incoming/a"
    for key in (ours, "elsewhere/a"):
        client.create_multipart_upload(Bucket="trialweb", Key=key)
    for days, kept in ((100_000, {ours, "elsewhere/a"}), (0, {"elsewhere/a"})):
        monkeypatch.setattr("trialweb.s3.LONGEST_UPLOAD", timedelta(days))
        remove_abandoned_drafts()
        assert {each["Key"] for each in client.list_multipart_uploads(Bucket="trialweb")["Uploads"]} == kept


def holding(cache, name):
    return cache.holding(name, lambda file: file.write(name.encode() * 10))


def test_the_cache_drops_what_was_used_longest_ago_but_nothing_in_use(tmp_path):
    cache = FileCache(tmp_path, 30)
    with holding(cache, "a"):
        for name in "bcbd":
            with holding(cache, name):
                time.sleep(0.02)
    assert sorted(os.listdir(tmp_path)) == ["a", "b", "d"]  # noqa: PTH208


def test_readers_at_once_share_one_download_over_a_killed_ones_draft(tmp_path):
    (tmp_path / "a.part").write_bytes(b"left by a killed process")
    downloads = []

    def download(file):
        downloads.append(file.write(b"abc"))
        time.sleep(0.05)

    def read(_):
        with FileCache(tmp_path, 100).holding("a", download) as path:
            return path.read_bytes()

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(read, range(8))) == {b"abc"}
    assert len(downloads) == 1


def test_a_cache_that_is_too_small_still_gives_everyone_whole_files(tmp_path):
    def read(number):
        name = hashlib.sha256(bytes([number % 5])).hexdigest()
        with holding(FileCache(tmp_path, 1), name) as path:
            return path.read_text() == name * 10

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(read, range(100)))
