"""The Celery app as a consumer."""

import os
import socket
import threading
import warnings
from pathlib import Path

from celery.signals import worker_shutting_down
from celery.worker.state import active_requests

from trialweb.jobs.broker import TASK_NAME, celery_app
from workers.heartbeat import beat_for_ever
from workers.runner import run_job
from workers.sweep import sweep_for_ever


def run_worker(queues: list[str], *, sweeps: bool = True, heartbeat: Path | None = None) -> None:
    # Its advice, to pass --uid, does not apply: a worker runs as whoever started the server.
    warnings.filterwarnings("ignore", "You're running the worker with superuser privileges")
    app = celery_app()
    app.task(name=TASK_NAME)(run_job)
    worker_shutting_down.connect(_leave_if_idle)
    if sweeps:
        threading.Thread(target=sweep_for_ever, daemon=True).start()
    if heartbeat:
        threading.Thread(target=beat_for_ever, args=[heartbeat], daemon=True).start()
    worker = app.Worker(
        hostname=f"{os.getpid()}@{socket.gethostname()}",
        queues=queues,
        pool_cls="solo",
        concurrency=1,
        loglevel="WARNING",
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()


def _leave_if_idle(**details: object) -> None:
    # Celery takes seconds to notice a stop while it polls. Any message in hand is sent again.
    if not active_requests:
        os._exit(0)
