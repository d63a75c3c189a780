"""Reads, their lesions, and what was found at each visit."""

from typing import Any

import numpy as np
from django.db import models
from django.db.models import Q
from numpy.typing import NDArray

from analysis import response
from analysis.patients.records import CallRecord, FindingRecord
from analysis.response import Role, Status
from trialweb.accounts.models import User
from trialweb.scans.models import Scan
from trialweb.trials.fields import ExactField
from trialweb.trials.models import CURRENT, Dated, Patient, Timepoint, Versioned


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

    @property
    def key(self) -> str:
        """In a PatientRecord. An account and an imported reader may share a name."""
        return f"{self.name} (member)" if self.reader_id else self.imported_reader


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


class Organ(models.TextChoices):
    AORTA = "aorta"
    LIVER = "liver"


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
