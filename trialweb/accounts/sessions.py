"""The stored sessions, of which Django keeps no list by account."""

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.utils import timezone

from trialweb.accounts.models import CacheEntry, User


def end_all(user: User) -> None:
    live = Session.objects.filter(expire_date__gt=timezone.now())
    own = [each.pk for each in live if each.get_decoded().get(SESSION_KEY) == str(user.pk)]
    Session.objects.filter(pk__in=own).delete()


def forget_expired() -> None:
    """Django would keep every session, and the count for every name ever mistyped."""
    Session.objects.filter(expire_date__lt=timezone.now()).delete()
    CacheEntry.objects.filter(expires__lt=timezone.now()).delete()
