"""Whether the trail is as it was written."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from analysis.errors import InputError
from trialweb.audit import guards
from trialweb.audit.hashing import ORIGIN, link
from trialweb.audit.models import INSTALLATION, TRAIL_OPENED, AuditEntry, Chain

HEAD = re.compile(r"(?:installation|trial-([0-9]{1,18})):([0-9]{1,18}):([0-9a-f]{64})")


class Head(NamedTuple):
    """Where a chain once ended. It vouches for every entry up to there."""

    chain: int
    length: int
    hash: str

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := HEAD.fullmatch(text)):
            raise InputError(f'"{text[:100]}" is not a head as `trialweb verify` prints them.')
        return cls(int(found[1] or INSTALLATION), int(found[2]), found[3])

    def __str__(self) -> str:
        return f"{f'trial-{self.chain}' if self.chain else 'installation'}:{self.length}:{self.hash}"


def heads() -> list[Head]:
    return [Head(*row) for row in Chain.objects.order_by("pk").values_list("pk", "length", "head")]


def trail_faults(trial_ids: Iterable[int], kept: Iterable[Head] = ()) -> Iterator[str]:
    """The caller holds one state of the database."""
    ends = {head.chain: head for head in heads()}
    openings = AuditEntry.objects.filter(chain=INSTALLATION, action=TRAIL_OPENED)
    opened = [Head(entry.subject_id, 1, entry.after.get("first_hash")) for entry in openings]
    claims = dict.fromkeys(opened, "the installation's trail") | dict.fromkeys(kept, "the kept head")
    used = AuditEntry.objects.order_by().values_list("chain", flat=True).distinct()
    announced = {INSTALLATION, *(head.chain for head in opened)}
    for chain in sorted({*ends, *used, *trial_ids, *(head.chain for head in claims)}):
        own = {head: source for head, source in claims.items() if head.chain == chain}
        faults = list(_chain_faults(chain, ends.get(chain), own))
        if chain not in announced:
            faults.append("the installation's trail has no record of its opening.")
        yield from (f"Trail of {Chain(pk=chain)}: {fault}" for fault in faults)
    for name in guards.missing():
        yield f"The database's trigger {name} is missing or disabled. `trialweb migrate` puts it back."


def _chain_faults(chain: int, end: Head | None, claims: dict[Head, str]) -> Iterator[str]:
    last = AuditEntry(id=0, number=0, hash=ORIGIN)
    entries = AuditEntry.objects.filter(chain=chain)
    for entry in entries.order_by("number", "id").iterator(500):
        yield from _entry_faults(entry, last)
        last = entry
    if not last.number:
        yield "the whole chain was removed."
    elif end is None:
        yield "the record of where it ends was removed."
    elif last.number < end.length:
        yield f"{_span(last.number + 1, end.length)} cut off its end."
    elif last.number > end.length:
        yield f"{_span(end.length + 1, last.number)} inserted after its end."
    elif last.hash != end.hash:
        yield f"{_name(last)} is not the one that it ended with."
    for head, source in claims.items():
        if last.number and not entries.filter(number=head.length, hash=head.hash).exists():
            yield f"entry {head.length} is not the one in {source}, so the chain was rewritten or cut short."


def _entry_faults(entry: AuditEntry, last: AuditEntry) -> Iterator[str]:
    if not entry.at or entry.hash != link(entry.previous, entry.content):
        yield f"{_name(entry)} was altered, moved or inserted: it does not match its hash."
    if entry.number > last.number + 1:
        yield f"{_span(last.number + 1, entry.number - 1)} removed."
    elif entry.number <= last.number or entry.previous != last.hash:
        yield f"{_name(entry)} does not follow {_name(last) if last.number else 'the start'}."
    elif entry.pk < last.pk:
        yield f"{_name(entry)} is out of order with {_name(last)}."


def _name(entry: AuditEntry) -> str:
    return f"entry {entry.number} (row {entry.pk}, {entry.action!r})"


def _span(first: int, last: int) -> str:
    return f"entry {first} was" if first == last else f"entries {first} to {last} were"
