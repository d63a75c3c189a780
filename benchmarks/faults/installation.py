"""The processes under test. Only those started here are ever signalled."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import django
import requests

from tests.server import MANAGE, environment, free_port, wait_until
from tests.system.servers import postgresql_cluster, redis_server

LEASE_SECONDS = 4
Process = subprocess.Popen[bytes]


class Service:
    """PostgreSQL or Redis."""

    def __init__(self, serving: Callable[[], AbstractContextManager[Process]], stack: ExitStack) -> None:
        self._serving, self._stack = serving, stack
        self._process = stack.enter_context(serving())

    @contextmanager
    def crashed(self, how: signal.Signals) -> Iterator[None]:
        self._process.send_signal(how)
        self._process.wait()
        yield
        self._process = self._stack.enter_context(self._serving())


class Installation:
    def __init__(self, folder: Path, setup: str, stack: ExitStack) -> None:
        self.disk, self.log, self.port = folder / "disk", folder / "log", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._output = stack.enter_context(self.log.open("a"))
        settings: dict[str, object] = {"JOB_LEASE_SECONDS": LEASE_SECONDS}
        if setup == "postgresql":
            database_url, serving = stack.enter_context(postgresql_cluster())
            redis_port = free_port()
            self.postgresql = Service(serving, stack)
            self.redis = Service(lambda: redis_server(folder, redis_port), stack)
            settings |= {"DATABASE_URL": database_url, "BROKER_URL": f"redis://127.0.0.1:{redis_port}/0"}
        self._become_part_of_it(environment(self.disk / "data", **settings))
        self.web = self._start_web()
        stack.callback(lambda: _kill(self.web))
        self.workers: list[Process] = []
        self.workers_killed = 0

    def _become_part_of_it(self, variables: dict[str, str]) -> None:
        os.environ.clear()
        os.environ.update(variables, DJANGO_SETTINGS_MODULE="tests.system.gated_settings")
        os.environ["PYTHONPATH"] = str(MANAGE.parent)
        django.setup()

    def _start(self, *arguments: object) -> Process:
        command = [sys.executable, *map(str, arguments)]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=self._output, stderr=self._output)

    def _start_web(self) -> Process:
        return self._start(MANAGE, "serve", "--workers", 0, "--port", self.port)

    def wait_for_web(self) -> None:
        def answers() -> bool:
            assert self.web.poll() is None, "the web process ended"
            try:
                return requests.get(f"{self.url}/healthz", timeout=60).ok
            except requests.RequestException:
                return False

        wait_until(answers, 120, "the web process")

    def kill_web(self) -> None:
        assert _kill(self.web) == -signal.SIGKILL
        self.web = self._start_web()
        self.wait_for_web()

    @contextmanager
    def working(self, count: int) -> Iterator[None]:
        """Keeps `count` workers going."""
        command, done = ("-m", "workers", "--with-parent"), threading.Event()
        self.workers = [self._start(*command) for _ in range(count)]

        def replace_the_dead() -> None:
            while not done.is_set():
                for index, worker in enumerate(self.workers):
                    if worker.poll() is not None:
                        self.workers_killed += _kill(worker) == -signal.SIGKILL
                        self.workers[index] = self._start(*command)
                time.sleep(0.1)

        (watcher := threading.Thread(target=replace_the_dead)).start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
            for worker in self.workers:
                _kill(worker)

    @property
    def has_own_disk(self) -> bool:
        return self.disk.is_mount()

    def fill_disk(self) -> None:
        assert self.has_own_disk
        with (self.disk / "filler").open("ab", buffering=0) as filler:
            while os.statvfs(self.disk).f_bavail:
                try:
                    filler.write(bytes(1 << 20))
                except OSError:
                    return

    def free_disk(self) -> None:
        (self.disk / "filler").unlink()


def _kill(process: Process) -> int:
    process.kill()
    if process.stdin:
        process.stdin.close()
    return process.wait()
