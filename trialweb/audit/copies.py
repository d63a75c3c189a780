"""The trail as files, written an entry at a time."""

import json
from collections.abc import Callable, Iterator
from io import TextIOWrapper
from typing import IO, Any

from django.db.models import QuerySet

from analysis.tables.writing import stream_csv
from trialweb.audit.hashing import sha256
from trialweb.audit.models import AuditEntry, Chain

COLUMNS = (
    *("number", "at", "actor_name", "route", "route_detail", "patient_id", "patient", "action"),
    *("subject_type", "subject_id", "subject", "before", "after", "reason", "redacted", "previous", "hash"),
)
# Hides some of an entry's values, and says whether there were any to hide.
Redact = Callable[[AuditEntry], bool]


def write_json(file: IO[bytes], chain: Chain, entries: QuerySet[AuditEntry], redact: Redact) -> None:
    about = f'"format":1,"chain":{chain.pk},"length":{chain.length},"head":"{chain.head}"'
    file.write(f'{{{about},"entries":['.encode())
    for index, entry in enumerate(_in_order(chain, entries)):
        content = entry.content
        row: dict[str, Any] = {"number": entry.number, "previous": entry.previous, "hash": entry.hash}
        row |= {"content_hash": sha256(content), "content": content}
        if redact(entry):
            entry.salt = ""
            row |= {"content": None, "redacted": entry.content}
        file.write(f"{',' if index else ''}\n{json.dumps(row)}".encode())
    file.write(b"\n]}\n")


def write_csv(
    file: IO[bytes], chain: Chain, entries: QuerySet[AuditEntry], redact: Redact, codes: dict[int, str]
) -> None:
    def row(entry: AuditEntry) -> dict[str, Any]:
        added = {"redacted": redact(entry), "patient": codes.get(entry.patient_id or 0)}
        sides = {"before": entry.before, "after": entry.after}
        as_text = {name: json.dumps(side, sort_keys=True, ensure_ascii=False) for name, side in sides.items()}
        return vars(entry) | added | as_text

    text = TextIOWrapper(file, encoding="utf-8", newline="")
    stream_csv(text, COLUMNS, map(row, _in_order(chain, entries)))
    text.detach()


def _in_order(chain: Chain, entries: QuerySet[AuditEntry]) -> Iterator[AuditEntry]:
    """Up to the head that was read, however many are added meanwhile."""
    return entries.filter(chain=chain, number__lte=chain.length).order_by("number").iterator(500)
