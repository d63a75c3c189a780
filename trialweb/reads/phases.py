"""A scan's contrast phase, which every read of the scan shares."""

from analysis.errors import InputError
from trialweb.accounts.models import User
from trialweb.reads.locks import check_unlocked, flag_visit
from trialweb.scans.models import Phase, Scan
from trialweb.trials.horizon import reader_change

# Blinded readers are told this, and never who changed it or why.
PHASE_CHANGED = "The contrast phase of a scan was changed."


def confirm_phase(actor: User, scan: Scan, phase: str, *, reason: str = "") -> None:
    """Nothing is measured on a scan that has no phase, so only a change of phase bears on signatures."""
    timepoint = scan.study.timepoint
    with reader_change(actor, timepoint, reason) as change:
        if phase not in Phase.values:
            raise InputError("Choose the scan's contrast phase.")
        scan.refresh_from_db(fields=["phase"])
        for read in timepoint.patient.reads.all() if scan.phase not in ("", phase) else ():
            if read.reader_id == actor.pk:
                check_unlocked(read.pk, timepoint)
            # The actor's own too, since abandoning their amendment does not bring the old phase back.
            flag_visit(change, read, timepoint, PHASE_CHANGED)
        change.edit("phase confirmed", scan, phase=phase)
