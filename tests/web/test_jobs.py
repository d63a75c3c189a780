"""A job's life, one step at a time, with a handler that each test writes."""

import errno
import sys
import threading
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.core.exceptions import PermissionDenied
from django.db import OperationalError, transaction
from django.http import Http404
from django.utils import timezone

from analysis.errors import InputError
from tests.server import wait_until
from trialweb.audit.models import AuditEntry
from trialweb.jobs import broker, leases
from trialweb.jobs.models import Job, Queue, State
from trialweb.jobs.outages import DATABASE_AWAY, DISK_FULL, WAITING_FOR_ROOM
from trialweb.jobs.services import JobKind, retry, send
from trialweb.trials.models import Site
from workers.runner import UNEXPECTED, run_job

PROBE = JobKind("probe", Queue.LONG)


@pytest.fixture
def handler(monkeypatch):
    """Its `run` can be replaced. The result it stores is a site."""
    module = SimpleNamespace(run=lambda job, progress: lambda: store_result(job))
    monkeypatch.setitem(sys.modules, "workers.handlers.probe", module)
    return module


@pytest.fixture
def committed(django_capture_on_commit_callbacks):
    return lambda: django_capture_on_commit_callbacks(execute=True)


@pytest.fixture
def job(cast, handler):
    return PROBE.enqueue(cast.trial, "First", number=1)


@pytest.fixture
def later(monkeypatch):
    def move_clock(seconds):
        then = timezone.now() + timedelta(seconds=seconds)
        monkeypatch.setattr(timezone, "now", lambda: then)

    return move_clock


def store_result(job):
    Site.objects.create(trial=job.trial, name=f"attempt {job.attempt}")


def results():
    return list(Site.objects.values_list("name", flat=True))


def fresh(job):
    return Job.objects.get(pk=job.pk)


def raising(error):
    def run(*arguments):
        raise error

    return run


def test_workers_hear_of_a_job_only_once_it_commits(cast, woken, committed):
    with committed():
        job = PROBE.enqueue(cast.trial, "First")
        assert woken == []
    assert woken == [job.pk]


def test_a_job_is_rolled_back_with_its_caller(cast, woken, committed):
    with committed(), pytest.raises(InputError), transaction.atomic():
        PROBE.enqueue(cast.trial, "First")
        raise InputError("Refused.")
    assert (Job.objects.count(), woken) == (0, [])


def test_the_same_kind_and_inputs_are_the_same_job(cast, woken, committed):
    with committed():
        first = PROBE.enqueue(cast.trial, "First", a=1, b=2)
        assert PROBE.enqueue(cast.trial, "Again", b=2, a=1) == first
    assert woken == [first.pk]


def test_another_kind_input_trial_or_patient_is_another_job(cast):
    for scope in (cast.trial, cast.other_trial, cast.patient("P1"), cast.patient("P2")):
        PROBE.enqueue(scope, "Scope", a=1)
    PROBE.enqueue(cast.trial, "Input", a=2)
    JobKind("other", Queue.LONG).enqueue(cast.trial, "Kind", a=1)
    assert Job.objects.count() == 6


def test_a_message_repeated_during_or_after_a_job_does_nothing(job, handler):
    def run(claimed, progress):
        run_job(job.pk)
        return lambda: store_result(claimed)

    handler.run = run
    run_job(job.pk)
    run_job(job.pk)
    assert (results(), fresh(job).state, fresh(job).attempt) == (["attempt 1"], State.SUCCEEDED, 1)


def test_a_message_for_no_job_does_nothing(job):
    run_job(job.pk + 1)
    assert (results(), fresh(job).state) == ([], State.QUEUED)


@pytest.mark.parametrize("breaks", [False, True])
def test_results_follow_ups_and_success_commit_together_or_not_at_all(job, handler, woken, committed, breaks):
    def store_results():
        store_result(fresh(job))
        PROBE.enqueue(job.trial, "Follow-up", number=2)
        if breaks:
            raise OSError("disk full")
        return "Stored."

    handler.run = lambda job, progress: store_results
    with committed():
        run_job(job.pk)
    outcome = (fresh(job).state, fresh(job).message, len(results()), Job.objects.count() - 1, len(woken))
    assert outcome == (
        (State.FAILED, UNEXPECTED, 0, 0, 0) if breaks else (State.SUCCEEDED, "Stored.", 1, 1, 1)
    )


@pytest.mark.parametrize("taken_again", [False, True])
def test_a_worker_that_lost_its_lease_changes_nothing(job, later, taken_again):
    stale = leases.claim(job.pk)
    later(31)
    leases.recover()
    if taken_again:
        leases.claim(job.pk)
    before = Job.objects.values().get()
    assert not leases.renew(stale, 0.5, "Still here")
    leases.succeed(stale, lambda: store_result(stale))
    leases.fail(stale, "Too late.", retryable=False)
    assert (results(), Job.objects.values().get()) == ([], before)


def test_a_renewed_lease_outlasts_the_first(job, later):
    held = leases.claim(job.pk)
    later(29)
    assert leases.renew(held, 0.25, "Reading")
    later(29)
    leases.recover()
    assert (fresh(job).state, fresh(job).percent, fresh(job).message) == (State.RUNNING, 25, "Reading")


def test_progress_is_written_and_a_silent_handler_keeps_its_lease(job, handler, monkeypatch, settings):
    renewals = []
    settings.JOB_LEASE_SECONDS = 0.1
    monkeypatch.setattr("workers.runner.PROGRESS_SECONDS", 0.01)
    monkeypatch.setattr(leases, "renew", lambda job, *progress: renewals.append(progress) or True)

    def run(job, progress):
        progress(0.5, "Half way")
        wait_until(lambda: renewals.count((0.5, "Half way")) >= 3, 10, "renewals")
        return lambda: None

    handler.run, threads = run, threading.active_count()
    run_job(job.pk)
    assert (fresh(job).state, threading.active_count()) == (State.SUCCEEDED, threads)


def test_a_handler_is_stopped_once_its_lease_is_lost(job, handler, monkeypatch, caplog):
    monkeypatch.setattr("workers.runner.PROGRESS_SECONDS", 0.01)
    monkeypatch.setattr(leases, "renew", lambda *arguments: False)
    handler.run = lambda job, progress: wait_until(lambda: progress(0.5, "Working"), 10, "being stopped")
    run_job(job.pk)
    assert fresh(job).state == State.RUNNING
    assert "passed to another worker" in caplog.text


def test_a_job_that_keeps_losing_its_worker_fails_visibly_after_three_attempts(cast, job, later, client):
    states = []
    while leases.claim(job.pk):
        later(31)
        leases.recover()
        states.append(fresh(job).state)
    assert states == [State.QUEUED, State.QUEUED, State.FAILED]
    client.force_login(cast.coordinator)
    page = client.get(f"/trials/{cast.trial.pk}/jobs/").text
    assert "run out of memory" in page and f"/jobs/{job.pk}/retry/" in page


def test_bad_input_gives_its_own_message_and_cannot_be_retried(cast, job, handler, caplog):
    handler.run = raising(InputError("The ZIP holds no images."))
    run_job(job.pk)
    assert (fresh(job).state, fresh(job).message, caplog.text) == (
        State.FAILED,
        "The ZIP holds no images.",
        "",
    )
    with pytest.raises(InputError, match="the same way"):
        retry(cast.coordinator, job)


def test_an_unexpected_error_is_logged_and_not_shown(job, handler, caplog):
    handler.run = raising(KeyError("internal detail"))
    run_job(job.pk)
    assert (fresh(job).state, fresh(job).message) == (State.FAILED, UNEXPECTED)
    assert "Traceback" in caplog.text and "internal detail" in caplog.text


def test_a_retry_is_audited_sent_and_has_three_more_attempts(cast, job, woken, committed, later):
    leases.fail(leases.claim(job.pk), "Broken.", retryable=True)
    with committed():
        retry(cast.reader, job)
    assert woken == [job.pk]
    assert AuditEntry.objects.get(action="job retried").actor == cast.reader
    for _ in range(2):
        leases.claim(job.pk)
        later(31)
        leases.recover()
    run_job(job.pk)
    assert results() == ["attempt 4"]


def test_only_a_failed_job_is_retried_and_only_with_the_right(cast, job):
    with pytest.raises(InputError, match="Only a failed job"):
        retry(cast.coordinator, job)
    leases.fail(leases.claim(job.pk), "Broken.", retryable=True)
    with pytest.raises(PermissionDenied):
        retry(cast.monitor, job)
    with pytest.raises(Http404):
        retry(cast.outsider, job)
    assert fresh(job).state == State.FAILED


def test_a_job_starts_only_after_all_that_it_waits_for(cast, job, woken, committed):
    second = PROBE.enqueue(cast.trial, "Second", number=2)
    with committed():
        last = PROBE.enqueue(cast.trial, "Last", after=[job, second], number=3)
        leases.succeed(leases.claim(job.pk), lambda: None)
    assert woken == [] and leases.claim(last.pk) is None
    with committed():
        leases.succeed(leases.claim(second.pk), lambda: None)
    assert woken == [last.pk] and leases.claim(last.pk)


def test_a_job_says_when_the_one_it_waits_for_has_failed(cast, job):
    last = PROBE.enqueue(cast.trial, "Last", after=[job], number=2)
    leases.fail(leases.claim(job.pk), "Broken.", retryable=True)
    assert leases.claim(last.pk) is None
    assert fresh(last).message == "Waiting for a job that failed: First."
    retry(cast.coordinator, job)
    assert fresh(last).message == ""


def test_a_job_that_nobody_takes_is_sent_again_ever_more_slowly(job, woken, later):
    sent_at = []
    for second in range(0, 440, 5):
        leases.recover()
        sent_at += [second] * (len(woken) - len(sent_at))
        later(5.001)
    assert sent_at == [0, 10, 30, 70, 150, 270, 390]


def test_a_dead_broker_is_tried_once_per_sweep_and_delays_nothing_once_back(cast, job, woken, monkeypatch):
    second, tries = PROBE.enqueue(cast.trial, "Second", number=2), []

    def unreachable(job_id, queue):
        tries.append(job_id)
        raise ConnectionError

    with monkeypatch.context() as patch:
        patch.setattr(broker, "wake_worker", unreachable)
        leases.recover()
    leases.recover()
    assert (tries, woken) == ([job.pk], [job.pk, second.pk])


def test_queue_age_counts_from_when_a_job_became_ready(cast, job, later, client, committed):
    def age():
        return client.get("/healthz").json()["queue_age_seconds"]

    PROBE.enqueue(cast.trial, "Last", after=[job], number=2)
    send(Job.objects.all())
    later(90)
    leases.recover()
    assert age() == 90
    with committed():
        run_job(job.pk)
    later(5)
    assert age() == 5


def test_a_job_waits_out_a_full_disk_however_long_it_takes(job, handler, monkeypatch):
    refusal = InputError("It cannot be written.")
    refusal.__cause__ = OSError(errno.ENOSPC, "No space left on device")
    with monkeypatch.context() as patch:
        patch.setattr(handler, "run", raising(refusal))
        for _ in range(5):
            run_job(job.pk)
    job.refresh_from_db()
    assert (job.state, job.message, job.last_attempt - job.attempt) == (State.QUEUED, WAITING_FOR_ROOM, 3)
    run_job(job.pk)
    assert Job.objects.get(pk=job.pk).state == State.SUCCEEDED


def test_a_job_that_loses_the_database_runs_again_but_not_for_ever(job, handler, later):
    handler.run, states = raising(OperationalError()), []
    for _ in range(3):
        run_job(job.pk)
        later(60)
        leases.recover()
        states.append(Job.objects.get(pk=job.pk).state)
    assert states == [State.QUEUED, State.QUEUED, State.FAILED]


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [(OSError(errno.ENOSPC, ""), 507, DISK_FULL), (OperationalError(), 503, DATABASE_AWAY)],
)
def test_pages_and_the_api_name_an_outage(cast, client, monkeypatch, error, status, words):
    client.force_login(cast.manager)
    client.raise_request_exception = False
    monkeypatch.setattr("django.contrib.auth.middleware.get_user", raising(error))
    page, answer = client.get("/"), client.get("/api/v1/trials")
    assert (page.status_code, answer.status_code) == (status, status)
    assert words[-30:] in page.text and answer.json() == {"detail": words}
