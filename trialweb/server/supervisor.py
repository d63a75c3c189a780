"""Keeps a set of worker processes running for as long as the web server does."""

import logging
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

RESTART_SECONDS = 2
SHUTDOWN_SECONDS = 5

logger = logging.getLogger(__name__)


@contextmanager
def running_workers(queues: list[str]) -> Iterator[None]:
    """One worker per entry of `queues`. The first also runs the sweep."""
    workers = [_start(queues, index) for index in range(len(queues))]
    stopping = threading.Event()

    def restart_the_dead() -> None:
        while not stopping.wait(RESTART_SECONDS):
            for index, worker in enumerate(workers):
                if worker.poll() is not None:
                    logger.warning("A worker ended with status %s; starting another.", worker.returncode)
                    worker.communicate()
                    workers[index] = _start(queues, index)

    watcher = threading.Thread(target=restart_the_dead, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stopping.set()
        watcher.join()
        _stop(workers)


def _start(queues: list[str], index: int) -> subprocess.Popen[bytes]:
    # -P: a folder named "workers" in the current directory is not ours.
    command = [sys.executable, "-P", "-m", "workers", "--queues", queues[index], "--with-parent"]
    command += ["--no-sweep"] if index else []
    # The pipe closes if this process is killed, and the worker follows. Ctrl-C reaches only this process.
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True)


def _stop(workers: list[subprocess.Popen[bytes]]) -> None:
    """Give running jobs a moment to finish. Those that do not are taken up again at the next start."""
    for worker in workers:
        worker.terminate()
    deadline = time.monotonic() + SHUTDOWN_SECONDS
    for worker in workers:
        with suppress(subprocess.TimeoutExpired):
            worker.wait(max(deadline - time.monotonic(), 0))
        worker.kill()
        worker.communicate()
