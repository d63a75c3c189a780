"""The demo from start to predictions: on SQLite with an interruption, and on PostgreSQL and Redis."""

import re
import shutil
import time
from collections import Counter
from contextlib import ExitStack
from html import unescape
from types import SimpleNamespace

import psycopg
import pytest

from tests.server import MANAGE, free_port, running, wait_until
from tests.system.demo import (
    ACCOUNTS,
    PATIENTS,
    coordinator,
    demo,
    table,
    wait_for_patients,
    wait_for_predictions,
)
from tests.system.servers import postgresql, postgresql_programs, redis_server
from trialweb.exports import TABLES

# Two for every five. They are too few to train on, which keeps this quick.
BREAST_PATIENTS = 10
ULTRASOUND_TABLES = ("ultrasound", "ultrasound-changes")
# A trial this small may have too few events for them, or nobody to leave out.
MAY_BE_EMPTY = ("left-out", "calibration", "added-value")
# These need ultrasound, which the CT trial lacks.
NOT_FOR_CT = (*ULTRASOUND_TABLES, "weekly-accuracy", "weekly-survival", "second-scanner")
# These need a central review, or a second read.
NOT_FOR_CT += (
    "queries",
    "signatures",
    "adjudications",
    "reader-agreement",
    "site-discordance",
    "reader-workload",
)
PAGES = ("patients/", "", "compare/", "models/", "jobs/", "export/", "audit/", "members/", "settings/")


def check_ultrasound(visitor):
    def finished():
        time.sleep(0.5)
        activity = visitor.json("/trials/2/activity.json")
        assert not activity["failed"], "a job failed"
        return not activity["unfinished"]

    wait_until(finished, 120, "the ultrasound trial to finish")
    assert all("simulated" in visitor.read(f"/trials/2/{page}").lower() for page in PAGES)
    recordings, changes = (table(visitor, name, trial=2) for name in ULTRASOUND_TABLES)
    scanners = Counter(row["scanner"] for row in recordings)
    assert scanners == {"Scanner A": 4 * BREAST_PATIENTS, "Scanner B": 16}
    assert len(changes) == len(recordings) * 3 // 4
    assert all(row["mbf"] is not None for row in changes)


def browse(visitor):
    """Fetch the main pages, a patient's pictures and every table."""
    pages = [visitor.read(f"/trials/1/{page}") for page in PAGES]
    patient = visitor.read(re.search(r"/trials/1/patients/\d+/", pages[0])[0])
    assert all("simulated" in page.lower() for page in (*pages, patient))
    for pattern in (r'/trials/1/timepoints/\d+/(?=["?#])', r'/trials/1/findings/\d+/picture.png[^"]*'):
        visitor.read(unescape(re.search(pattern, patient)[0]))
    for image in ("scans/1/slices/0/0", "scans/1/thumbnail.png", "masks/1/runs.json"):
        visitor.read(f"/trials/1/{image}")
    tables = {name: table(visitor, name) for name in TABLES}
    for name, rows in tables.items():
        assert visitor.read(f"/api/v1/trials/1/{name}?format=csv").count("\n") > len(rows), name
        assert rows or name in MAY_BE_EMPTY + NOT_FOR_CT, name
    return tables


def comparable(rows):
    """Without what depends on which patient was enrolled first: row order and ids."""
    return sorted(({name: row[name] for name in row if name != "model_id"} for row in rows), key=str)


@pytest.fixture(scope="module")
def on_sqlite(finished_demo):
    """Started once more, with the web process listing what it imports."""
    with finished_demo.copy() as folder, demo(folder, launcher=("-X", "importtime", MANAGE)) as server:
        visitor = coordinator(server)
        tables, trials = browse(visitor), visitor.json("/api/v1/trials")["count"]
        return SimpleNamespace(tables=tables, trials=trials, output=server.output)


def test_an_interrupted_demo_is_reused_and_finishes(finished_demo, on_sqlite):
    assert finished_demo.interrupted_at < PATIENTS
    assert "reused" in finished_demo.output and on_sqlite.trials == 1
    codes = sorted(row["patient"] for row in on_sqlite.tables["patients"])
    assert codes == [f"SIM-{number:03}" for number in range(1, PATIENTS + 1)]
    assert len({row["patient"] for row in on_sqlite.tables["predictions"] if row["out_of_fold"]}) >= 20
    assert "Traceback" not in finished_demo.output + on_sqlite.output


def test_a_second_start_prints_only_the_passwords_that_still_work(finished_demo):
    assert [password in finished_demo.output for password in finished_demo.passwords] == [True, False, True]


def test_demo_passwords_differ_by_account_and_installation(finished_demo, folder):
    with running(folder, "demo", "--workers", "0") as other:
        assert len({*finished_demo.passwords, *map(other.password, ACCOUNTS)}) == 6


def test_the_web_process_imports_no_heavy_imaging_library(finished_demo, on_sqlite):
    output = finished_demo.output + on_sqlite.output
    imported = set(re.findall(r"^import time:.*\| +(\w+)", output, re.MULTILINE))
    assert "django" in imported and not imported & {"radiomics", "SimpleITK"}


@pytest.mark.skipif(
    not (shutil.which("redis-server") and postgresql_programs()),
    reason="PostgreSQL or Redis is not installed",
)
def test_postgresql_and_redis_give_the_same_results_through_a_redis_restart(on_sqlite, folder):
    port = free_port()
    with postgresql() as database, ExitStack() as broker:
        broker.enter_context(redis_server(folder, port))
        with demo(
            folder, "ultrasound", DATABASE_URL=database, BROKER_URL=f"redis://127.0.0.1:{port}/0"
        ) as server:
            visitor = coordinator(server)
            wait_for_patients(visitor, 8)
            broker.close()
            wait_until(lambda: visitor.json("/healthz")["queue_age_seconds"] >= 5, 60, "the queue to age")
            assert len(table(visitor, "patients")) < PATIENTS
            broker.enter_context(redis_server(folder, port))
            wait_for_predictions(visitor)
            tables = browse(visitor)
            check_ultrasound(visitor)
        with psycopg.connect(database) as connection:
            outcomes = connection.execute("SELECT DISTINCT state, attempt FROM jobs_job").fetchall()
    assert outcomes == [("succeeded", 1)]
    assert list(server.data_dir.glob("*.sqlite3")) == []
    for name in ("patients", "calls", "endpoints", "features", "predictions"):
        assert comparable(tables[name]) == comparable(on_sqlite.tables[name]), name
