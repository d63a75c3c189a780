from django.db import models
from django.urls import reverse
from django.utils import timezone

from trialweb.accounts.models import User
from trialweb.audit.models import WriteOnce
from trialweb.reads.models import Measurement
from trialweb.scans.models import Scan, Study
from trialweb.trials.models import CURRENT, Patient, Timepoint
from trialweb.ultrasound.models import Recording


class Query(models.Model):
    """A question about a scan or a value. All that was said and done is in its messages."""

    class State(models.TextChoices):
        DRAFT = "draft"
        OPEN = "open"
        ANSWERED = "answered"
        CLOSED = "closed"
        DISCARDED = "discarded"

    class About(models.TextChoices):
        SCAN = "scan"
        RECORDING = "recording"
        MEASUREMENT = "measurement"
        VISIT_DATE = "visit-date", "Visit date"
        PATIENT_DATES = "patient-dates", "Patient's dates"

    class Party(models.TextChoices):
        SITE = "site"
        COORDINATOR = "coordinator"
        READER = "reader"
        ASKER = "asker"

    patient = models.ForeignKey(Patient, models.PROTECT, related_name="queries")
    about = models.CharField(max_length=16, choices=About)
    # Empty only for the patient's dates.
    timepoint = models.ForeignKey(Timepoint, models.PROTECT, null=True, related_name="queries")
    scan = models.ForeignKey(Scan, models.PROTECT, null=True, related_name="queries")
    recording = models.ForeignKey(Recording, models.PROTECT, null=True, related_name="queries")
    measurement = models.ForeignKey(Measurement, models.PROTECT, null=True, related_name="queries")
    # Set while this stands for a study's failure of quality control, so that there is only one.
    failed_study = models.OneToOneField(Study, models.PROTECT, null=True, related_name="quality_query")
    # Empty when a worker drafted it.
    raised_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    # Raised by a reader or adjudicator, so that a coordinator stands between the two ends.
    is_relayed = models.BooleanField(default=False)
    # Whether the site, or the measurement's reader, has ever been asked.
    is_sent = models.BooleanField(default=False)
    state = models.CharField(max_length=10, choices=State)
    # Whose turn it is. Empty once it is over.
    party = models.CharField(max_length=12, choices=Party, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        verbose_name_plural = "queries"

    def __str__(self) -> str:
        return f"Query {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("query", args=[self.patient.trial_id, self.pk])

    @property
    def subject(self) -> str:
        """It holds no size and no reader's name."""
        if self.measurement:
            return f"Finding of {self.measurement}"
        if self.scan:
            return f"Scan {self.scan} at {self.timepoint}"
        if self.recording:
            return f"Ultrasound on {self.recording.scanner} at {self.timepoint}"
        return f"Date of {self.timepoint}" if self.timepoint else "The patient's dates"

    @property
    def reader(self) -> User | None:
        return self.measurement.lesion.read.reader if self.measurement else None

    @property
    def respondent(self) -> str:
        """Who can know the answer. An imported finding has no reader to ask."""
        if not self.measurement:
            return self.Party.SITE
        return self.Party.READER if self.reader not in (None, self.raised_by) else self.Party.COORDINATOR

    @property
    def owner(self) -> str:
        """Whose turn it is, by name. A blinded member or site user is shown `owner_for`."""
        site = self.patient.site
        names: dict[str, object] = {
            self.Party.SITE: site or "Site",
            self.Party.COORDINATOR: "Coordinator",
            self.Party.READER: self.reader,
            self.Party.ASKER: self.raised_by,
        }
        return str(names.get(self.party, ""))

    @property
    def age_days(self) -> int:
        return ((self.ended_at or timezone.now()) - self.created_at).days


class QueryMessage(WriteOnce):
    query = models.ForeignKey(Query, models.PROTECT, related_name="messages")
    # Empty for a worker.
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    role = models.CharField(max_length=20, blank=True)
    action = models.CharField(max_length=12)
    text = models.TextField(blank=True)
    # Which blinded members and site users may read it, besides its author.
    for_asker = models.BooleanField(default=False)
    for_respondent = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"message in query {self.query_id}"


class Replacement(WriteOnce):
    """A study that took another's place."""

    old = models.OneToOneField(Study, models.PROTECT, related_name="replacement")
    new = models.ForeignKey(Study, models.PROTECT, related_name="+")
    # Those that rested on the old study. Each flags its read for as long as it is current.
    findings = models.ManyToManyField(Measurement, related_name="replacements")
    reason = models.TextField()
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"replacement of the {self.old}"


def on_replaced_scans() -> models.Q:
    """Of measurements. Abandoning an amendment brings a line back as a new row, so its scan counts too."""
    scans = Scan.objects.filter(study__replacement__isnull=False)
    flagged = models.Q(pk__in=Replacement.findings.through.objects.values("measurement"))
    return CURRENT & (flagged | models.Q(scan__in=scans) | models.Q(viable_scan__in=scans))
