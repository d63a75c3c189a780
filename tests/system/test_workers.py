"""Real workers, held in the middle of a job by the `gated` handler."""

import fcntl
import os
import signal
import sqlite3
from contextlib import closing
from datetime import datetime

import pytest

from tests.server import MANAGE, run_command, running, wait_until

GATED = {"DJANGO_SETTINGS_MODULE": "tests.system.gated_settings", "PYTHONPATH": str(MANAGE.parent)}
ENQUEUE = """
from trialweb.jobs.services import JobKind
trial = Trial.objects.get_or_create(name="Gated")[0]
for name, queue in {queues!r}.items():
    JobKind("gated", queue).enqueue(trial, name, name=name)
"""
LEASE_SECONDS = 4


@pytest.fixture
def server(folder):
    with running(
        folder, "serve", "--workers", "1", variables=GATED, JOB_LEASE_SECONDS=LEASE_SECONDS
    ) as server:
        yield server


def enqueue(server, **queues):
    result = run_command(server.data_dir, "shell", "-c", ENQUEUE.format(queues=queues))
    assert result.returncode == 0, result.stderr


def query(server, sql):
    with closing(sqlite3.connect(server.data_dir / "trialweb.sqlite3")) as database:
        database.row_factory = sqlite3.Row
        return database.execute(sql).fetchall()


def jobs(server):
    return {row["title"]: row for row in query(server, "SELECT * FROM jobs_job")}


def worker_of(server, name):
    return int(
        wait_until(lambda: (pid := jobs(server)[name]["message"]).isdigit() and pid, 60, f"{name} to start")
    )


def finish(server, *names):
    for name in names:
        (server.data_dir.parent / f"{name}.open").touch()
    wait_until(
        lambda: all(jobs(server)[name]["state"] == "succeeded" for name in names), 60, f"{names} to end"
    )


def has_ended(folder, pid):
    with (folder / f"{pid}.alive").open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True


def test_a_short_job_passes_long_ones_which_keep_their_lease(server):
    def time_held():
        job = jobs(server)["a"]
        return datetime.fromisoformat(job["lease_until"]) - datetime.fromisoformat(job["started_at"])

    enqueue(server, a="long", b="long")
    worker_of(server, "a")
    enqueue(server, quick="short")
    finish(server, "quick")
    assert [jobs(server)[name]["state"] for name in "ab"] == ["running", "queued"]
    wait_until(lambda: time_held().total_seconds() > 2.5 * LEASE_SECONDS, 30, "the lease to be renewed")
    finish(server, "a", "b")
    assert jobs(server)["a"]["attempt"] == 1


def test_a_worker_that_is_asked_to_stop_first_finishes_its_job(server, folder):
    enqueue(server, a="long")
    worker = worker_of(server, "a")
    os.kill(worker, signal.SIGTERM)
    finish(server, "a")
    wait_until(lambda: has_ended(folder, worker), 15, "the worker to end")
    assert jobs(server)["a"]["attempt"] == 1


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "stopped"])
def test_busy_and_idle_workers_end_with_the_server(server, folder, stop):
    enqueue(server, a="long")
    busy = worker_of(server, "a")
    enqueue(server, quick="short")
    idle = worker_of(server, "quick")
    finish(server, "quick")
    assert not has_ended(folder, busy) and not has_ended(folder, idle)
    server.process.send_signal(stop)
    wait_until(lambda: has_ended(folder, busy) and has_ended(folder, idle), 15, "the workers to end")
