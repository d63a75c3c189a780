from datetime import date, timedelta
from functools import cached_property
from typing import Self

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.urls import reverse

from analysis.imaging.volume import Geometry
from trialweb.accounts.models import User
from trialweb.jobs.models import Job, State
from trialweb.trials.models import CURRENT, Membership, Patient, Timepoint, Trial, Versioned
from trialweb.trials.roles import RIGHTS, Right


class Phase(models.TextChoices):
    UNENHANCED = "unenhanced", "Unenhanced"
    ARTERIAL = "arterial", "Arterial"
    PORTAL_VENOUS = "portal-venous", "Portal venous"
    DELAYED = "delayed", "Delayed"


class Study(Versioned):
    """One upload, de-identified. It is superseded when withdrawn."""

    timepoint = models.ForeignKey(Timepoint, models.PROTECT, related_name="studies")
    uid = models.CharField(max_length=64, db_index=True)
    # A keyed hash of the patient ID in the files, which shows when two studies are of different people.
    source_patient = models.CharField(max_length=64, editable=False)
    # Empty for NIfTI and NRRD.
    dicom_file = models.CharField(max_length=100)
    # The date in the stored files, which is shifted. It gives the intervals between a patient's studies.
    shifted_date = models.DateField(null=True, editable=False)
    report = models.JSONField(editable=False)
    # Things for the uploader to check, such as a series that was refused.
    notes = models.JSONField(default=list)
    versions = models.JSONField(editable=False)

    def __str__(self) -> str:
        return f"study at {self.timepoint}"


class Scan(models.Model):
    """One volume of a study. Only its phase ever changes."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="scans")
    label = models.CharField(max_length=120)
    modality = models.CharField(max_length=16)
    series_uid = models.CharField(max_length=64)
    frame_of_reference_uid = models.CharField(max_length=64, default="", editable=False)
    # One for each slice, by which a mask that is sent later finds its scan.
    sop_instance_uids = models.JSONField(default=list, editable=False)
    volume_file = models.CharField(max_length=100)
    dtype = models.CharField(max_length=8, editable=False)
    grid = models.JSONField(editable=False)
    acquisition = models.JSONField(editable=False)
    notes = models.JSONField(default=list)
    proposed_phase = models.CharField(max_length=20, choices=Phase, blank=True)
    # Empty until a reader confirms it.
    phase = models.CharField(max_length=20, choices=Phase, blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.label

    @cached_property
    def geometry(self) -> Geometry:
        return Geometry.from_dict(self.grid)

    @property
    def is_ct(self) -> bool:
        return self.modality == "CT"

    @property
    def scanner(self) -> str:
        """Its make and model, or "" where the files named neither."""
        return " ".join(filter(None, (self.acquisition.get(fact) for fact in ("manufacturer", "model"))))

    @property
    def needs_phase(self) -> bool:
        return self.is_ct and not self.phase


class ImportedMask(models.Model):
    """A mask that came with an upload. It counts only once a reader uses it for a lesion or an organ."""

    scan = models.ForeignKey(Scan, models.PROTECT, related_name="imported_masks")
    label = models.CharField(max_length=120)
    file = models.CharField(max_length=100)
    volume_mm3 = models.FloatField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.label


class ImagingSettings(Versioned):
    """A trial's `ImagingProtocol`. A trial without one has the defaults."""

    trial = models.ForeignKey(Trial, models.PROTECT, related_name="+")
    thickness_mm = models.FloatField(
        "thickest slice asked for, in mm",
        validators=[MinValueValidator(0.1), MaxValueValidator(50)],
        help_text="A thicker one is a deviation.",
    )
    failing_thickness_mm = models.FloatField(
        "thickest slice that can be measured, in mm",
        validators=[MinValueValidator(0.1), MaxValueValidator(50)],
        help_text="A thicker one fails, and needs a waiver.",
    )
    baseline_days = models.PositiveSmallIntegerField(
        "earliest baseline, in days before treatment starts", validators=[MaxValueValidator(365)]
    )

    class Meta:
        constraints = [models.UniqueConstraint("trial", condition=CURRENT, name="one_imaging_protocol")]

    def __str__(self) -> str:
        return "imaging protocol"


class Waiver(Versioned):
    """Leave to measure a scan that fails these rules of quality control."""

    scan = models.ForeignKey(Scan, models.PROTECT, related_name="waivers")
    rules = models.JSONField()
    reason = models.TextField()

    def __str__(self) -> str:
        return f"{self.scan} at {self.scan.study.timepoint}"


class EntryQuerySet(models.QuerySet["Entry"]):
    def visible_to(self, user: User) -> Self:
        """Until it has a patient, an entry could be any site's."""
        roles = [role for role, rights in RIGHTS.items() if Right.ENTER in rights]
        entering = Membership.objects.filter(user=user, role__in=roles)
        unplaced = Q(created_by=user) | Q(trial__in=entering.filter(site=None).values("trial"))
        placed = Q(timepoint__patient__in=Patient.objects.visible_to(user))
        return self.filter(Q(timepoint=None) & unplaced | placed, trial__in=entering.values("trial"))

    def open(self) -> Self:
        return self.filter(outcome="")


class Entry(models.Model):
    """A de-identified study in the inbox. Its files are its own, and go when it is filed or discarded."""

    trial = models.ForeignKey(Trial, models.PROTECT, related_name="inbox")
    created_by = models.ForeignKey(User, models.PROTECT, editable=False, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    upload = models.ForeignKey(Job, models.PROTECT, related_name="+")
    # What the names of its files start with.
    token = models.CharField(max_length=32, unique=True, editable=False)
    uid = models.CharField(max_length=64)
    source_patient = models.CharField(max_length=64, editable=False)
    # The shift of its files until it is filed, when they take the patient's.
    date_shift_days = models.IntegerField(editable=False)
    shifted_date = models.DateField(null=True, editable=False)
    # The patients whose codes were found in the upload, as `codes.Clue`s.
    clues = models.JSONField(editable=False)
    # For each volume: the fields of its `scan`, the `digest` of its voxels, and its `masks`.
    series = models.JSONField(editable=False)
    report = models.JSONField(editable=False)
    versions = models.JSONField(editable=False)
    timepoint = models.ForeignKey(Timepoint, models.SET_NULL, null=True, related_name="+")
    phases = models.JSONField(default=list)
    job = models.ForeignKey(Job, models.PROTECT, null=True, editable=False, related_name="+")
    outcome = models.CharField(max_length=10, blank=True)

    objects = EntryQuerySet.as_manager()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Study {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("inbox-entry", args=[self.trial_id, self.pk])

    @property
    def state(self) -> str:
        """Waiting, filing, filed or discarded. One that could not be filed waits again."""
        return self.outcome or ("filing" if self.job and self.job.state != State.FAILED else "waiting")

    @property
    def failure(self) -> str:
        return self.job.message if self.job and self.state == "waiting" else ""

    @property
    def date_in_files(self) -> date | None:
        return self.shifted_date and self.shifted_date - timedelta(self.date_shift_days)

    @property
    def scans(self) -> list[Scan]:
        """Unsaved, with their voxels in the entry's own files."""
        return [Scan(**each["scan"]) for each in self.series]

    @property
    def digests(self) -> set[str]:
        return {each["digest"] for each in self.series}

    @property
    def volumes(self) -> set[tuple[str, Geometry]]:
        """With their grids, since a corrected export may change only the spacing."""
        return {(each["digest"], Geometry.from_dict(each["scan"]["grid"])) for each in self.series}

    def file(self, part: str) -> str:
        return f"inbox/{self.token}-{part}"
