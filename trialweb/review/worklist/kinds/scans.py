"""Scans that are still to be made, sent, filed or put right."""

from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial
from typing import NamedTuple

from msgspec import Struct

from analysis.patients.schedule import History, Slot, State, plan
from trialweb.reads.digests import Digest, Dossier
from trialweb.review.schedules import LAPSED_DAYS, follows_calls, history_in, reasons_not_done
from trialweb.review.worklist.desk import Desk, Item, Link, Subject, kind, overseen
from trialweb.scans.models import Entry
from trialweb.trials.roles import Right

ENTERING = overseen(Right.ENTER)


class Outstanding(Struct, array_like=True, gc=False):
    history: History
    slots: list[Slot]


def _outstanding(dossier: Dossier, *, with_calls: bool) -> Outstanding | None:
    timetable = dossier.case.trial.timetable
    history = timetable and history_in(dossier.case, with_calls=with_calls)
    if not timetable or not history or not history.start:
        return None
    return Outstanding(history, [each for each in plan(history, timetable) if each.is_open])


OUTSTANDING: dict[bool, Digest[Outstanding | None]] = {
    with_calls: Digest(name, Outstanding | None, partial(_outstanding, with_calls=with_calls))
    for with_calls, name in ((True, "outstanding scans"), (False, "outstanding at sites"))
}


class Wanted(NamedTuple):
    patient: Subject
    start: date
    slot: Slot
    state: State
    is_old: bool

    def on(self, day: int) -> date:
        return self.start + timedelta(day)


def _wanted(desk: Desk) -> list[Wanted]:
    timetable, wanted = desk.trial.timetable, []
    if timetable is None:
        return []
    excused = reasons_not_done(desk.sight.patients)
    for patient, each in desk.digests(OUTSTANDING[follows_calls(desk.member)]):
        if each and (start := each.history.start):
            today = (desk.today - start).days
            slots = (
                plan(each.history, timetable, excused[patient.pk]) if patient.pk in excused else each.slots
            )
            wanted += [
                Wanted(patient, start, slot, slot.state(today), today - slot.closes > LAPSED_DAYS)
                for slot in slots
                if slot.is_open
            ]
    return wanted


def _for_site(desk: Desk, patient: Subject, what: str, since: date | None, link: Link, detail: str) -> Item:
    owner, is_mine = patient.site or "Coordinator", desk.member.has(Right.ENTER)
    return Item(what, patient, since, owner, is_mine, desk.link(Right.ENTER, link, patient), detail)


def _scheduled(desk: Desk, each: Wanted, since: int, detail: str) -> Item:
    link = Link("Record", "scheduled-scan", (each.patient.pk, each.slot.due))
    return _for_site(desk, each.patient, each.slot.name, each.on(since), link, detail)


def _written(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


@kind("scan-overdue", "Scan overdue", ENTERING, is_urgent=True)
def overdue(desk: Desk) -> Iterator[Item]:
    for each in desk.shared(_wanted):
        if each.state in (State.OVERDUE, State.MISSED) and not each.is_old:
            yield _scheduled(desk, each, each.slot.closes, f"Was due on {_written(each.on(each.slot.due))}.")


@kind("scan-due", "Scan due", ENTERING)
def due(desk: Desk) -> Iterator[Item]:
    for each in desk.shared(_wanted):
        if each.state == State.DUE:
            yield _scheduled(desk, each, each.slot.opens, f"Due by {_written(each.on(each.slot.closes))}.")


@kind("lapsed", "Follow-up lapsed", ENTERING, is_dormant=True)
def lapsed(desk: Desk) -> Iterator[Item]:
    late = (each for each in desk.shared(_wanted) if each.state == State.OVERDUE and each.is_old)
    for each in {each.patient.pk: each for each in late}.values():
        yield _scheduled(desk, each, each.slot.closes, "No scan since, and no end to follow-up is recorded.")


@kind("not-sent", "Not sent", ENTERING)
def not_sent(desk: Desk) -> Iterator[Item]:
    """A visit whose results were imported or typed waits for no images."""
    if not desk.uses_images:
        return
    unread = [(patient, visit) for patient, each in desk.progress for visit in each.unread]
    arrived = desk.arrivals([visit.pk for _, visit in unread])
    for patient, visit in unread:
        if visit.pk not in arrived and not visit.is_begun:
            link = Link("Upload", "patient", (patient.pk,), "#timepoints")
            yield _for_site(desk, patient, visit.name, visit.day, link, "The visit has no images.")


@kind("inbox", "In the inbox", lambda member: member.has(Right.ENTER))
def inbox(desk: Desk) -> Iterator[Item]:
    entries = Entry.objects.visible_to(desk.member.user).open().filter(trial=desk.trial)
    needed = ("created_at", "outcome", "created_by__username", "job__state", "job__message")
    for entry in entries.select_related("created_by", "job").only(*needed):
        if entry.state == "waiting":
            link, detail = Link("File", "inbox-entry", (entry.pk,)), "Confirm its patient and visit."
            since, owner = entry.created_at.date(), entry.created_by
            is_mine = owner.pk == desk.member.user_id
            yield Item(str(entry), None, since, str(owner), is_mine, link, entry.failure or detail)


@kind("failed-qc", "Failed QC", ENTERING, is_urgent=True)
def failed_quality(desk: Desk) -> Iterator[Item]:
    for scan, why in desk.unreadable:
        visit = scan.study.timepoint
        if patient := desk.subjects.get(visit.patient_id):
            link = Link("Resolve", "patient", (patient.pk,), "#timepoints")
            yield _for_site(desk, patient, f"{visit}: {scan}", scan.study.created_at.date(), link, why)
