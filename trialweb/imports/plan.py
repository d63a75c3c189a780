"""The difference between what is stored and what the tables say. The preview shows it; `apply` writes it."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from analysis.patients.records import PatientRecord, ReadRecord
from trialweb.imports.stored import Stored
from trialweb.imports.wording import describe, name_of
from trialweb.trials.models import Course

# Each kind of edit, with its heading in the preview.
KINDS = {
    "patient": "Patients",
    "identity": "Sites and arms",
    "course": "Dates and outcomes",
    "covariates": "Covariates",
    "visit": "Timepoints",
    "lesion": "Lesions",
    "finding": "Measurements",
    "call": "Recorded calls and sums",
    "features": "Features",
    "accepted": "Accepted reads",
}


class Edit(NamedTuple):
    """One value. `before` is None for an addition."""

    kind: str
    key: tuple[str, ...]
    before: Any
    after: Any

    @property
    def in_words(self) -> tuple[str, str, str]:
        return name_of(self.kind, self.key), describe(self.before), describe(self.after)


@dataclass
class PatientPlan:
    record: PatientRecord
    stored: Stored | None
    edits: list[Edit]

    def keys(self, kind: str) -> list[tuple[str, ...]]:
        return [edit.key for edit in self.edits if edit.kind == kind]


@dataclass
class Plan:
    # Only those with something to write.
    patients: list[PatientPlan] = field(default_factory=list)
    unchanged_patients: int = 0

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        tally = Counter((edit.kind, edit.before is None) for each in self.patients for edit in each.edits)
        return {
            kind: {"added": tally[kind, True], "changed": tally[kind, False]}
            for kind in KINDS
            if tally[kind, True] or tally[kind, False]
        }

    @property
    def fingerprint(self) -> str:
        """Equal for two plans that would write the same, so that only what was previewed is applied."""
        digest = hashlib.sha256()
        for each in self.patients:
            digest.update(repr((each.record.code, sorted(edit.in_words for edit in each.edits))).encode())
        return digest.hexdigest()


def make_plan(records: Mapping[str, PatientRecord], stored: Mapping[str, Stored]) -> Plan:
    plan = Plan()
    for record in sorted(records.values(), key=lambda record: record.code):
        known = stored.get(record.code.casefold())
        if known and known.has_accepted_person:
            record = replace(record, accepted=None)
        if edits := list(_edits(known.record if known else None, record)):
            plan.patients.append(PatientPlan(record, known, edits))
        else:
            plan.unchanged_patients += 1
    return plan


def _edits(old: PatientRecord | None, new: PatientRecord) -> Iterator[Edit]:
    if old is None:
        old = PatientRecord(new.code)
        yield Edit("patient", (), None, new.code)
    before = patient_values(old)
    for kind, values in patient_values(new).items():
        yield from _differences(kind, before[kind], values)
    yield from _differences("visit", old.visits, new.visits)
    for visit, values in new.features.items():
        yield from _differences("features", old.features.get(visit, {}), values, visit)
    for reader, read in new.reads.items():
        known = old.reads.get(reader, ReadRecord())
        yield from _differences("lesion", known.lesions, read.lesions, reader)
        yield from _differences("finding", known.findings, read.findings, reader)
        yield from _differences("call", known.calls, read.calls, reader)
    if new.accepted is not None and new.accepted != old.accepted:
        yield Edit("accepted", (), old.accepted, new.accepted)


def _differences(kind: str, old: Mapping[Any, Any], new: Mapping[Any, Any], *within: str) -> Iterator[Edit]:
    for key, value in new.items():
        if value != old.get(key):
            yield Edit(kind, (*within, *(key if isinstance(key, tuple) else [key])), old.get(key), value)


def patient_values(record: PatientRecord) -> dict[str, Mapping[str, Any]]:
    """Those that belong to no visit or read, by kind of edit."""
    return {
        "identity": {"site": record.site or None, "arm": record.arm or None},
        "course": Course.values_of(record) | {"imputed": ", ".join(sorted(record.imputed)) or None},
        "covariates": record.covariates,
    }
