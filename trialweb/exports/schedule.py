"""Each patient's scans against the schedule."""

from collections.abc import Iterator

from analysis.patients.schedule import History
from trialweb.exports.table import PATIENT, Row, Selection, Table, day, integer
from trialweb.reads.digests import Digest, Dossier
from trialweb.review.schedules import Line, history_in, lacking_images, lines_of, reasons_not_done


def _history(dossier: Dossier) -> History | None:
    return history_in(dossier.case, with_calls=True) if dossier.case.trial.timetable else None


HISTORIES: Digest[History | None] = Digest("scan history", History | None, _history)


def schedule(selection: Selection) -> Iterator[Row]:
    if (timetable := selection.trial.timetable) is None:
        return
    excused = reasons_not_done(selection.patients)
    lacking = lacking_images(selection.trial, selection.patients)
    for patient, history in selection.source.digests(HISTORIES).items():
        if history is None:
            continue
        reasons = excused[patient]
        if selection.cutoff and history.start:
            last = (selection.cutoff - history.start).days
            reasons = {due: reason for due, reason in reasons.items() if due <= last}
        shared = {"patient": selection.members[patient].code, "ended_by": history.stop and history.stop.cause}
        for line in lines_of(history, timetable, reasons, lacking[patient]):
            yield shared | _values(line, history)


def _values(line: Line, history: History) -> Row:
    row: Row = {"scan": line.scan, "state": line.state, "timepoint": line.timepoint, "reason": line.reason}
    if history.start:
        row |= {"due_date": line.due, "opens": line.opens, "closes": line.closes, "date": line.seen}
    if slot := line.slot:
        row["due_study_day"] = slot.due + 1
        row["days_outside_window"] = slot.days_outside_window if slot.visit else None
    return row


TABLES = (
    Table(
        "schedule",
        "One row per scan that the schedule wanted, up to each patient's next, and per unscheduled visit.",
        PATIENT
        | {
            "scan": "The scheduled scan, a confirmation, or `Unscheduled`.",
            "state": "done, not sent, unscheduled, not done, missed, or expected, however late it is today.",
            "due_study_day": integer("When it is due; treatment starts on day 1."),
            "due_date": day("The same, where the start has a date."),
            "opens": day("The first day of its window."),
            "closes": day("The last day of its window."),
            "timepoint": "The visit that took place.",
            "date": day("That visit's date."),
            "days_outside_window": integer("0 within the window, and negative before it.", unit="days"),
            "reason": "Why it was not done.",
            "ended_by": "What ended the patient's schedule, if anything has.",
        },
        schedule,
    ),
)
