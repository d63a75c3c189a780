import hashlib
import secrets
import unicodedata
from datetime import timedelta
from typing import Any, ClassVar, Self

from django.contrib.auth.models import AbstractUser, UserManager
from django.db import models, transaction
from django.utils import timezone

from trialweb.audit.services import record


def fold(name: str) -> str:
    """Names that fold alike are one name."""
    return unicodedata.normalize("NFKC", name).casefold()


class Users(UserManager["User"]):
    use_in_migrations = False

    def named(self, name: str) -> "User | None":
        """Not by `iexact`, which on SQLite knows the case of ASCII letters only."""
        wanted = fold(name)
        alike = {known: pk for known, pk in self.values_list("username", "pk") if fold(known) == wanted}
        return self.get(pk=alike.get(name, min(alike.values()))) if alike else None

    def get_by_natural_key(self, username: str | None) -> "User":
        """`createsuperuser` asks this whether a name is taken."""
        if user := self.named(username or ""):
            return user
        raise self.model.DoesNotExist

    @transaction.atomic
    def create_superuser(self, *args: Any, **kwargs: Any) -> "User":
        user = super().create_superuser(*args, **kwargs)
        record(None, "account created", user, after={"username": user.username, "superuser": True})
        return user


class User(AbstractUser):
    objects: ClassVar[Users] = Users()

    def __str__(self) -> str:
        return self.username


class Secret(models.Model):
    """A link or token that is shown once, kept only as a hash, and expires."""

    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()

    class Meta:
        abstract = True

    @classmethod
    def issue(cls, lifetime: timedelta, **fields: Any) -> tuple[Self, str]:
        text = secrets.token_urlsafe(32)
        secret = cls(digest=_digest(text), expires_at=timezone.now() + lifetime, **fields)
        secret.save()
        return secret, text

    @classmethod
    def find(cls, text: str) -> Self | None:
        return cls._default_manager.filter(digest=_digest(text), expires_at__gt=timezone.now()).first()

    @classmethod
    def id_of(cls, text: str) -> int:
        return cls._default_manager.get(digest=_digest(text)).pk


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class FirstAccountLink(Secret):
    def __str__(self) -> str:
        return "link to make the first account"


class CacheEntry(models.Model):
    """The table of Django's database cache, where every process counts failed sign-ins and used codes."""

    cache_key = models.CharField(max_length=255, primary_key=True)
    value = models.TextField()
    expires = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.cache_key
