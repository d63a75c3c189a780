"""The cache of what is derived from each patient."""

from django.db import models

from trialweb.trials.models import Patient


class StoredDigest(models.Model):
    """A cache: any row may be deleted at any time. See reads/digests.py."""

    patient = models.ForeignKey(Patient, models.CASCADE, related_name="+")
    name = models.CharField(max_length=40)
    revision = models.BigIntegerField()
    stamp = models.CharField(max_length=16)
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "patient"], name="one_digest_per_name")]

    def __str__(self) -> str:
        return f"{self.name} digest of {self.patient}"
