"""Progression that RS states and the lesion rows do not: NTRGRESP and NEWLPROG."""

from collections.abc import Iterator

from analysis.response import Category, Role, Status, find_criteria
from analysis.tables.facts import CallFact, FindingFact, LesionFact
from analysis.tables.resolving.progression import STAND_INS
from analysis.tables.sdtm.collected import Result, term
from analysis.tables.sdtm.dataset import Faults
from analysis.tables.sdtm.joined import JoinedRead
from analysis.tables.sdtm.responses import NEW_LESION, NON_TARGET, OVERALL, response_of, unknown_response
from analysis.tables.sdtm.visits import visit_key, visit_time

UNNAMED_NEW_LESION = STAND_INS[Role.NEW]

_DEFINITE = (Status.PRESENT, Status.MEASURED, Status.TOO_SMALL, Status.UNEQUIVOCAL_PROGRESSION)
_NOT_APPLICABLE = ("NED", "NOTAPPLICABLE", "NOTALLEVALUATED")
_NON_TARGET_STATUSES = {Category.CR: Status.ABSENT, Category.PD: Status.UNEQUIVOCAL_PROGRESSION}
_NEW_STATUSES = {"EQUIVOCAL": Status.EQUIVOCAL, "UNEQUIVOCAL": Status.PRESENT, "Y": Status.PRESENT}


def supply_progression(read: JoinedRead, responses: list[Result], faults: Faults) -> list[CallFact]:
    """Amends the findings. Where TU lists no non-target, gives NTRGRESP as a plain table would."""
    calls = sorted((each for each in responses if each.value), key=lambda each: visit_time(each.visit))
    non_target = _of_one_criteria(calls, NON_TARGET)
    if not non_target:
        _keep_stored_progression(read)
    states = list(_non_target_states(non_target, faults))
    listed = {name for name, each in read.lesions.items() if each.role is Role.NON_TARGET}
    # CR throughout is also written for a patient who never had any.
    remain = any(status is not Status.ABSENT for _, status in states)
    is_unlisted = listed == {STAND_INS[Role.NON_TARGET]} or (remain and not listed)
    signs = []
    for call, status in states:
        if is_unlisted:
            signs.append(CallFact(call.source, read.reader, call.item, call.visit, non_target=status))
        elif status is Status.UNEQUIVOCAL_PROGRESSION:
            _progress_non_targets(read, call, faults)
    before = ""
    for call in _of_one_criteria(calls, NEW_LESION):
        answer = term(str(call.value))
        if (before, answer) == ("EQUIVOCAL", "N") and UNNAMED_NEW_LESION in read.lesions:
            # Or a later lesion would be back-dated to a doubt that was dropped.
            read.put(FindingFact(call.source, read.reader, UNNAMED_NEW_LESION, call.visit, Status.ABSENT))
        _add_new_lesion(read, call, faults)
        before = before if answer == "NE" else answer
    return signs


def note_unused_progression(responses: list[Result], faults: Faults) -> None:
    message = (
        "NTRGRESP and NEWLPROG count only beside lesion rows. If TR comes later, import RS again after it."
    )
    faults.note(message, *(each.source for each in responses if each.test != OVERALL))


def _keep_stored_progression(read: JoinedRead) -> None:
    """TR imported again without its RS must not undo what that RS said of an enlarged lesion."""
    for visit, name in read.enlarged:
        if finding := read.findings.get(visit, {}).get(name):
            old = read.stored_at(finding.visit, finding.source).get(name)
            if old and old.status is Status.UNEQUIVOCAL_PROGRESSION:
                read.put(finding._replace(status=old.status))


def _of_one_criteria(calls: list[Result], test: str) -> list[Result]:
    """Findings serve every criteria, so where a read has calls under several, RECIST 1.1's alone count."""
    calls = [call for call in calls if call.test == test]
    return [call for call in calls if call.item == "RECIST1.1"] or calls


def _non_target_states(calls: list[Result], faults: Faults) -> Iterator[tuple[Result, Status]]:
    previous = ""
    for call in calls:
        response = "NE" if term(str(call.value)) in _NOT_APPLICABLE else response_of(call)
        if response is None:
            faults.report(unknown_response(call), call.source)
        elif response != "NE":
            # A repeated iUPD means that there has been no further growth.
            is_repeat = response == previous == "iUPD"
            status = _NON_TARGET_STATUSES.get(find_criteria(call.item).responses[response], Status.PRESENT)
            yield call, Status.PRESENT if is_repeat else status
            previous = response


def _progress_non_targets(read: JoinedRead, call: Result, faults: Faults) -> None:
    findings = read.at(call.visit, call.source, Role.NON_TARGET)
    if any(each.status is Status.UNEQUIVOCAL_PROGRESSION for each in findings):
        return
    progressed = [each for each in findings if (visit_key(each.visit), each.lesion) in read.enlarged]
    if not progressed:
        progressed = [each for each in findings if each.status in (*_DEFINITE, Status.EQUIVOCAL)]
        if not findings:
            names = (name for name, lesion in read.lesions.items() if lesion.role is Role.NON_TARGET)
            progressed = [FindingFact(call.source, read.reader, name, call.visit) for name in names]
        outcome = "so those that remain are taken to have progressed" if progressed else "and none remains"
        faults.note(
            f"NTRGRESP is progression, but no non-target is marked as enlarged, {outcome}.", call.source
        )
    for each in progressed:
        read.put(each._replace(status=Status.UNEQUIVOCAL_PROGRESSION))


def _add_new_lesion(read: JoinedRead, call: Result, faults: Faults) -> None:
    status = _NEW_STATUSES.get(term(str(call.value)))
    if status is None:
        if term(str(call.value)) not in ("N", "NE"):
            faults.report(f'"{str(call.value)[:40]}" is not EQUIVOCAL or UNEQUIVOCAL.', call.source)
        return
    seen = [
        each
        for each in read.at(call.visit, call.source, Role.NEW)
        if each.status in (*_DEFINITE, Status.EQUIVOCAL)
    ]
    if not seen:
        name = UNNAMED_NEW_LESION
        read.lesions[name] = LesionFact(call.source, read.reader, name, Role.NEW)
        read.put(FindingFact(call.source, read.reader, name, call.visit, status))
        faults.note(f'TR has no new lesion at this visit, so one is added as "{name}".', call.source)
    elif status is Status.EQUIVOCAL:
        # A size alone does not say that the reader was sure.
        for each in seen:
            if each.status in (Status.MEASURED, Status.TOO_SMALL):
                read.put(each._replace(status=status))
    elif all(each.status is Status.EQUIVOCAL for each in seen):
        for each in seen:
            read.put(each._replace(status=Status.PRESENT if each.size_mm is None else Status.MEASURED))
