"""Unread columns may name patients, so a closed import keeps its files' hashes and none of their cells."""

from datetime import timedelta

from django.core.files.storage import default_storage
from django.db import transaction
from django.utils import timezone

from trialweb.imports.models import Import, Stage
from trialweb.scans.inbox import delete_if_older
from trialweb.scans.uploads import KEPT_WITHOUT_JOB
from trialweb.storage import files_in
from trialweb.trials.changes import worker_change

TABLES = "tables"
KEPT_OPEN = timedelta(days=30)


def close(source: Import, stage: Stage) -> None:
    source.stage, source.closed_at = stage, timezone.now()
    for sheet in source.preview.get("sheets", []):
        sheet["samples"] = [[] for _ in sheet["header"]]
    if stage == Stage.DISCARDED:
        source.preview, source.problems = {}, []
    source.save()

    def delete_files() -> None:
        for file in source.files:
            default_storage.delete(file["stored"])

    transaction.on_commit(delete_files, robust=True)


def discard_unused_tables() -> None:
    """Those that an outage or a killed process kept from going with their import."""
    names = {f"{TABLES}/{name}" for name in files_in(TABLES)}
    in_use = Import.objects.filter(stage=Stage.OPEN).values_list("files", flat=True)
    for name in names - {file["stored"] for files in in_use for file in files}:
        delete_if_older(name, KEPT_WITHOUT_JOB)


def discard_abandoned_imports() -> None:
    abandoned = Import.objects.filter(stage=Stage.OPEN, job__created_at__lt=timezone.now() - KEPT_OPEN)
    for source in abandoned.select_related("trial"):
        with worker_change(source.trial) as change:
            if abandoned.filter(pk=source.pk).exists():
                close(source, Stage.DISCARDED)
                change.reason = f"Untouched for {KEPT_OPEN.days} days."
                change.log("import discarded", source)
