import math
from typing import Any, NamedTuple

import numpy as np
from django.db import models
from django.db.models import Q
from numpy.typing import NDArray

from analysis import response
from analysis.patients.records import CallRecord, FindingRecord
from analysis.response import Role, Status
from trialweb.accounts.models import User
from trialweb.audit.models import WriteOnce
from trialweb.provenance import fingerprint
from trialweb.scans.models import Phase, Scan
from trialweb.trials.fields import ExactField
from trialweb.trials.models import CURRENT, Dated, Patient, Timepoint, Trial, Versioned


class Read(models.Model):
    """One reader's work on one patient. Readers choose different targets, so lesions belong here."""

    patient = models.ForeignKey(Patient, models.PROTECT, related_name="reads")
    # Empty for an imported read, whose reader is only a name in a table, if that.
    reader = models.ForeignKey(User, models.PROTECT, null=True, related_name="reads")
    imported_reader = models.CharField(max_length=60, blank=True)
    # Endpoints, models and exports use the accepted read.
    accepted = models.BooleanField(default=False)
    # While an adjudication of it is open, so that what follows from it is provisional. Never told to readers.
    in_adjudication = models.BooleanField(default=False)
    # Its reader's seat went to another. It is kept, and counts no more.
    replaced = models.BooleanField(default=False)
    # How far its patient had changed when the sweep last looked for lesions to track.
    tracked_revision = models.BigIntegerField(default=-1, editable=False)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint("patient", "reader", name="one_read_per_reader"),
            models.UniqueConstraint(
                "patient", "imported_reader", condition=Q(reader=None), name="one_read_per_name"
            ),
            models.UniqueConstraint("patient", condition=Q(accepted=True), name="one_accepted_read"),
        ]

    def __str__(self) -> str:
        return f"read by {self.name}" if self.reader_id or self.imported_reader else "imported read"

    @property
    def name(self) -> str:
        return self.reader.username if self.reader else self.imported_reader or "Imported"


class Lesion(Versioned):
    """It is superseded when withdrawn."""

    read = models.ForeignKey(Read, models.PROTECT, related_name="lesions")
    name = models.CharField(max_length=40)
    role = models.CharField(max_length=12, choices=[(role.value, role.value) for role in Role])
    organ = models.CharField(max_length=60)
    nodal = models.BooleanField(default=False)
    locally_treated = models.BooleanField(default=False)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint("read", "name", condition=CURRENT, name="one_lesion_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def is_in_liver(self) -> bool:
        return self.organ.casefold() == Organ.LIVER

    @property
    def record(self) -> response.Lesion:
        return response.Lesion(self.name, Role(self.role), self.organ, self.nodal, self.locally_treated)

    @staticmethod
    def values_of(lesion: response.Lesion) -> dict[str, Any]:
        site = {"organ": lesion.organ, "nodal": lesion.nodal, "locally_treated": lesion.locally_treated}
        return {"name": lesion.name, "role": lesion.role.value} | site


class Measurement(Versioned, Dated):
    """What the reader found of one lesion at one timepoint. Drawn sizes keep their scan and points.

    It has a date or study day of its own only where that is not its timepoint's.
    """

    lesion = models.ForeignKey(Lesion, models.PROTECT, related_name="measurements")
    timepoint = models.ForeignKey(Timepoint, models.PROTECT, related_name="measurements")
    status = models.CharField(max_length=30, choices=[(status.value, status.value) for status in Status])
    # The size that counts: the long axis, or a node's short axis.
    size_mm = ExactField()
    # The part that enhances with arterial contrast, for mRECIST.
    viable_mm = ExactField()
    # For Choi.
    mean_hu = ExactField()
    slice_thickness_mm = ExactField()
    scan = models.ForeignKey(Scan, models.PROTECT, null=True, related_name="measurements")
    # Each is two points in LPS millimetres.
    long_axis = models.JSONField(null=True)
    short_axis = models.JSONField(null=True)
    # Usually drawn on the arterial scan.
    viable_scan = models.ForeignKey(Scan, models.PROTECT, null=True, related_name="viable_measurements")
    viable_axis = models.JSONField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint("lesion", "timepoint", condition=CURRENT, name="one_current_measurement")
        ]

    def __str__(self) -> str:
        return f"{self.lesion} at {self.timepoint}"

    @property
    def record(self) -> FindingRecord:
        return FindingRecord(
            Status(self.status),
            self.size_mm,
            self.viable_mm,
            self.mean_hu,
            self.when,
            self.slice_thickness_mm,
        )

    @classmethod
    def values_of(cls, finding: FindingRecord) -> dict[str, Any]:
        numbers = {
            name: getattr(finding, name) for name in ("size_mm", "viable_mm", "mean_hu", "slice_thickness_mm")
        }
        return {"status": finding.status.value} | numbers | cls.placed(finding.when)

    @property
    def drawn(self) -> dict[str, tuple[Scan, list[list[float]]]]:
        """Each line that there is, with its scan, the long axis first."""
        scans = {"long_axis": self.scan, "short_axis": self.scan, "viable_axis": self.viable_scan}
        return {kind: (scan, line) for kind, scan in scans.items() if scan and (line := getattr(self, kind))}

    def lines_on_grid(self) -> list[NDArray[np.float64]]:
        """The drawn axes, long one first, as (slice, row, column) indices of the scan."""
        axes = (each for kind, each in self.drawn.items() if kind != "viable_axis")
        return [scan.geometry.to_index(line) for scan, line in axes]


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


class Organ(models.TextChoices):
    AORTA = "aorta"
    LIVER = "liver"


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


class RecordedCall(Versioned, Dated):
    """A reader's own call or sum of diameters, kept beside the computed ones."""

    read = models.ForeignKey(Read, models.PROTECT, related_name="recorded_calls")
    timepoint = models.ForeignKey(Timepoint, models.PROTECT, related_name="recorded_calls")
    criteria = models.CharField(max_length=20)
    response = models.CharField(max_length=20, blank=True)
    sum_mm = ExactField()
    reason = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                "read", "timepoint", "criteria", condition=CURRENT, name="one_recorded_call"
            )
        ]

    def __str__(self) -> str:
        return f"{self.criteria} call at {self.timepoint}"

    @property
    def record(self) -> CallRecord:
        return CallRecord(self.response, self.sum_mm, self.when)

    @classmethod
    def values_of(cls, call: CallRecord) -> dict[str, Any]:
        return {"response": call.response, "sum_mm": call.sum_mm} | cls.placed(call.when)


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


class StoredDigest(models.Model):
    """A cache: any row may be deleted at any time. See digests.py."""

    patient = models.ForeignKey(Patient, models.CASCADE, related_name="+")
    name = models.CharField(max_length=40)
    revision = models.BigIntegerField()
    stamp = models.CharField(max_length=16)
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "patient"], name="one_digest_per_name")]

    def __str__(self) -> str:
        return f"{self.name} digest of {self.patient}"
