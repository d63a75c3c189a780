"""Progression that a table states outright: by its date, or by new lesions and the non-target response."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date

from analysis.patients.chronology import ChronologyError
from analysis.patients.records import (
    DATED_DURATIONS,
    MILESTONES,
    CallRecord,
    FindingRecord,
    PatientRecord,
    ReadRecord,
    VisitKind,
    VisitRecord,
)
from analysis.patients.recounting import between, recount
from analysis.response import Lesion, Protocol, Role, Status, parse_response
from analysis.tables.facts import CallFact, PatientFact
from analysis.tables.resolving.faults import Faults

STAND_INS = {Role.NEW: "New lesion", Role.NON_TARGET: "Non-target lesions"}
_UNSEEN = (Status.ABSENT, Status.NOT_EVALUATED)
_UNPROVED = (*_UNSEEN, Status.EQUIVOCAL)


def lay_progression_date(
    values: list[PatientFact], record: PatientRecord, protocol: Protocol, faults: Faults
) -> None:
    said = [fact for fact in values if fact.group == "progression"]
    if not said:
        return
    when = faults.agreed("the date of progression", ((fact.value or None, fact.source) for fact in said))
    starts = {name: record.dates.get(protocol.origin_of(name)) for name in DATED_DURATIONS}
    death = record.dates.get("death")
    if isinstance(when, date):
        if starts["pfs"] is None or when < starts["pfs"]:
            origin = MILESTONES[protocol.origin_of()].lower()
            message = f"A date of progression needs a {origin} date that is not after it."
            faults.add(message, (fact.source for fact in said if fact.value))
            return
        ends = {"pfs": (min(when, death or when), True), "ttp": (when, True)}
    else:
        last = death or record.dates.get("last_alive")
        scanned = any(visit.kind == VisitKind.FOLLOW_UP for visit in record.visits.values())
        progressed = "ttp" in record.durations and record.durations["ttp"].event
        if last is None or scanned or progressed:
            return
        ends = {"pfs": (last, death is not None), "ttp": (last, False)}
    stated = {fact.key for fact in values if fact.group == "duration"}
    for name in ends.keys() - stated:
        start, (end, event) = starts[name], ends[name]
        # A randomised patient may never have started treatment.
        if start and start <= end:
            record.durations[name] = between(start, end, event)


def follow_corrected_dates(
    values: list[PatientFact],
    record: PatientRecord,
    earlier_dates: Mapping[str, date],
    protocol: Protocol,
    faults: Faults,
) -> None:
    try:
        recount(record, earlier_dates, protocol)
    except ChronologyError as error:
        faults.add(str(error), (fact.source for fact in values if fact.group == "date"))


def without_idle_denials(calls: list[CallFact], known: PatientRecord) -> list[CallFact]:
    """That there is no new lesion matters only where it ends a doubt, or corrects an earlier import."""
    readers = {fact.reader.casefold() for fact in calls if fact.new_lesions == Status.EQUIVOCAL}
    readers |= {name.casefold() for name, read in known.reads.items() if STAND_INS[Role.NEW] in read.lesions}
    return [fact for fact in calls if fact.new_lesions != Status.ABSENT or fact.reader.casefold() in readers]


def lay_signs(
    calls: Mapping[tuple[str, str], list[CallFact]],
    read: ReadRecord,
    visits: Mapping[str, VisitRecord],
    faults: Faults,
) -> None:
    order = {name: place for place, name in enumerate(visits)}
    for (visit, _), facts in sorted(calls.items(), key=lambda item: (order[item[0][0]], item[0][1])):
        # In a table with a row for each lesion, one "yes" outweighs the other rows' "no".
        for fact in sorted(facts, key=lambda each: each.new_lesions != Status.ABSENT):
            if fact.new_lesions == Status.ABSENT:
                _deny_new_lesions(visit, read, order)
            elif visits[visit].kind != VisitKind.FOLLOW_UP:
                if fact.new_lesions or fact.non_target == Status.UNEQUIVOCAL_PROGRESSION:
                    faults.add("New lesions and progression can only follow the baseline.", [fact.source])
            elif not read.findings:
                _lay_beside_sums(fact, facts, visit, read, faults)
            elif fact.new_lesions:
                _lay_new_lesions(fact, fact.new_lesions, visit, read, faults)
                if all(each.new_lesions != Status.PRESENT for each in facts):
                    _check_doubt(fact, visit, read, order, faults)
            elif fact.non_target:
                _lay_non_target(fact, fact.non_target, visit, read, visits, faults)


def _lay_beside_sums(
    fact: CallFact, beside: list[CallFact], visit: str, read: ReadRecord, faults: Faults
) -> None:
    keys = [key for key in read.calls if key[0] == visit] or [(visit, fact.criteria)]
    for key in keys:
        call = read.calls.get(key, CallRecord())
        if fact.new_lesions == Status.PRESENT or fact.non_target == Status.UNEQUIVOCAL_PROGRESSION:
            if "PD" in call.response and "NON" not in call.response.upper():
                continue
            if any(each.response for each in beside):
                message = (
                    f"This is progression, but the overall response is {call.response}. Correct one of them."
                )
                faults.add(message, [fact.source])
            progression = parse_response("PD", key[1]) or parse_response("iUPD", key[1])
            read.calls[key] = replace(call, response=progression or "PD")
        elif fact.non_target == Status.PRESENT and call.sum_mm == 0 and not call.response:
            message = "A sum of 0 would be CR, but non-targets remain. Add the overall response."
            faults.add(message, [fact.source])


def _at(visit: str, role: Role, read: ReadRecord) -> dict[str, Status | None]:
    found = {
        name: read.findings.get((name, visit)) for name, each in read.lesions.items() if each.role == role
    }
    return {name: finding.status if finding else None for name, finding in found.items()}


def _stand_in(role: Role, status: Status, visit: str, read: ReadRecord) -> None:
    name = STAND_INS[role]
    read.lesions.setdefault(name, Lesion(name, role))
    read.findings[name, visit] = FindingRecord(status)


def _lay_new_lesions(fact: CallFact, status: Status, visit: str, read: ReadRecord, faults: Faults) -> None:
    named = {each for name, each in _at(visit, Role.NEW, read).items() if name != STAND_INS[Role.NEW]}
    if named <= {None, *_UNSEEN}:
        _stand_in(Role.NEW, status, visit, read)
        faults.note('No new lesion is listed at this visit, so one is added as "New lesion".', [fact.source])


def _check_doubt(
    fact: CallFact, visit: str, read: ReadRecord, order: Mapping[str, int], faults: Faults
) -> None:
    """A lesion with a size and no status is definite, so would be progression that the reader doubted."""
    for name, status in _at(visit, Role.NEW, read).items():
        earlier = (read.findings.get((name, at)) for at, place in order.items() if place < order[visit])
        was_definite = any(each and each.status not in _UNPROVED for each in earlier)
        if status in (Status.MEASURED, Status.TOO_SMALL) and not was_definite:
            message = f"New lesions are equivocal at this visit, but {name} is not. Give it that status."
            faults.add(message, [fact.source])


def _deny_new_lesions(visit: str, read: ReadRecord, order: Mapping[str, int]) -> None:
    """Or a later lesion would be back-dated to a doubt that was dropped. A definite one may remain."""
    name = STAND_INS[Role.NEW]
    so_far = [at for at, place in order.items() if place <= order[visit] and (name, at) in read.findings]
    if so_far and (so_far[-1] == visit or read.findings[name, so_far[-1]].status == Status.EQUIVOCAL):
        _stand_in(Role.NEW, Status.ABSENT, visit, read)


def _lay_non_target(
    fact: CallFact,
    status: Status,
    visit: str,
    read: ReadRecord,
    visits: Mapping[str, VisitRecord],
    faults: Faults,
) -> None:
    named = _at(visit, Role.NON_TARGET, read)
    named.pop(STAND_INS[Role.NON_TARGET], None)
    if named and status == Status.UNEQUIVOCAL_PROGRESSION and status not in named.values():
        message = "The non-target response is PD. Give the lesion that progressed that status."
        faults.add(message, [fact.source])
    elif not named and status != Status.NOT_EVALUATED:
        for baseline in (name for name, each in visits.items() if each.kind == VisitKind.BASELINE):
            _stand_in(Role.NON_TARGET, Status.PRESENT, baseline, read)
        _stand_in(Role.NON_TARGET, status, visit, read)
