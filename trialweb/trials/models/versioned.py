"""Rows that are superseded, never overwritten."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from analysis.errors import InputError
from trialweb.accounts.models import User
from trialweb.audit.models import WriteOnce

CURRENT = Q(superseded_at=None)


class Versioned(WriteOnce):
    """A clinical record or result. A correction is a new row, and the old one is marked superseded."""

    created_at = models.DateTimeField(auto_now_add=True)
    # Empty when a worker made the row.
    created_by = models.ForeignKey(User, models.PROTECT, null=True, editable=False, related_name="+")
    superseded_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        abstract = True

    def supersede(self) -> None:
        now = timezone.now()
        if not type(self)._default_manager.filter(CURRENT, pk=self.pk).update(superseded_at=now):
            raise InputError(f"This {self._meta.verbose_name} has already been replaced or withdrawn.")
        self.superseded_at = now
