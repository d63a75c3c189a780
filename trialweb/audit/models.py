import secrets
from datetime import UTC
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models

from trialweb.audit.hashing import ORIGIN, canonical
from trialweb.audit.routes import Route

# The id of the chain of whatever belongs to no trial. A trial's chain has the trial's id.
INSTALLATION = 0
TRAIL_OPENED = "trail opened"
# Changing this list would break every existing chain.
HASHED = (
    *("chain_id", "number", "actor_id", "actor_name", "route", "route_detail", "trial_id", "patient_id"),
    *("action", "subject_type", "subject_id", "subject", "before", "after", "reason", "salt"),
)


class WriteOnceQuerySet(models.QuerySet[Any]):
    def update(self, **values: Any) -> int:
        if values.keys() == {"superseded_at"} and values["superseded_at"]:
            return models.QuerySet.update(self.filter(superseded_at=None), **values)
        if not values.keys() <= self.model.FILLED_LATER:
            raise TypeError(f"A {self.model._meta.verbose_name} is never overwritten.")
        return super().update(**values)

    def delete(self) -> NoReturn:
        raise TypeError(f"A {self.model._meta.verbose_name} is never deleted.")

    # As in Django's own, so that a manager does not gain the method.
    delete.queryset_only = True  # type: ignore[attr-defined]


class WriteOnce(models.Model):
    """A row that is never saved again or deleted, alone or in bulk."""

    # Fields that hold a later verdict on the row.
    FILLED_LATER: ClassVar[set[str]] = set()

    if not TYPE_CHECKING:  # The type checker would take every subclass's rows for Any.
        objects = WriteOnceQuerySet.as_manager()

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise TypeError(f"A {self._meta.verbose_name} is never overwritten.")
        super().save(*args, **kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(f"A {self._meta.verbose_name} is never deleted.")


class Chain(models.Model):
    """Where a chain ends. Writers take turns at this row, and it shows when a tail is cut off."""

    id = models.BigIntegerField(primary_key=True)
    length = models.BigIntegerField(default=0)
    head = models.CharField(max_length=64, default=ORIGIN)

    def __str__(self) -> str:
        return f"trial {self.pk}" if self.pk else "the installation"


def new_salt() -> str:
    return secrets.token_hex(16)


class AuditEntry(WriteOnce):
    chain = models.ForeignKey(Chain, models.PROTECT, related_name="entries", db_index=False)
    # Its place in the chain, from 1.
    number = models.BigIntegerField()
    at = models.DateTimeField()
    # Empty when no person chose the change.
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    actor_name = models.CharField(max_length=150, blank=True)
    route = models.CharField(max_length=10, choices=Route)
    route_detail = models.TextField(blank=True)
    # Plain numbers, because every other app depends on this one.
    trial_id = models.BigIntegerField(null=True, db_index=True)
    patient_id = models.BigIntegerField(null=True, db_index=True)
    action = models.CharField(max_length=60)
    subject_type = models.CharField(max_length=60)
    subject_id = models.BigIntegerField()
    subject = models.TextField()
    before = models.JSONField(default=dict, encoder=DjangoJSONEncoder)
    after = models.JSONField(default=dict, encoder=DjangoJSONEncoder)
    reason = models.TextField(blank=True)
    # Without it, a hidden arm could be found by hashing each guess.
    salt = models.CharField(max_length=32, default=new_salt)
    previous = models.CharField(max_length=64)
    hash = models.CharField(max_length=64)

    class Meta:
        ordering = ["-id"]
        constraints = [models.UniqueConstraint("chain", "number", name="one_entry_per_place")]

    def __str__(self) -> str:
        return f"{self.action}: {self.subject}"

    @property
    def content(self) -> str:
        """What the hash covers. The time is to the millisecond, which is all that `dumpdata` keeps."""
        at = self.at.astimezone(UTC).isoformat(timespec="milliseconds")
        return canonical({name: getattr(self, name) for name in HASHED} | {"at": at})

    @property
    def actor_in_words(self) -> str:
        """A request can set off a change that its sender did not choose, such as which read is accepted."""
        if self.actor_name:
            return self.actor_name
        if self.route == Route.WORKER:
            return "a worker"
        return "automatic" if self.trial_id else "no account"

    @property
    def route_in_words(self) -> str:
        return ": ".join(filter(None, [self.get_route_display(), self.route_detail]))

    @property
    def differences(self) -> list[tuple[str, Any, Any]]:
        """(field, before, after) for each value that changed."""
        values = ((name, self.before.get(name), self.after.get(name)) for name in self.before | self.after)
        return [
            (name.replace("_", " "), before, after)
            for name, before, after in values
            if before != after and not (before in (None, "") and after in (None, ""))
        ]
