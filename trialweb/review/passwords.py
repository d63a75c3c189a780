"""The password that is asked for again at each signature."""

from django.views.decorators.debug import sensitive_variables

from analysis.errors import InputError
from trialweb.accounts.lockout import check_password
from trialweb.accounts.models import User
from trialweb.audit.services import record
from trialweb.trials.changes import user_change
from trialweb.trials.models import Patient
from trialweb.trials.roles import Right


@sensitive_variables("password")
def confirm_password(actor: User, right: Right, patient: Patient, password: str) -> None:
    """Call it before the change's own transaction, whose rollback would take the audit entry with it."""
    # Whoever may not sign is refused first. Hashing is slow, so the trial is not locked meanwhile.
    with user_change(actor, right, patient):
        scope = {"trial_id": patient.trial_id, "patient_id": patient.pk}

    def note_wrong() -> None:
        with user_change(actor, right, patient):
            record(actor, "signature refused", patient, reason="Wrong password", **scope)

    if not check_password(actor, password, note_wrong):
        raise InputError("That is not your password, so nothing was signed.")
