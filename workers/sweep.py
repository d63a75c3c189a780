"""Periodic upkeep. Any number of processes may run it; each step is safe to run twice at once."""

import logging
import time
from pathlib import Path

from django.conf import settings
from django.db import close_old_connections

from trialweb import ties
from trialweb.audit.routes import Route, arriving_by
from trialweb.data_folder import remove_abandoned_files
from trialweb.imports.closing import discard_abandoned_imports, discard_unused_tables
from trialweb.jobs import broker, leases
from trialweb.predictions.refresh import request_refreshes
from trialweb.reads.digests import request_digests
from trialweb.reads.tracking import request_tracking
from trialweb.review.adjudication import reconcile_changed
from trialweb.review.daily_email import send_daily_emails
from trialweb.review.drafts import keep_drafts_current
from trialweb.scans.uploads import discard_finished_uploads
from trialweb.storage import remove_abandoned_drafts
from workers.heartbeat import beat

SWEEP_SECONDS = 2
# Each listing of a bucket is charged for, and holds up the other steps while the bucket is away.
TIDY_SECONDS = 60

logger = logging.getLogger(__name__)


def sweep(*, tidies: bool = True) -> None:
    steps = [
        leases.recover,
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
    if tidies:
        steps.append(tidy_the_storage)
    for step in steps:
        try:
            close_old_connections()
            with arriving_by(Route.WORKER, "the sweep"):
                step()
        except Exception:
            logger.exception("The sweep could not %s.", step.__name__.replace("_", " "))


def clear_temporary_files() -> None:
    remove_abandoned_files(settings.FILE_UPLOAD_TEMP_DIR)


def tidy_the_storage() -> None:
    # These delete what the database does not name, so it must be the right database.
    ties.check_storage()
    discard_finished_uploads()
    discard_unused_tables()
    remove_abandoned_drafts()


def sweep_for_ever(heartbeat: Path | None = None) -> None:
    tidy_at = 0.0
    while True:
        sweep(tidies=(tidies := time.monotonic() >= tidy_at))
        if tidies:
            tidy_at = time.monotonic() + TIDY_SECONDS
        if heartbeat:
            beat(heartbeat)
        time.sleep(SWEEP_SECONDS)
