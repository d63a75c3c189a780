"""Periodic upkeep. Any number of processes may run it; each step is safe to run twice at once."""

import logging
import time
from pathlib import Path

from django.conf import settings
from django.db import close_old_connections

from trialweb.audit.routes import Route, arriving_by
from trialweb.data_folder import remove_abandoned_files
from trialweb.imports.closing import discard_abandoned_imports
from trialweb.jobs import broker, leases
from trialweb.predictions.refresh import request_refreshes
from trialweb.reads.digests import request_digests
from trialweb.reads.tracking import request_tracking
from trialweb.review.adjudication import reconcile_changed
from trialweb.review.daily_email import send_daily_emails
from trialweb.review.drafts import keep_drafts_current
from trialweb.scans.uploads import discard_finished_uploads
from workers.heartbeat import beat

SWEEP_SECONDS = 2

logger = logging.getLogger(__name__)


def sweep() -> None:
    steps = [
        leases.recover,
        discard_finished_uploads,
        discard_abandoned_imports,
        clear_temporary_files,
        reconcile_changed,
        request_tracking,
        keep_drafts_current,
        request_refreshes,
        request_digests,
        send_daily_emails,
    ]
    if broker.is_embedded():
        steps.append(broker.prune_embedded)
    for step in steps:
        try:
            close_old_connections()
            with arriving_by(Route.WORKER, "the sweep"):
                step()
        except Exception:
            logger.exception("The sweep could not %s.", step.__name__.replace("_", " "))


def clear_temporary_files() -> None:
    remove_abandoned_files(settings.FILE_UPLOAD_TEMP_DIR)


def sweep_for_ever(heartbeat: Path | None = None) -> None:
    while True:
        sweep()
        if heartbeat:
            beat(heartbeat)
        time.sleep(SWEEP_SECONDS)
