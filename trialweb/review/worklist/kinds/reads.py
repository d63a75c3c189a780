"""Work for readers and adjudicators, and for those who assign it."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple
from urllib.parse import quote

from django.db.models import Max

from trialweb.reads.models import Measurement, Signature
from trialweb.reads.states import State
from trialweb.review.assignments import seats_of
from trialweb.review.models import Adjudication
from trialweb.review.models.queries import Replacement, on_replaced_scans
from trialweb.review.worklist.desk import Desk, Item, Link, Subject, kind, overseen
from trialweb.review.worklist.progress import Turn
from trialweb.trials.horizon import READERS_SEATS
from trialweb.trials.models import CURRENT, Assignment, Seat
from trialweb.trials.roles import Right

READING = overseen(Right.READ, Right.ASSIGN)
NOT_ON_THEIR_LIST = "Another reader signed it. It has no images, so it is not on this reader's own list."


class Holder(NamedTuple):
    pk: int
    name: str
    since: date


def _holders(desk: Desk) -> defaultdict[int, dict[str, Holder]]:
    """By patient and seat. A blinded member learns only of their own."""
    held = Assignment.objects.filter(CURRENT, patient__trial=desk.trial)
    if desk.member.is_blinded:
        held = held.filter(user=desk.member.user_id)
    names = dict(desk.trial.memberships.values_list("user", "user__username"))
    holders: defaultdict[int, dict[str, Holder]] = defaultdict(dict)
    for patient, seat, user, at in held.values_list("patient", "seat", "user", "created_at"):
        if user in names:
            holders[patient][seat] = Holder(user, names[user], at.date())
    return holders


def _last_holders(desk: Desk) -> dict[tuple[int, str], int]:
    """By patient and seat, with those who have left: their read stands until it is replaced."""
    held = Assignment.last_held().filter(patient__trial=desk.trial)
    return {(patient, seat): user for patient, seat, user in held.values_list("patient", "seat", "user")}


def _turns(desk: Desk) -> list[tuple[Subject, Holder, Turn]]:
    holders, turns = desk.shared(_holders), []
    for patient, progress in desk.progress if desk.trial.central_review else ():
        for seat, reader in holders[patient.pk].items():
            if seat in READERS_SEATS and progress.baseline:
                turn = progress.turns.get(reader.pk, Turn(progress.baseline))
                turns += [(patient, reader, turn)] if turn else []
    return turns


def _for_reader(desk: Desk, patient: Subject, reader: Holder, turn: Turn, since: date, detail: str) -> Item:
    label = "Read" if turn.state == State.UNSIGNED else "Review"
    link = desk.link(Right.READ, Link(label, "reading-room", (turn.visit.pk,)), patient)
    return Item(turn.visit.name, patient, since, reader.name, reader.pk == desk.member.user_id, link, detail)


def _assigning(patient: Subject) -> Link:
    return Link("Assign", "assignments", suffix=f"?q={quote(patient.code)}")


@kind("unassigned", "No reader", overseen(Right.ASSIGN))
def unassigned(desk: Desk) -> Iterator[Item]:
    seats = [seat for seat in seats_of(desk.trial) if seat in READERS_SEATS]
    for patient, progress in desk.progress if seats else ():
        empty = [
            seat.label
            for seat in seats
            if seat not in desk.shared(_holders)[patient.pk]
            and not progress.is_signed_by(desk.shared(_last_holders).get((patient.pk, seat)))
        ]
        if empty and progress.baseline and (progress.unread or not progress.is_imported):
            what = empty[0] if len(empty) == 1 else "Both readers"
            link = desk.link(Right.ASSIGN, _assigning(patient), patient)
            yield Item(
                what, patient, progress.baseline.day, "Coordinator", desk.member.has(Right.ASSIGN), link
            )


@kind("read", "Read waiting", READING)
def reads_waiting(desk: Desk) -> Iterator[Item]:
    return _central_reads(desk) if desk.trial.central_review else _open_reads(desk)


def _central_reads(desk: Desk) -> Iterator[Item]:
    turns = [each for each in desk.shared(_turns) if each[2].state == State.UNSIGNED]
    turns = [each for each in turns if each[2].visit.pk not in desk.held_up]
    arrived = desk.arrivals([turn.visit.pk for _, _, turn in turns])
    signed = _signed_without_images(desk, {turn.visit.pk for _, _, turn in turns} - arrived.keys())
    for patient, reader, turn in turns:
        if (at := arrived.get(turn.visit.pk)) or not desk.uses_images or turn.visit.pk in signed:
            since = max(filter(None, (reader.since, turn.since, at.date() if at else turn.visit.day)))
            detail = NOT_ON_THEIR_LIST if turn.visit.pk in signed else ""
            yield _for_reader(desk, patient, reader, turn, since, detail)


def _signed_without_images(desk: Desk, lacking: set[int]) -> set[int]:
    """None for a blinded reader, whose list must not show how far the other reader has come."""
    if desk.member.is_blinded or not desk.uses_images:
        return set()
    signatures = Signature.objects.filter(CURRENT, timepoint__in=lacking)
    return set(signatures.values_list("timepoint", flat=True))


def _open_reads(desk: Desk) -> Iterator[Item]:
    """Anyone may read, so a visit waits until one read has finished it."""
    unread = [(patient, progress, visit) for patient, progress in desk.progress for visit in progress.unread]
    arrived = desk.arrivals([visit.pk for _, _, visit in unread])
    may_read, username = desk.member.has(Right.READ), desk.member.user.username
    for patient, progress, visit in unread:
        at = arrived.get(visit.pk)
        if visit.pk in desk.held_up:
            continue
        if at or (not progress.is_imported and (visit.is_begun or not desk.uses_images)):
            link = desk.link(Right.READ, Link("Read", "reading-room", (visit.pk,)), patient)
            is_mine, since = may_read and visit.reader in ("", username), at.date() if at else visit.day
            detail = "Begun, with lesions still to be read." if visit.is_begun else ""
            yield Item(visit.name, patient, since, visit.reader or "Any reader", is_mine, link, detail)


@kind("sign-again", "To sign again", READING, is_urgent=True)
def to_sign_again(desk: Desk) -> Iterator[Item]:
    for patient, reader, turn in desk.shared(_turns):
        if turn.state != State.UNSIGNED:
            detail = turn.why or "An amendment is open."
            yield _for_reader(desk, patient, reader, turn, turn.since or reader.since, detail)


@kind("replaced-scan", "Scan replaced", READING, is_urgent=True)
def on_a_replaced_scan(desk: Desk) -> Iterator[Item]:
    """In a central review such a visit is already its reader's turn."""
    replaced = Replacement.objects.filter(old__timepoint__patient__trial=desk.trial).order_by()
    since = dict(replaced.values_list("old__timepoint").annotate(Max("created_at")))
    if desk.trial.central_review or not since:
        return
    findings = desk.sight.rows(Measurement).filter(on_replaced_scans(), timepoint__in=since).order_by()
    columns = ("timepoint", "timepoint__name", "timepoint__patient", "lesion__read__reader__username")
    for visit, name, patient_id, reader in findings.values_list(*columns).distinct():
        patient, is_mine = desk.subjects[patient_id], reader == desk.member.user.username
        link = desk.link(Right.READ, Link("Read", "reading-room", (visit,)), patient)
        detail = "Its findings are on the old scan."
        yield Item(name, patient, since[visit].date(), reader or "Any reader", is_mine, link, detail)


@kind("adjudication", "Adjudication", overseen(Right.ADJUDICATE, Right.ASSIGN))
def adjudications(desk: Desk) -> Iterator[Item]:
    waiting = Adjudication.objects.open().filter(patient__in=desk.sight.patients)
    for pk, patient_id, at in waiting.values_list("pk", "patient", "created_at"):
        holder, patient = desk.shared(_holders)[patient_id].get(Seat.ADJUDICATOR), desk.subjects[patient_id]
        if holder:
            is_mine = holder.pk == desk.member.user_id
            link = Link("Decide", "adjudication", (pk,)) if is_mine else Link("View", "adjudications")
            yield Item("The reads disagree", patient, at.date(), holder.name, is_mine, link)
        elif not desk.member.is_blinded:
            link = desk.link(Right.ASSIGN, _assigning(patient), patient)
            is_mine, detail = desk.member.has(Right.ASSIGN), "It has no adjudicator."
            yield Item("The reads disagree", patient, at.date(), "Coordinator", is_mine, link, detail)
