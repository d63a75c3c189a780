"""The faults. Each returns its evidence, and raises AssertionError if it has none."""

import random
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import redis
from django.conf import settings
from django.db import connection
from django.db.models import Max

from benchmarks.faults.clients import Clients, Unanswered
from benchmarks.faults.installation import Installation
from tests.server import wait_until
from trialweb.jobs import broker
from trialweb.jobs.models import Job, Queue, State
from trialweb.jobs.outages import DISK_FULL, WAITING_FOR_ROOM
from trialweb.jobs.services import JobKind
from trialweb.trials.models import Trial

PROBE = JobKind("probe", Queue.LONG)
PATIENCE_SECONDS = 180


class Faults:
    def __init__(self, installation: Installation, clients: Clients, trial: Trial, seed: int) -> None:
        self.installation, self.clients, self.trial = installation, clients, trial
        self.random = random.Random(seed)
        self.probes: list[int] = []

    def available(self) -> list[Callable[[], str]]:
        faults = [self.kill_a_worker, self.kill_the_web_process, self.duplicate_messages]
        if not broker.is_embedded():
            faults += [self.restart_redis, self.restart_postgresql]
        return [*faults, self.fill_the_disk] if self.installation.has_own_disk else faults

    def add_probe(self, act: str = "works") -> Job:
        job = PROBE.enqueue(self.trial, act, act=act, number=len(self.probes))
        self.probes.append(job.pk)
        return job

    def let_work_resume(self) -> None:
        probe = Job.objects.filter(pk=self.add_probe().pk, state=State.SUCCEEDED)
        wait_until(probe.exists, PATIENCE_SECONDS, "work to resume")

    def kill_a_worker(self) -> str:
        """While a real job runs, if one turns up."""
        running = Job.objects.filter(state=State.RUNNING).exclude(kind=PROBE.name)
        with suppress(AssertionError):
            wait_until(running.exists, 2, "a real job")
        kinds, worker = (
            list(running.values_list("kind", flat=True)),
            self.random.choice(self.installation.workers),
        )
        worker.kill()
        assert worker.wait() == -signal.SIGKILL
        return f"ended by SIGKILL; running then: {', '.join(kinds) or 'probes only'}"

    def kill_the_web_process(self) -> str:
        before = self.clients.answers["none"]
        self.installation.kill_web()
        unanswered = self.clients.answers["none"] - before
        assert unanswered, "no client noticed"
        return f"{unanswered} requests went unanswered"

    def duplicate_messages(self) -> str:
        newest = Job.objects.aggregate(pk=Max("pk"))["pk"]
        jobs = list(Job.objects.filter(pk__gt=newest - 50).order_by("pk")) * 2
        self.random.shuffle(jobs)
        for job in jobs:
            broker.wake_worker(job.pk, job.queue)
        waiting = sum(job.state == State.QUEUED for job in jobs)
        return f"the broker took {len(jobs)} more, {waiting} of them for waiting jobs"

    def restart_redis(self) -> str:
        with redis.Redis.from_url(settings.BROKER_URL) as client:
            client.set("canary", 1)
            with self.installation.redis.crashed(signal.SIGKILL):
                unsent = self.add_probe()
            assert not client.exists("canary"), "Redis kept its data"
        return f"it came back empty; job {unsent.pk} was asked for meanwhile"

    def restart_postgresql(self) -> str:
        before = self.clients.answers[503]
        # Its immediate shutdown, after which it recovers as from a crash.
        with self.installation.postgresql.crashed(signal.SIGQUIT):
            wait_until(lambda: self.clients.answers[503] > before, PATIENCE_SECONDS, "a client to be told")
        connection.close()
        return f"{self.clients.answers[503] - before} requests were answered 503"

    def fill_the_disk(self) -> str:
        visit = wait_until(self._new_visit, PATIENCE_SECONDS, "a timepoint")
        waits = self._waits_for_room()
        with suppress(Unanswered):
            self.clients.upload(self.clients.new_visit())
        writer = Job.objects.filter(pk=self.add_probe("writes to a full disk").pk, state=State.RUNNING)
        wait_until(writer.exists, PATIENCE_SECONDS, "a job to start")
        try:
            # The larger is spooled by the web server, the smaller by the application.
            for padding in (0, 3 << 20):
                told = wait_until(partial(self._refusal, visit, padding), PATIENCE_SECONDS, "a refusal")
                assert DISK_FULL in told, f"an upload was told {told}"
            wait_until(lambda: self._still_full() > waits, PATIENCE_SECONDS, "a worker to meet the full disk")
            shown = Job.objects.filter(message=WAITING_FOR_ROOM).count()
        finally:
            self.installation.free_disk()
        self.clients.upload(visit)
        return f"a small and a large upload were told so; {shown} jobs said that they wait for room"

    def _refusal(self, visit: int, padding: int) -> str:
        """Empty if the upload fitted, since a worker had just deleted something."""
        self.installation.fill_disk()
        try:
            self.clients.upload(visit, padding)
        except Unanswered as answer:
            return str(answer)
        return ""

    def _new_visit(self) -> int | None:
        with suppress(Unanswered):
            return self.clients.new_visit()
        return None

    def _still_full(self) -> int:
        self.installation.fill_disk()
        return self._waits_for_room()

    def _waits_for_room(self) -> int:
        return self.installation.log.read_text().count("The disk is full. Job")
