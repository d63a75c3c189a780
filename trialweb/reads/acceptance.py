"""The one read of a patient that endpoints, models and exports use."""

from trialweb.accounts.models import User
from trialweb.reads.models import Read
from trialweb.trials.changes import Change
from trialweb.trials.models import CURRENT, Patient, Seat


def accept_only(change: Change, patient: Patient, read: Read | None) -> None:
    for other in patient.reads.filter(accepted=True):
        if other != read:
            change.edit("read set aside", other, accepted=False)
    if read:
        change.edit("read accepted", read, accepted=True)


def start_read(change: Change, reader: User, patient: Patient) -> Read:
    """In a central review the first reader's counts from the start, and otherwise the earliest."""
    if not patient.trial.central_review:
        is_first = not patient.reads.exists()
        return change.add("read started", Read(patient=patient, reader=reader, accepted=is_first))
    read = change.add("read started", Read(patient=patient, reader=reader))
    if patient.assignments.filter(CURRENT, user=reader, seat=Seat.FIRST).exists():
        accept_only(Change(None, change.trial_id, patient.pk), patient, read)
    return read
