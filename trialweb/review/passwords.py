"""The password that is asked for again at each signature."""

from datetime import timedelta

from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from analysis.errors import InputError
from trialweb.accounts.models import User
from trialweb.audit.models import AuditEntry
from trialweb.audit.services import record
from trialweb.trials.changes import user_change
from trialweb.trials.models import Patient
from trialweb.trials.roles import Right

REFUSED = "signature refused"
MOST_TRIES, WAIT_MINUTES = 5, 15


@sensitive_variables("password")
def confirm_password(actor: User, right: Right, patient: Patient, password: str) -> None:
    """Call it before the change's own transaction, whose rollback would take the audit entry with it."""
    since = timezone.now() - timedelta(minutes=WAIT_MINUTES)
    # Hashing is slow, so it is done before the trial is locked.
    is_right = actor.check_password(password)
    with user_change(actor, right, patient):
        # Otherwise a token or an open browser would be enough to guess the password with.
        if AuditEntry.objects.filter(actor=actor, action=REFUSED, at__gt=since).count() >= MOST_TRIES:
            raise InputError(f"Too many wrong passwords. Try again in {WAIT_MINUTES} minutes.")
        if is_right:
            return
        scope = {"trial_id": patient.trial_id, "patient_id": patient.pk}
        record(actor, REFUSED, patient, reason="Wrong password", **scope)
    raise InputError("That is not your password, so nothing was signed.")
