from django.db import models

from trialweb.trials.models import CURRENT, Membership, Patient, Versioned


class ScanNotDone(Versioned):
    """A scan that the schedule wanted, and that will not take place."""

    patient = models.ForeignKey(Patient, models.PROTECT, related_name="scans_not_done")
    # Days from treatment start, so that it stays with its scan when the start is corrected.
    due_day = models.PositiveIntegerField()
    reason = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint("patient", "due_day", condition=CURRENT, name="one_not_done")]

    def __str__(self) -> str:
        return f"scan of {self.patient} due {self.due_day} days into treatment"


class DailyEmail(models.Model):
    """A member's wish for a daily count of their work."""

    membership = models.OneToOneField(Membership, models.CASCADE, related_name="daily_email")
    address = models.EmailField()
    # Where the member reaches this server, for the links of one that has no public address.
    origin = models.CharField(max_length=300, editable=False)
    # The last day that a worker took it up, whether or not there was anything to send.
    handled_on = models.DateField(null=True, editable=False)

    def __str__(self) -> str:
        return f"daily email to {self.membership}"
