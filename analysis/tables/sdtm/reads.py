"""Joins one subject's TU, TR and RS, and what is already stored, into facts."""

import re
from collections.abc import Hashable, Iterator
from decimal import Decimal

from analysis.errors import InputError
from analysis.patients.records import PatientRecord
from analysis.response import Role, Status
from analysis.tables.facts import AcceptedFact, CallFact, FindingFact, LesionFact, PatientFacts
from analysis.tables.sdtm.collected import Read, Result, Subject
from analysis.tables.sdtm.dataset import Faults
from analysis.tables.sdtm.findings import Tests, finding
from analysis.tables.sdtm.joined import JoinedRead
from analysis.tables.sdtm.layouts import DEFAULT_CRITERIA
from analysis.tables.sdtm.progression import note_unused_progression, supply_progression
from analysis.tables.sdtm.responses import OVERALL, response_of, unknown_response
from analysis.tables.sdtm.results import State, Test
from analysis.tables.sdtm.visits import separate_repeated_visits, visit_key

Groups = dict[tuple[Hashable, str], Tests]


def add_reads(subject: Subject, stored: PatientRecord | None, facts: PatientFacts, faults: Faults) -> None:
    separate_repeated_visits(subject.reads.values(), faults)
    undated = _is_undated(subject)
    for reader, read in subject.reads.items():
        earlier = stored.reads[reader].lesions if stored and reader in stored.reads else {}
        known = {
            name: LesionFact(subject.source, reader, name, lesion.role, lesion.organ, lesion.nodal)
            for name, lesion in earlier.items()
        }
        joined = JoinedRead(reader, stored, known | read.lesions)
        _add_read(read, joined, facts, faults, undated=undated)
        facts.lesions.extend(each for name, each in joined.lesions.items() if each is not known.get(name))
        flags = {visit_key(visit): source for visit, source in read.accepted_at.items()}
        facts.accepted.extend(AcceptedFact(source, reader) for source in flags.values())


def _is_undated(subject: Subject) -> bool:
    """Then a visit's lack of a date does not show that it never took place."""
    results = [each for read in subject.reads.values() for each in (*read.results, *read.responses)]
    is_dated = any(each.visit.when is not None for each in results)
    return not is_dated and any(each.value is not None for each in results)


def _add_read(read: Read, joined: JoinedRead, facts: PatientFacts, faults: Faults, *, undated: bool) -> None:
    results = _grouped(read.results, faults, keep_all=undated)
    responses = [each for tests in _grouped(read.responses, faults).values() for each in tests.values()]
    _join_results(read, results, joined, faults)
    seen = joined.lesions_seen()
    if seen:
        _add_new_lesions_of_tu(read, seen, joined, faults)
        facts.calls += supply_progression(joined, responses, faults)
    else:
        note_unused_progression(responses, faults)
    facts.findings.extend(each for findings in joined.findings.values() for each in findings.values())
    has_targets = any(lesion.role is Role.TARGET and name in seen for name, lesion in joined.lesions.items())
    facts.calls.extend(_sums(results, joined.reader, has_targets=has_targets))
    for call in (each for each in responses if each.test == OVERALL):
        if response := response_of(call):
            facts.calls.append(CallFact(call.source, joined.reader, call.item, call.visit, response))
        else:
            # Beside lesions, a recorded call is only there for comparison.
            faults.report(unknown_response(call), call.source, blocking=not seen)


def _add_new_lesions_of_tu(read: Read, seen: set[str], joined: JoinedRead, faults: Faults) -> None:
    for name, visit in sorted(read.first_seen.items()):
        source = read.lesions[name].source
        if name not in seen or joined.is_first_recorded_after(name, visit, source):
            joined.put(FindingFact(source, joined.reader, name, visit, Status.PRESENT))
            faults.note(
                "These new lesions have no row in TR at this visit, and are taken as present.", source
            )
    for name, lesion in joined.lesions.items():
        if read.results and lesion.role is Role.NEW and name not in seen and name not in read.first_seen:
            message = f"The new lesion {name} has no row in TR. To count it from TU's date, import TU again."
            faults.note(message, read.results[0].source._replace(column=None))


def _sums(results: Groups, reader: str, *, has_targets: bool) -> Iterator[CallFact]:
    """Beside targets, only a sum that names its criteria can add anything."""
    for total in (each for (_, name), tests in results.items() if not name for each in tests.values()):
        if isinstance(total.value, Decimal) and (total.criteria or not has_targets):
            criteria = total.criteria or DEFAULT_CRITERIA
            yield CallFact(total.source, reader, criteria, total.visit, sum_mm=total.value)


def _grouped(results: list[Result], faults: Faults, *, keep_all: bool = False) -> Groups:
    """The rows by visit and item, then by test, without the visits that never took place."""
    keys = {visit: visit_key(visit) for visit in {result.visit for result in results}}
    held = {
        keys[result.visit] for result in results if result.visit.when is not None or result.value is not None
    }
    groups: Groups = {}
    for result in results:
        key = keys[result.visit]
        if key is None:
            faults.report("The row has no visit and no date.", result.source._replace(column=None))
        elif keep_all or key in held:
            tests = groups.setdefault((key, result.item), {})
            first = tests.setdefault(result.criteria or result.test, result)
            if first is not result and result.test is not Test.OTHER:
                _report_repeat(first, result, faults)
    return groups


def _report_repeat(first: Result, again: Result, faults: Faults) -> None:
    if first[1:] == again[1:]:
        faults.note("These rows repeat earlier ones, and count once.", again.source)
    else:
        rows = f"Rows {first.source.row} and {again.source.row}"
        what = "results" if first.value != again.value else "dates"
        message = (
            f"{rows} give different {what} for {again.test} of {again.item or 'the targets'} at one visit."
        )
        faults.report(message, first.source, again.source)


def _join_results(read: Read, results: Groups, joined: JoinedRead, faults: Faults) -> None:
    lesions = {
        name: _matched(name, tests, read, joined, faults) for name, tests in _first_rows(results).items()
    }
    for (visit, name), tests in results.items():
        if not name:
            continue
        try:
            lesion = lesions[name]
            if lesion is None:
                raise InputError(f"TU has no lesion {name} for this subject and reader.")
            joined.put(finding(lesion, tests))
        except InputError as error:
            faults.report(str(error), *(each.source for each in tests.values()))
        if Test.STATE in tests and tests[Test.STATE].value is State.ENLARGED:
            joined.enlarged.add((visit, name))


def _first_rows(results: Groups) -> dict[str, Result]:
    return {name: next(iter(tests.values())) for (_, name), tests in reversed(results.items()) if name}


def _matched(name: str, first: Result, read: Read, joined: JoinedRead, faults: Faults) -> LesionFact | None:
    """The lesion that TR means. Fragments and merged masses take after the targets they came from."""
    lesion = joined.lesions.get(name)
    origins = _origins(name, joined.lesions)
    if origins and (lesion is None or lesion.nodal is None):
        nodal = all(origin.nodal for origin in origins)
        source = lesion.source if lesion else first.source
        lesion = LesionFact(source, joined.reader, name, Role.TARGET, origins[0].organ, nodal)
    elif lesion is None and read.groups.get(name) is Role.NEW:
        faults.note("TU lacks these new lesions, so their sites are unknown.", first.source)
        lesion = LesionFact(first.source, joined.reader, name, Role.NEW)
    if lesion:
        joined.lesions[name] = lesion
    return lesion


def _origins(name: str, lesions: dict[str, LesionFact]) -> list[LesionFact]:
    names = [re.sub(r"(\.\d+)+$", "", part) for part in name.split("/")]
    origins = [lesions[each] for each in names if each in lesions and lesions[each].role is Role.TARGET]
    return origins if names != [name] and len(origins) == len(names) else []
