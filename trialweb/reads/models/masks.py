"""Outlines of lesions and organs, and what workers propose."""

import math

from django.db import models
from django.db.models import Q

from trialweb.accounts.models import User
from trialweb.audit.models import WriteOnce
from trialweb.reads.models.findings import Measurement, Organ, Read
from trialweb.scans.models import Phase, Scan
from trialweb.trials.models import CURRENT, Versioned


class Mask(Versioned):
    FILLED_LATER = {"accepted_by"}

    # Any other method is the name of a segmenter.
    CORRECTED, UPLOADED, TRACKED, CASCADE = "corrected", "uploaded", "tracked", "liver-cascade"

    measurement = models.ForeignKey(Measurement, models.PROTECT, related_name="masks")
    file = models.CharField(max_length=100)
    method = models.CharField(max_length=40)
    # Names, by their hashes, the networks that made it or the mask that it was corrected from.
    weights = models.TextField(blank=True, default="")
    # The segmenter's reasons to look at it closely.
    doubts = models.JSONField(default=list)
    # Indices of the slices that the reader painted on. A segmenter that they guide keeps them exactly.
    corrected_slices = models.JSONField(default=list)
    volume_mm3 = models.FloatField()
    # The mask's own long and short axes, which the reader may take for theirs.
    diameters = models.JSONField(editable=False)
    accepted_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    versions = models.JSONField(editable=False)

    class Meta:
        constraints = [models.UniqueConstraint("measurement", condition=CURRENT, name="one_current_mask")]

    def __str__(self) -> str:
        return f"mask of {self.measurement}"

    @property
    def is_readers(self) -> bool:
        """Whether a person made, chose or vouched for any of it, so that no worker may replace it unasked."""
        return self.is_checked or bool(self.corrected_slices) or self.method == self.CASCADE

    @property
    def is_checked(self) -> bool:
        return self.accepted_by_id is not None or self.method in (self.CORRECTED, self.UPLOADED)

    @property
    def open_doubts(self) -> list[str]:
        return [] if self.is_checked else self.doubts

    @property
    def can_guide(self) -> bool:
        return self.method == self.CORRECTED and bool(self.corrected_slices) and self.accepted_by_id is None


class OrganRegion(Versioned):
    """Reference tissue on a scan."""

    read = models.ForeignKey(Read, models.PROTECT, related_name="regions")
    scan = models.ForeignKey(Scan, models.PROTECT, related_name="regions")
    organ = models.CharField(max_length=12, choices=Organ)
    file = models.CharField(max_length=100)
    method = models.CharField(max_length=40)
    weights = models.TextField(blank=True, default="")
    volume_mm3 = models.FloatField()
    mean_value = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint("read", "scan", "organ", condition=CURRENT, name="one_region")]

    def __str__(self) -> str:
        return f"{self.organ} on {self.scan}"

    @property
    def is_automatic(self) -> bool:
        return self.method == Mask.CASCADE

    @property
    def is_checked(self) -> bool:
        """Whether a reader made it or vouched for it."""
        return not self.is_automatic or self.created_by_id is not None


class CascadeResult(WriteOnce):
    """What the liver cascade gave for a scan, untouched by any reader and belonging to no read.

    There is one for each scan and pair of networks, and none for a scan that was refused as unsuitable.
    Files are regions on the scan's grid, for `load_region`. A `Mask` or `OrganRegion` whose method is
    `Mask.CASCADE` is a copy of one of them, and so no independent opinion on it; one that a reader then
    corrected still has the label `networks` as its `weights`.
    """

    scan = models.ForeignKey(Scan, models.PROTECT, related_name="cascade_results")
    # The label from `networks_in_use`.
    networks = models.TextField()
    liver_file = models.CharField(max_length=100)
    # Largest first.
    tumour_files = models.JSONField(editable=False)
    doubts = models.JSONField(default=list)
    versions = models.JSONField(editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint("scan", "networks", name="one_result_per_networks")]

    def __str__(self) -> str:
        return f"liver cascade on {self.scan}"


def phase_doubts(scan: Scan) -> list[str]:
    """About whatever the cascade gave for this scan. Not stored with it, since the phase may yet change."""
    if scan.phase == Phase.PORTAL_VENOUS:
        return []
    return [
        f"This scan's phase is {scan.get_phase_display().lower() or 'not confirmed'}. The cascade is made "
        "for the portal venous phase: in others it can miss much of a tumour, or take in vessels."
    ]


class Alignment(WriteOnce):
    """The registration of two scans, as far as the reading room needs it to scroll them together."""

    prior = models.ForeignKey(Scan, models.PROTECT, related_name="+")
    scan = models.ForeignKey(Scan, models.PROTECT, related_name="alignments")
    # Three rows of four, which take (x, y, z, 1) in `prior` to `scan`, in LPS millimetres.
    matrix = models.JSONField(editable=False)

    class Meta:
        constraints = [models.UniqueConstraint("prior", "scan", name="one_alignment_per_pair")]

    def __str__(self) -> str:
        return f"registration of {self.scan}"


class Proposal(models.Model):
    """What a worker offers one read: a lesion found again, or a tumour from the liver cascade.

    Nothing is derived from it. Accepting it records a finding or a mask, and those count.
    """

    class Outcome(models.TextChoices):
        ACCEPTED = "accepted"
        DISMISSED = "dismissed"
        # By the tumours of other networks. Whether a tracked lesion is out of date is derived, not stored.
        REPLACED = "replaced"

    read = models.ForeignKey(Read, models.PROTECT, related_name="proposals")
    scan = models.ForeignKey(Scan, models.PROTECT, related_name="proposals")
    # It has one of these two: the earlier finding that was tracked, or the result that holds the tumour.
    source = models.ForeignKey(Measurement, models.PROTECT, null=True, related_name="+")
    cascade = models.ForeignKey(CascadeResult, models.PROTECT, null=True, related_name="proposals")
    # The hash of all that it was made from.
    key = models.CharField(max_length=64, editable=False)
    # Empty for a lesion that was not found.
    file = models.CharField(max_length=100, blank=True)
    weights = models.TextField(blank=True)
    volume_mm3 = models.FloatField(null=True)
    long_axis = models.JSONField(null=True)
    short_axis = models.JSONField(null=True)
    # Its middle in LPS millimetres, or where it was expected. Null if even that is unknown.
    place = models.JSONField(null=True)
    # Reasons to look closely, or why it was not found.
    doubts = models.JSONField(default=list)
    outcome = models.CharField(max_length=10, choices=Outcome, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint("read", "key", condition=Q(outcome=""), name="one_open_proposal")
        ]

    def __str__(self) -> str:
        what = self.source.lesion if self.source else "a liver tumour"
        return f"proposal of {what} at {self.scan.study.timepoint}"

    @property
    def method(self) -> str:
        return Mask.TRACKED if self.source_id else Mask.CASCADE

    @property
    def all_doubts(self) -> list[str]:
        return [*(phase_doubts(self.scan) if self.cascade_id else []), *self.doubts]

    @property
    def long_mm(self) -> float | None:
        return self.long_axis and round(math.dist(*self.long_axis), 1)

    @property
    def short_mm(self) -> float | None:
        return self.short_axis and round(math.dist(*self.short_axis), 1)
