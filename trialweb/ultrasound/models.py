from django.db import models

from analysis.ultrasound.frames import PHANTOM_ATTENUATION
from trialweb.audit.models import WriteOnce
from trialweb.reads.models import Read
from trialweb.trials.models import CURRENT, Timepoint, Trial, Versioned


class Echoes(Versioned):
    """RF frames, stored as an array (frame, line, sample) with nothing else from their file."""

    file = models.CharField(max_length=100)
    shape = models.JSONField()
    # The fields of an Acquisition.
    acquisition = models.JSONField()

    class Meta:
        abstract = True


class Phantom(Echoes):
    """The reference for one scanner at one setting. It is superseded when replaced or withdrawn."""

    trial = models.ForeignKey(Trial, models.PROTECT, related_name="phantoms")
    scanner = models.CharField(max_length=80)
    # Gain and focus are in no file, so the setting's name stands for them.
    setting = models.CharField(max_length=80)
    attenuation = models.FloatField(default=PHANTOM_ATTENUATION)
    backscatter = models.JSONField(default=list, blank=True)
    band_mhz = models.JSONField(null=True, blank=True)

    class Meta:
        ordering = ["scanner", "setting", "id"]
        constraints = [
            models.UniqueConstraint("trial", "scanner", "setting", condition=CURRENT, name="one_phantom")
        ]

    def __str__(self) -> str:
        return f"{self.scanner}, {self.setting}"


class Recording(Echoes):
    """A sweep across the tumour, compared with the current phantom of its scanner and setting."""

    timepoint = models.ForeignKey(Timepoint, models.PROTECT, related_name="recordings")
    scanner = models.CharField(max_length=80)
    setting = models.CharField(max_length=80)
    notes = models.JSONField(default=list, blank=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint("timepoint", "scanner", condition=CURRENT, name="one_recording")
        ]

    def __str__(self) -> str:
        return f"ultrasound on {self.scanner} at {self.timepoint}"


class Outline(Versioned):
    """One reader's tumour on a recording."""

    read = models.ForeignKey(Read, models.PROTECT, related_name="outlines")
    recording = models.ForeignKey(Recording, models.PROTECT, related_name="outlines")
    # For each frame, a polygon of (across, depth) in mm. It is empty where the frame shows no tumour.
    polygons = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint("read", "recording", condition=CURRENT, name="one_outline")]

    def __str__(self) -> str:
        return f"outline of {self.recording}"


class Spectra(WriteOnce):
    """What an outline gives against a phantom. It is current while they and the recording are."""

    outline = models.ForeignKey(Outline, models.PROTECT, related_name="spectra")
    phantom = models.ForeignKey(Phantom, models.PROTECT, related_name="spectra")
    # The parametric maps. Empty, like `values`, where `problem` says why there are none.
    file = models.CharField(max_length=100, blank=True)
    # The 31 features. An undefined one is null.
    values = models.JSONField(editable=False)
    notes = models.JSONField(default=list)
    problem = models.TextField(blank=True)
    settings = models.JSONField(editable=False)
    versions = models.JSONField(editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint("outline", "phantom", name="one_result_per_phantom")]

    def __str__(self) -> str:
        return f"parametric maps of {self.outline.recording}"
