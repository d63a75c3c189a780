from typing import Any, Self

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.urls import reverse

from analysis.tables.mapping import SheetMapping
from trialweb.accounts.models import User
from trialweb.jobs.models import Job
from trialweb.trials.models import SEES_ARM, Membership, Trial


class Stage(models.TextChoices):
    OPEN = "open"
    APPLIED = "applied"
    DISCARDED = "discarded"


class ImportQuerySet(models.QuerySet["Import"]):
    def visible_to(self, user: User) -> Self:
        """A table may hold any site's patients, so a member limited to one site sees only their own.

        It may hold arms too, in any column, so a member without them sees none.
        """
        memberships = Membership.objects.filter(SEES_ARM, user=user, trial=OuterRef("trial"))
        return self.filter(Exists(memberships.filter(Q(site=None) | Q(user=OuterRef("created_by")))))


class Import(models.Model):
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="imports")
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    stage = models.CharField(max_length=10, choices=Stage, default=Stage.OPEN)
    closed_at = models.DateTimeField(null=True)
    # Each file's name and SHA-256, and where it is kept until the import closes.
    files = models.JSONField()
    # By sheet name. A sheet that is not here yet gets a proposal.
    mappings = models.JSONField(default=dict, editable=False)
    # Each has a sheet, its rows, a reason and who gave it.
    exclusions = models.JSONField(default=list, editable=False)
    # The latest check or attempt to apply. Any earlier job is outdated.
    job = models.ForeignKey(Job, models.PROTECT, null=True, editable=False, related_name="+")
    # What the last check found: see `preview.py`.
    preview = models.JSONField(default=dict, editable=False, encoder=DjangoJSONEncoder)
    problems = models.JSONField(default=list, editable=False)

    objects = ImportQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"import {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("import", args=[self.trial_id, self.pk])

    @property
    def state(self) -> str:
        """applied, discarded, working, failed, problems or ready."""
        if self.stage != Stage.OPEN:
            return self.stage
        if self.job is None or self.job.finished_at is None:
            return "working"
        if self.job.state == "failed":
            return "failed"
        return "problems" if self.preview["blocking"] else "ready"

    @property
    def sheet_mappings(self) -> dict[str, SheetMapping]:
        return {name: SheetMapping.from_dict(mapping) for name, mapping in self.mappings.items()}

    @property
    def excluded_rows(self) -> dict[str, set[int]]:
        rows: dict[str, set[int]] = {}
        for exclusion in self.exclusions:
            rows.setdefault(exclusion["sheet"], set()).update(exclusion["rows"])
        return rows

    def exclude(self, sheet: str, rows: set[int], *, reason: str, by: User) -> dict[str, Any]:
        self.exclusions.append({"sheet": sheet, "rows": sorted(rows), "reason": reason, "by": by.username})
        return self.exclusions[-1]
