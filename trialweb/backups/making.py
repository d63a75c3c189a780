"""Backs up one state of the installation, while it goes on running."""

from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from analysis.errors import InputError
from trialweb import ties
from trialweb.audit.services import record_on_installation
from trialweb.backups import container, rows
from trialweb.backups.container import Draft, Manifest, TableEntry
from trialweb.backups.database import require_this_version
from trialweb.backups.named_files import Hashes, fault_of, lasting_files, waiting_files
from trialweb.cuts.snapshot import one_state
from trialweb.storage import CHUNK_BYTES, copy_chunks

MOST_ATTEMPTS = 20
MOST_FAULTS_SHOWN = 10


def back_up(target: Path, *, despite_damage: bool = False) -> Manifest:
    require_this_version()
    # A scheduled backup that lacks the server's variables would otherwise keep a key of its own making.
    ties.check_secret_key()
    with container.drafting(target) as draft:
        record_on_installation("backup started", target.name)
        tables, lasting, faults = _add_one_state(draft)
        faults += _add_lasting(draft, lasting, despite_damage=despite_damage)
        if faults and not despite_damage:
            advice = (
                f"Faulty files: {len(faults):,}. No backup was made; --despite-damage makes one without them."
            )
            raise InputError("\n".join([*faults[:MOST_FAULTS_SHOWN], advice]))
        draft.add(container.SECRET_KEY, [settings.SECRET_KEY.encode()])
        manifest = Manifest(
            container.FORMAT,
            version("trialweb"),
            timezone.now(),
            sorted(MigrationLoader(None).graph.nodes),
            tables,
            {**draft.sha256},
            faults,
        )
        digest = draft.conclude(manifest)
    record_on_installation("backup made", f"{target.name}, with manifest {digest}")
    return manifest


def _add_lasting(draft: Draft, lasting: Hashes, *, despite_damage: bool) -> Iterator[str]:
    """Yields the faults. A ZIP gives nothing back, so a backup that will outlive a fault looks first."""
    for name, expected in lasting.items():
        if despite_damage and (fault := fault_of(name, expected)):
            yield fault
        elif fault := fault_of(name, expected, partial(_add_file, draft, name)):
            draft.sha256.pop(container.FILES + name, None)
            yield fault


def _add_one_state(draft: Draft) -> tuple[dict[str, TableEntry], Hashes, list[str]]:
    """A job may end, and delete its file, between our state and our copy. We then take a later state."""
    held = _Held(draft.path.with_name("waiting"))
    earlier: dict[str, str] = {}
    for _ in range(MOST_ATTEMPTS):
        with one_state():
            waiting = waiting_files()
            faults = {name: fault for name, each in waiting.items() if (fault := held.take(name, each))}
            if faults.keys() <= earlier.keys():
                tables, lasting = _add_tables(draft), lasting_files()
                break
        earlier = faults
    else:
        raise InputError("Uploads came and went too quickly to be copied. Try again at a quieter time.")
    for name in waiting.keys() - faults.keys():
        _add_file(draft, name, held.release(name))
    return tables, lasting, list(faults.values())


class _Held:
    """Copies that outlast an attempt, so that each attempt is quicker than the one before."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._intact: set[str] = set()

    def take(self, name: str, expected: str) -> str:
        if name in self._intact:
            return ""
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (self._folder / name).open("wb") as file:
            fault = fault_of(name, expected, partial(copy_chunks, file=file))
        if not fault:
            self._intact.add(name)
        return fault

    def release(self, name: str) -> Iterator[bytes]:
        with (self._folder / name).open("rb") as file:
            yield from iter(partial(file.read, CHUNK_BYTES), b"")
        (self._folder / name).unlink()


def _add_tables(draft: Draft) -> dict[str, TableEntry]:
    entries = {}
    for name, table in rows.tables_of(apps).items():
        if name not in rows.LEFT_OUT:
            draft.add(container.part_for(name), rows.dump(table))
            entries[name] = TableEntry(list(rows.fields_of(table)), rows.last_id(table))
    return entries


def _add_file(draft: Draft, name: str, chunks: Iterator[bytes]) -> str:
    # A missing file shows at the first read, which must come before an empty part is made for it.
    first = next(chunks, b"")
    return draft.add(container.FILES + name, chain([first], chunks))
