"""Logs, metrics, the heartbeat and the wait for migrations."""

import io
import json
import logging
import subprocess
import sys
import threading
import warnings
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.core.management import call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.test import Client
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from analysis.errors import InputError
from tests.server import environment, free_port
from trialweb.jobs.broker import celery_app
from trialweb.jobs.models import Job, Queue, State
from trialweb.jobs.services import JobKind
from trialweb.server import logs
from trialweb.server.joining import wait_for_migrations
from workers.heartbeat import beat
from workers.runner import run_job

PLANTED = "Zebedee"
TOKEN = "t" * 32
PROBE, QUICK = JobKind("probe", Queue.LONG), JobKind("quick", Queue.SHORT)


@pytest.fixture
def lines(caplog):
    """What has been logged, as an installation would write it. None of it may hold the planted value."""
    for name in ("trialweb", "workers"):
        caplog.set_level(logging.INFO, name)
    handler = logging.StreamHandler(stream := io.StringIO())
    handler.setFormatter(logging.getLogger().handlers[0].formatter)
    logging.getLogger().addHandler(handler)
    yield lambda: [json.loads(line) for line in stream.getvalue().splitlines()]
    logging.getLogger().removeHandler(handler)
    assert PLANTED not in stream.getvalue()


def crash(*arguments, **options):
    try:
        raise FileNotFoundError(2, PLANTED, f"{PLANTED}.dcm")
    except OSError as error:
        error.add_note(PLANTED)
        raise KeyError(PLANTED) from error


def test_a_request_is_logged_by_its_route(cast, client, lines):
    client.get(f"/accounts/invitations/{PLANTED}/")
    client.get(f"/{PLANTED}.zip")
    client.generic(PLANTED, "/healthz", HTTP_HOST=PLANTED)
    client.get("/healthz")
    client.force_login(cast.manager)
    client.get(f"/trials/{cast.trial.pk}/jobs/?patient={PLANTED}", HTTP_REFERER=PLANTED)
    found = [(each["route"], each["ids"], each["status"]) for each in lines() if each["message"] == "Request"]
    assert found == [
        ("accounts/invitations/<str:secret>/", {}, 404),
        (None, {}, 404),
        (None, {}, 400),
        ("trials/<int:trial_id>/jobs/", {"trial_id": cast.trial.pk}, 200),
    ]


def test_a_crashing_view_is_logged_without_its_message_or_address(db, lines, monkeypatch):
    monkeypatch.setattr("trialweb.trials.models.Invitation.find", crash)
    Client(raise_request_exception=False).get(f"/accounts/invitations/{PLANTED}/?name={PLANTED}")
    error, request = lines()
    assert (error["level"], error["route"], request["status"]) == ("ERROR", request["route"], 500)
    assert "in crash" in error["traceback"] and error["traceback"].endswith("KeyError\n")
    assert "FileNotFoundError: No such file or directory" in error["traceback"]


def refuse(job, progress):
    raise InputError(PLANTED)


@pytest.mark.parametrize(
    ("run", "outcome"), [(crash, "error"), (refuse, "refused"), (lambda *_: lambda: PLANTED, "done")]
)
def test_a_job_is_logged_without_its_title_arguments_or_message(cast, lines, monkeypatch, run, outcome):
    monkeypatch.setitem(sys.modules, "workers.handlers.probe", SimpleNamespace(run=run))
    job = PROBE.enqueue(cast.patient(PLANTED), PLANTED, file=PLANTED)
    run_job(job.pk)
    started, *between, ended = lines()
    assert (started["job"], ended["kind"], ended["outcome"]) == (job.pk, "probe", outcome)
    assert ["in crash" in each["traceback"] for each in between] == [True] * (outcome == "error")


def test_libraries_warnings_and_threads_cannot_quote_data(lines, monkeypatch):
    monkeypatch.setattr(sys, "excepthook", None)
    monkeypatch.setattr(threading, "excepthook", None)
    with warnings.catch_warnings(action="always"):
        logs.capture_the_rest()
        warnings.warn(PLANTED, stacklevel=1)
        logging.captureWarnings(False)
    logging.getLogger("pydicom").warning("Bad value %s", PLANTED, extra={"value": PLANTED})
    logging.getLogger("waitress").error(f"Exception while serving /{PLANTED}")
    logs.logger.warning("%s gave %s", SimpleNamespace(code=PLANTED), ValueError(PLANTED))
    (thread := threading.Thread(target=crash)).start()
    thread.join()
    warned, *rest = (each["message"] for each in lines())
    assert warned.startswith(__file__) and warned.endswith("UserWarning")
    assert rest == ["Bad value %s", logs.WITHHELD, "SimpleNamespace gave ValueError", "Uncaught exception"]


def test_metrics_count_jobs_by_queue_and_kind(cast, client, settings):
    settings.METRICS_TOKEN = TOKEN
    old, new, crashed, refused, running = (PROBE.enqueue(cast.trial, PLANTED, n=n) for n in range(5))
    QUICK.enqueue(cast.trial, PLANTED, after=[old])
    Job.objects.filter(pk__in=[old.pk, running.pk]).update(ready_at=timezone.now() - timedelta(seconds=90))
    Job.objects.filter(pk=new.pk).update(ready_at=timezone.now())
    Job.objects.filter(pk=crashed.pk).update(state=State.FAILED)
    Job.objects.filter(pk=refused.pk).update(state=State.FAILED, retryable=False)
    Job.objects.filter(pk=running.pk).update(state=State.RUNNING)
    text = client.get("/metrics", HTTP_AUTHORIZATION=f"Bearer {TOKEN}").text
    samples = [each for family in text_string_to_metric_families(text) for each in family.samples]
    assert PLANTED not in text
    assert {(each.name, *sorted(each.labels.values())): each.value for each in samples if each.value} == {
        ("trialweb_queue_depth", "long", "probe"): 2,
        ("trialweb_queue_age_seconds", "long", "probe"): pytest.approx(100, abs=10),
        ("trialweb_jobs_waiting", "quick", "short"): 1,
        ("trialweb_jobs_running", "long", "probe"): 1,
        ("trialweb_jobs_failed", "long", "probe"): 1,
        ("trialweb_jobs_refused", "long", "probe"): 1,
    }


@pytest.mark.parametrize(
    ("token", "sent", "status"), [("", "Bearer ", 404), (TOKEN, "", 401), (TOKEN, "Bearer é", 401)]
)
def test_metrics_are_closed_without_the_token(cast, client, settings, token, sent, status):
    settings.METRICS_TOKEN = token
    client.force_login(cast.manager)
    assert client.get("/metrics", HTTP_AUTHORIZATION=sent).status_code == status


def test_there_is_no_heartbeat_without_the_broker(db, settings, tmp_path, monkeypatch):
    settings.BROKER_URL = f"redis://127.0.0.1:{free_port()}/0"
    monkeypatch.setattr("workers.heartbeat.celery_app", celery_app.__wrapped__)
    beat(tmp_path / "heartbeat")
    assert not (tmp_path / "heartbeat").exists()


def test_the_web_server_leaves_loopback_only_behind_a_proxy(monkeypatch):
    monkeypatch.setattr("trialweb.server.management.commands.serve.create_server", crash)
    with pytest.raises(InputError, match="TRIALWEB_PUBLIC_URL"):
        call_command("web", "--host", "0.0.0.0")


def test_processes_that_need_share_no_folder_must_share_a_key(tmp_path):
    bucket = {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "AWS_EC2_METADATA_DISABLED": "true"}
    bucket["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{free_port()}"
    variables = environment(tmp_path, STORAGE_URL="s3://trialweb/files") | bucket
    command = [sys.executable, "-m", "workers"]
    result = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1 and result.stderr.endswith("the same TRIALWEB_SECRET_KEY.\n")


def test_a_process_waits_until_the_database_is_migrated(db, lines, monkeypatch):
    recorder = MigrationRecorder(connection)
    last = recorder.migration_qs.filter(app="jobs").latest("name").name
    recorder.record_unapplied("jobs", last)
    migrating = SimpleNamespace(sleep=lambda seconds: recorder.record_applied("jobs", last))
    monkeypatch.setattr("trialweb.server.joining.time", migrating)
    wait_for_migrations()
    assert [each["message"] for each in lines()] == ["Waiting for `trialweb migrate`."]


def test_a_database_from_a_later_version_is_refused(db):
    wait_for_migrations()
    MigrationRecorder(connection).record_applied("jobs", "0999_later")
    with pytest.raises(InputError, match="later version"):
        wait_for_migrations()
