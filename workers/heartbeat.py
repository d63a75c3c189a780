"""A file whose age tells a container's health check whether this process can work."""

import logging
import time
from pathlib import Path

from django.db import close_old_connections

from trialweb.jobs.broker import celery_app
from trialweb.jobs.models import Job

BEAT_SECONDS = 10

logger = logging.getLogger(__name__)


def beat(file: Path) -> None:
    """Touch the file if the database and the broker both answer."""
    try:
        close_old_connections()
        Job.objects.exists()
        with celery_app().connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
        file.touch()
    except Exception as error:
        logger.warning("No heartbeat: %s.", error)


def beat_for_ever(file: Path) -> None:
    while True:
        beat(file)
        time.sleep(BEAT_SECONDS)
