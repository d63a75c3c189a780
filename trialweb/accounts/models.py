import hashlib
import secrets
from datetime import timedelta
from typing import Any, Self

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone


class User(AbstractUser):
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
        record = cls(digest=_digest(text), expires_at=timezone.now() + lifetime, **fields)
        record.save()
        return record, text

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
