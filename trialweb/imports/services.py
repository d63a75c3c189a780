"""What a person does with an import. Each step queues a job that checks the tables again."""

import hashlib
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import PurePath
from typing import Any

from django.core.files import File
from django.core.files.storage import default_storage
from django.http import Http404

from analysis.errors import InputError
from analysis.tables.formats.grid import MAX_BYTES
from analysis.tables.mapping import SheetMapping, row_ranges
from trialweb.accounts.models import User
from trialweb.imports.choices import check_mapping, mapping_in_words
from trialweb.imports.closing import TABLES, close
from trialweb.imports.models import Import, Stage
from trialweb.jobs.models import Queue
from trialweb.jobs.services import JobKind
from trialweb.trials.changes import Change, membership_of, refuse_limited, require, require_arm, user_change
from trialweb.trials.models import Membership, Trial
from trialweb.trials.roles import Right

IMPORT_TABLES = JobKind("import_tables", Queue.LONG)
MAX_FILES = 30
# In place of a preview's fingerprint: apply whatever the check finds, provided there is no problem.
IF_CLEAN = "if clean"


@dataclass(frozen=True)
class Answers:
    """What a person would otherwise settle on the import's page."""

    mappings: Mapping[str, SheetMapping] = field(default_factory=dict)
    excluded: Mapping[str, set[int]] = field(default_factory=dict)
    exclude_problems: bool = False
    reason: str = ""


def require_importer(membership: Membership) -> None:
    refuse_limited(membership)
    require(membership, Right.ENTER)
    require_arm(membership, "An import shows its tables and how they differ from the stored arms")


def start_import(
    actor: User,
    trial: Trial,
    files: Sequence["File[bytes]"],
    *,
    apply: bool = False,
    answers: Answers | None = None,
) -> Import:
    answers = answers or Answers()
    require_importer(membership_of(actor, trial.pk))
    _check_files(files)
    kept: list[dict[str, str]] = []
    try:
        kept.extend(map(_keep, files))
        with user_change(actor, Right.ENTER, trial) as change:
            mappings = {name: asdict(mapping) for name, mapping in answers.mappings.items()}
            source = Import.objects.create(trial=trial, created_by=actor, files=kept, mappings=mappings)
            change.log("import started", source, after={file["name"]: file["sha256"] for file in kept})
            for sheet, rows in answers.excluded.items():
                log_exclusion(change, source, source.exclude(sheet, rows, reason=answers.reason, by=actor))
            exclude_problems = answers.reason if answers.exclude_problems else ""
            _request(actor, source, apply=IF_CLEAN if apply else "", exclude_problems=exclude_problems)
            return source
    except Exception:
        for file in kept:
            default_storage.delete(file["stored"])
        raise


def change_mappings(actor: User, source: Import, mappings: dict[str, SheetMapping]) -> None:
    with _editing(actor, source) as change:
        for name, mapping in mappings.items():
            header, old = _sheet(source, name)["header"], source.sheet_mappings[name]
            check_mapping(name, header, mapping)
            before, after = (mapping_in_words(name, header, each) for each in (old, mapping))
            differing = [key for key in before | after if before.get(key) != after.get(key)]
            was, now = ({key: side.get(key) for key in differing} for side in (before, after))
            change.log("import mapping changed", source, before=was, after=now)
            source.mappings[name] = asdict(mapping)
        _request(actor, source)


def exclude_rows(actor: User, source: Import, rows: dict[str, set[int]], *, reason: str) -> None:
    with _editing(actor, source) as change:
        if not any(rows.values()):
            raise InputError("Choose the rows to exclude.")
        if not reason.strip():
            raise InputError("Give a reason for excluding rows. It is kept on record.")
        for name, numbers in rows.items():
            last = _sheet(source, name)["last_row"]
            if beyond := [number for number in numbers if not 1 <= number <= last]:
                raise InputError(f"{name} has no row {beyond[0]}.")
            if new := numbers - source.excluded_rows.get(name, set()):
                log_exclusion(change, source, source.exclude(name, new, reason=reason, by=actor))
        _request(actor, source)


def log_exclusion(change: Change, source: Import, exclusion: dict[str, Any]) -> None:
    place = {"sheet": exclusion["sheet"], "rows": ", ".join(row_ranges(exclusion["rows"]))}
    replace(change, reason=exclusion["reason"]).log("import rows excluded", source, after=place)


def restore_rows(actor: User, source: Import, *, sheet: str, row: int) -> None:
    """Undo the exclusion that holds this row."""
    with _editing(actor, source) as change:
        undone = next(
            (each for each in source.exclusions if each["sheet"] == sheet and row in each["rows"]), None
        )
        if undone is None:
            raise InputError(f"Row {row} of {sheet} is not excluded.")
        source.exclusions.remove(undone)
        change.log("import rows restored", source, before=undone)
        _request(actor, source)


def request_apply(actor: User, source: Import, *, fingerprint: str | None = None) -> None:
    """`fingerprint` is that of the preview which the person saw."""
    with _editing(actor, source) as change:
        if source.state != "ready":
            causes = {"working": "is still being checked", "problems": "still has problems"}
            raise InputError(
                f"This import {causes.get(source.state, 'could not be read')}, so it cannot be applied."
            )
        if fingerprint not in (None, source.preview["fingerprint"]):
            raise InputError("The preview has changed since you saw it. Look at it again.")
        change.log("import approved", source)
        _request(actor, source, apply=source.preview["fingerprint"])


def discard(actor: User, source: Import) -> None:
    with _editing(actor, source) as change:
        close(source, Stage.DISCARDED)
        change.log("import discarded", source)


@contextmanager
def _editing(actor: User, source: Import) -> Iterator[Change]:
    with user_change(actor, Right.ENTER, source.trial) as change:
        refuse_limited(membership_of(actor, change.trial_id))
        if not Import.objects.visible_to(actor).filter(pk=source.pk).exists():
            raise Http404
        source.refresh_from_db()
        if source.stage != Stage.OPEN:
            raise InputError(f"This import has already been {source.stage}.")
        yield change


def _request(actor: User, source: Import, *, apply: str = "", exclude_problems: str = "") -> None:
    source.job = IMPORT_TABLES.enqueue(
        source.trial,
        f"{'Apply' if apply else 'Check'} {source}",
        source=source.pk,
        follows=source.job_id,
        user=actor.pk,
        apply=apply,
        exclude_problems=exclude_problems,
    )
    source.save(update_fields=["job", "mappings", "exclusions"])


def _sheet(source: Import, name: str) -> dict[str, Any]:
    sheets = {sheet["name"]: sheet for sheet in source.preview.get("sheets", [])}
    if name not in sheets:
        raise InputError(f"This import has no sheet {name}. It has: {', '.join(sheets) or 'none read yet'}.")
    return sheets[name]


def _check_files(files: Sequence["File[bytes]"]) -> None:
    if not 1 <= len(files) <= MAX_FILES:
        raise InputError(f"Choose from 1 to {MAX_FILES} files.")
    if sum(file.size for file in files) > MAX_BYTES:
        raise InputError(f"The files are over the limit of {MAX_BYTES // 10**6} MB for one import.")
    if empty := next((file for file in files if not file.size), None):
        raise InputError(f"{PurePath(empty.name or 'The file').name} is empty.")


def _keep(file: "File[bytes]") -> dict[str, str]:
    digest = hashlib.sha256()
    for chunk in file.chunks():
        digest.update(chunk)
    stored = default_storage.save(f"{TABLES}/{uuid.uuid4().hex}", file)
    return {"name": PurePath(file.name or "table").name, "sha256": digest.hexdigest(), "stored": stored}
