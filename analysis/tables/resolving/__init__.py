"""Turns what rows said, and what was already known, into one consistent record per patient."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from analysis.patients.calendar import Calendar
from analysis.patients.records import PatientRecord
from analysis.response import Protocol
from analysis.tables.facts import Facts, PatientFacts, Source
from analysis.tables.mapping import Problem
from analysis.tables.resolving.checks import check_dates, check_reads
from analysis.tables.resolving.faults import Fault, Faults
from analysis.tables.resolving.grouping import group_visits
from analysis.tables.resolving.limits import check_limits
from analysis.tables.resolving.progression import (
    follow_corrected_dates,
    lay_progression_date,
    without_idle_denials,
)
from analysis.tables.resolving.reads import lay_reads
from analysis.tables.resolving.timeline import settle_visits
from analysis.tables.resolving.values import keep_imputed_dates_possible, lay_features, lay_values
from analysis.tables.resolving.visit_names import Stage, meaning

Rows = set[tuple[str, int]]

# Each round finds at least one fault. A patient with more is better corrected as a whole.
MAX_ROUNDS = 25
_KINDS = ("values", "lesions", "findings", "calls", "features", "accepted")


@dataclass
class _Patient:
    """The rows that are left, and the faults that removed the others."""

    facts: list[PatientFacts]
    known: PatientRecord
    dropped: Rows
    faults: list[Fault]

    def remaining(self) -> PatientFacts | None:
        merged = PatientFacts(self.known.code, self.facts[0].source)
        for kind in _KINDS:
            every = (fact for facts in self.facts for fact in getattr(facts, kind))
            getattr(merged, kind).extend(fact for fact in every if fact.source[:2] not in self.dropped)
        merged.calls = without_idle_denials(merged.calls, self.known)
        named = any(facts.source[:2] not in self.dropped for facts in self.facts)
        return merged if named or any(getattr(merged, kind) for kind in _KINDS) else None

    def sources(self, facts: PatientFacts) -> list[Source]:
        named = [each.source for each in self.facts if each.source[:2] not in self.dropped]
        return [fact.source for kind in _KINDS for fact in getattr(facts, kind)] or named


def resolve(
    facts: Facts, known: Mapping[str, PatientRecord], protocol: Protocol, *, allow_early: bool = False
) -> tuple[dict[str, PatientRecord], list[Problem]]:
    """The records as they stand without the rows at fault, and the faults.

    `allow_early` lets a follow-up fall on or before the start of treatment, unless it shows progression.
    """
    dropped = {(each.sheet, row) for each in facts.problems if each.blocking for row in each.rows}
    by_code = defaultdict(list)
    for code, each in facts.patients.items():
        by_code[code.casefold()].append(each)
    stored = {code.casefold(): record for code, record in known.items()}
    patients = [
        _Patient(group, stored.get(code) or PatientRecord(min(each.code for each in group)), dropped, [])
        for code, group in by_code.items()
    ]
    named = _baselines_are_named(facts, dropped)
    results = [_resolve(patient, protocol, named=named, allow_early=allow_early) for patient in patients]
    if named and not _baselines_are_named(facts, dropped):
        results = [_resolve(patient, protocol, named=False, allow_early=allow_early) for patient in patients]
    faults = [fault for patient in patients for fault in patient.faults]
    faults += [note for _, notes in results for note in notes]
    faults += _lookalike_codes(patients)
    records = {record.code: record for record, _ in results if record}
    return records, [problem for fault in faults for problem in fault.problems()]


def _baselines_are_named(facts: Facts, dropped: Rows) -> bool:
    return any(
        meaning(fact.visit.name).stage == Stage.BASELINE and fact.source[:2] not in dropped
        for patient in facts.patients.values()
        for said in (patient.findings, patient.calls)
        for fact in said
    )


def _lookalike_codes(patients: list[_Patient]) -> Iterator[Fault]:
    """A spreadsheet drops leading zeros, which would part a patient's dates from their scans."""
    by_number = defaultdict(list)
    for patient in patients:
        if patient.known.code.isdigit():
            by_number[patient.known.code.lstrip("0")].append(patient.facts[0].source)
    for sources in by_number.values():
        if len(sources) > 1:
            message = "Patient codes that differ only in leading zeros are read as different patients."
            yield Fault(message, sources, blocking=False)


def _resolve(
    patient: _Patient, protocol: Protocol, *, named: bool, allow_early: bool
) -> tuple[PatientRecord | None, list[Fault]]:
    """Removing a row can bring another fault to light, so this goes on until none is left."""
    rounds = 0
    while facts := patient.remaining():
        faults, record = Faults(), _copy(patient.known)
        _build(facts, record, protocol, faults, named=named, allow_early=allow_early)
        if not faults.blocking:
            return record, faults.found
        rounds += 1
        for fault in faults.blocking:
            if rounds > MAX_ROUNDS:
                fault = Fault(f"{fault.message} This patient's rows have too many faults to list.", [])
            fault = fault._replace(sources=fault.sources or patient.sources(facts))
            patient.faults.append(fault)
            patient.dropped.update(source[:2] for source in fault.sources)
    return None, []


def _copy(record: PatientRecord) -> PatientRecord:
    """Deep enough, as everything inside these dictionaries is immutable."""
    return replace(
        record,
        dates=dict(record.dates),
        durations=dict(record.durations),
        covariates=dict(record.covariates),
        features={visit: dict(values) for visit, values in record.features.items()},
        visits=dict(record.visits),
        reads={
            reader: replace(
                read, lesions=dict(read.lesions), findings=dict(read.findings), calls=dict(read.calls)
            )
            for reader, read in record.reads.items()
        },
    )


def _build(
    facts: PatientFacts,
    record: PatientRecord,
    protocol: Protocol,
    faults: Faults,
    *,
    named: bool,
    allow_early: bool,
) -> None:
    """Lay the facts over `record`, as far as the first step that finds a fault."""
    check_limits(facts, faults)
    if faults.blocking:
        return
    earlier_dates = dict(record.dates)
    lay_values(facts.values, record, faults)
    if faults.blocking:
        return
    axis = Calendar(record.dates.get("treatment_start"), by_study_day=False)
    groups = group_visits(facts, record, axis, faults)
    vague_start = "treatment_start" in record.imputed
    settled = settle_visits(groups, axis, faults, baselines_are_named=named, vague_start=vague_start)
    if faults.blocking:
        return
    record.visits = {visit.name: visit for visit in settled.values()}
    visits = {mention.ref: visit for group, visit in settled.items() for mention in group.mentions}
    said = lay_reads(facts, visits, record, faults)
    lay_features(facts.features, visits, record, faults)
    if faults.blocking:
        return
    keep_imputed_dates_possible(record)
    lay_progression_date(facts.values, record, protocol, faults)
    follow_corrected_dates(facts.values, record, earlier_dates, protocol, faults)
    rows = {visit.name: group.sources for group, visit in settled.items()}
    check_dates(record, facts, rows, faults, allow_early=allow_early)
    if not faults.blocking:
        check_reads(record, said, faults)
