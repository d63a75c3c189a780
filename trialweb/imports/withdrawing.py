"""Taking back what a table should not have brought. An import itself only adds and corrects."""

from analysis.errors import InputError
from trialweb.accounts.models import User
from trialweb.reads.models import Lesion, Read
from trialweb.reads.services import keeping_reads_possible, withdraw_with_findings
from trialweb.trials.changes import membership_of, refuse_limited, user_change
from trialweb.trials.models import CURRENT, Timepoint
from trialweb.trials.roles import Right


def withdraw_imported_lesion(actor: User, lesion: Lesion, *, reason: str) -> None:
    patient = lesion.read.patient
    with user_change(actor, Right.ENTER, patient, reason) as change, keeping_reads_possible(actor, patient):
        refuse_limited(membership_of(actor, change.trial_id))
        _check_imported(lesion.read)
        withdraw_with_findings(change, lesion)


def withdraw_imported_visit(actor: User, read: Read, timepoint: Timepoint, *, reason: str) -> None:
    with (
        user_change(actor, Right.ENTER, read.patient, reason) as change,
        keeping_reads_possible(actor, read.patient),
    ):
        refuse_limited(membership_of(actor, change.trial_id))
        _check_imported(read)
        for measurement in timepoint.measurements.filter(CURRENT, lesion__read=read):
            change.withdraw("finding cleared", measurement)
        for call in timepoint.recorded_calls.filter(CURRENT, read=read):
            change.withdraw("recorded call withdrawn", call)
        # Features belong to no read, so they stay while any read still has the visit.
        if not (timepoint.measurements.filter(CURRENT) or timepoint.recorded_calls.filter(CURRENT)):
            for features in timepoint.imported_features.filter(CURRENT):
                change.withdraw("imported features withdrawn", features)


def _check_imported(read: Read) -> None:
    if read.reader_id:
        raise InputError(f"Only {read.name} can change their own read.")
