"""A reader's signatures, and what reopens them."""

from django.db import models
from django.db.models import Q

from trialweb.provenance import fingerprint
from trialweb.reads.models.findings import Read
from trialweb.trials.models import CURRENT, Timepoint, Versioned


class Signature(Versioned):
    """A reader's signed version of one visit. An amendment supersedes it with the next."""

    read = models.ForeignKey(Read, models.PROTECT, related_name="signatures")
    timepoint = models.ForeignKey(Timepoint, models.PROTECT, related_name="signatures")
    version = models.PositiveIntegerField()
    signer_name = models.CharField(max_length=320)
    meaning = models.CharField(max_length=200)
    content = models.JSONField(editable=False)
    content_hash = models.CharField(max_length=64)
    # Why it was amended. Empty for the first version.
    reason = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint("read", "timepoint", condition=CURRENT, name="one_current_signature")
        ]

    def __str__(self) -> str:
        return f"signature {self.version} of {self.timepoint}"

    @property
    def is_intact(self) -> bool:
        return fingerprint(self.content) == self.content_hash

    @property
    def calls(self) -> dict[str, dict[str, str]]:
        """By criteria: `computed`, `why`, `signed`, and the `reason` for any difference."""
        calls: dict[str, dict[str, str]] = self.content.get("calls", {})
        return calls


class Reopening(Versioned):
    """A reader's amendment of a signed visit, or a flag that it needs signing again.

    It is superseded by the next signature, or when the amendment is abandoned.
    """

    signature = models.ForeignKey(Signature, models.PROTECT, related_name="reopenings")
    is_amendment = models.BooleanField(default=False)
    reason = models.TextField()

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                "signature", condition=CURRENT & Q(is_amendment=True), name="one_open_amendment"
            )
        ]

    def __str__(self) -> str:
        return f"{'amendment' if self.is_amendment else 'flag'} of {self.signature}"
