"""Features, measured on outlines or imported."""

from typing import Any, NamedTuple

from django.db import models
from django.db.models import Q

from trialweb.audit.models import WriteOnce
from trialweb.provenance import fingerprint
from trialweb.reads.models.masks import Mask, OrganRegion
from trialweb.trials.models import CURRENT, Patient, Timepoint, Trial, Versioned


class FeatureInputs(NamedTuple):
    """What tells one FeatureSet from another. The name of a trial's own set holds its file's id."""

    name: str
    mask: int | None
    region: int | None = None
    subtracted: tuple[int, ...] = ()


class ParameterFile(Versioned):
    """A trial's own settings for pyradiomics. It is superseded when withdrawn."""

    FILLED_LATER = {"is_valid", "problem"}

    trial = models.ForeignKey(Trial, models.PROTECT, related_name="parameter_files")
    title = models.CharField(max_length=80)
    text = models.TextField()
    # A worker sets one of these two, once it has held the file to pyradiomics' schema.
    is_valid = models.BooleanField(default=False)
    problem = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.title

    @property
    def set_name(self) -> str:
        return f"custom-{self.pk}"


class FeatureSet(WriteOnce):
    """The features of a lesion's mask, or of a liver region less the masks in it."""

    name = models.CharField(max_length=40)
    mask = models.ForeignKey(Mask, models.PROTECT, null=True, related_name="feature_sets")
    # With a mask, the aorta that it was normalised to. Without one, the liver.
    region = models.ForeignKey(OrganRegion, models.PROTECT, null=True, related_name="feature_sets")
    # The ids of the masks that were taken out of the liver, in order.
    subtracted = models.JSONField(default=list, editable=False)
    parameter_file = models.ForeignKey(ParameterFile, models.PROTECT, null=True, related_name="feature_sets")
    # The hash of the name and inputs: the same work is stored once.
    key = models.CharField(max_length=64, unique=True, editable=False)
    # An undefined feature is null.
    values = models.JSONField(editable=False)
    # Why there are no values, where the region does not allow them.
    problem = models.TextField(blank=True)
    versions = models.JSONField(editable=False)

    class Meta:
        constraints = [
            models.CheckConstraint(condition=~Q(mask=None, region=None), name="features_of_something")
        ]

    def __str__(self) -> str:
        return f"{self.name} features of {self.mask.measurement if self.mask else self.region}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.key = fingerprint(self.inputs)
        super().save(*args, **kwargs)

    @property
    def inputs(self) -> FeatureInputs:
        return FeatureInputs(self.name, self.mask_id, self.region_id, tuple(self.subtracted))

    @property
    def is_stored(self) -> bool:
        return FeatureSet.objects.filter(key=fingerprint(self.inputs)).exists()


class ImportedFeatures(Versioned):
    """A patient's row of a feature table."""

    patient = models.ForeignKey(Patient, models.PROTECT, related_name="imported_features")
    timepoint = models.ForeignKey(Timepoint, models.PROTECT, null=True, related_name="imported_features")
    values = models.JSONField(editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint("timepoint", condition=CURRENT, name="one_feature_row_per_timepoint"),
            models.UniqueConstraint("patient", condition=CURRENT & Q(timepoint=None), name="one_feature_row"),
        ]

    def __str__(self) -> str:
        return f"imported features of {self.patient}"
