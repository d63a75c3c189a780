from collections.abc import Iterable
from typing import Self

from django.db import models
from django.urls import reverse

from trialweb.audit.models import WriteOnceQuerySet
from trialweb.reads.models import Read
from trialweb.review.variables import VARIABLES
from trialweb.trials.models import CURRENT, Patient, Versioned


class AdjudicationQuerySet(WriteOnceQuerySet):
    def open(self) -> Self:
        return self.filter(CURRENT, decision=None)


class Adjudication(Versioned):
    """One disagreement between two reads. It is superseded when that changes or ends."""

    patient = models.ForeignKey(Patient, models.PROTECT, related_name="adjudications")
    first = models.ForeignKey(Read, models.PROTECT, related_name="+")
    second = models.ForeignKey(Read, models.PROTECT, related_name="+")
    criteria = models.CharField(max_length=20)
    # By variable, the first and the second reader's value, where they differ.
    differences = models.JSONField(editable=False)

    objects = AdjudicationQuerySet.as_manager()  # type: ignore[misc]

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint("patient", condition=CURRENT, name="one_current_adjudication")]

    def __str__(self) -> str:
        return f"adjudication of {self.patient}"

    def get_absolute_url(self) -> str:
        return reverse("adjudication", args=[self.patient.trial_id, self.pk])

    @property
    def decided(self) -> "Decision | None":
        return getattr(self, "decision", None)

    @property
    def state(self) -> str:
        """Open or decided while it stands; afterwards superseded, or closed if it was never decided."""
        if self.superseded_at:
            return "superseded" if self.decided else "closed"
        return "decided" if self.decided else "open"

    @property
    def variables(self) -> list[str]:
        return [key for key in VARIABLES if key in self.differences]

    def values(self, variable: str, reads: Iterable[Read]) -> list[str]:
        return [self.differences[variable][read.pk == self.second_id] for read in reads]

    @property
    def titles(self) -> list[str]:
        return [VARIABLES[key].title for key in self.variables]


class Decision(Versioned):
    """An adjudicator's signed choice of one whole read."""

    adjudication = models.OneToOneField(Adjudication, models.PROTECT, related_name="decision")
    read = models.ForeignKey(Read, models.PROTECT, related_name="+")
    reason = models.TextField(max_length=500)
    signer_name = models.CharField(max_length=320)
    meaning = models.CharField(max_length=200)
    # The choice, its reason, and the hash of each signed visit that was compared.
    content = models.JSONField(editable=False)
    content_hash = models.CharField(max_length=64)

    def __str__(self) -> str:
        return f"decision on the {self.adjudication}"


class Reconciliation(models.Model):
    """How far a patient had changed, and under which settings, when their reads were last compared."""

    patient = models.OneToOneField(Patient, models.CASCADE, related_name="reconciliation")
    revision = models.BigIntegerField()
    settings = models.CharField(max_length=64)

    def __str__(self) -> str:
        return f"comparison of the reads of {self.patient}"
