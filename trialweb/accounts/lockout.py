"""Wrong passwords and codes, counted by name: behind a proxy, everyone has the same address."""

from allauth.account.adapter import get_adapter
from allauth.core.internal import ratelimit
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest
from django.views.decorators.debug import sensitive_variables

from trialweb.accounts.models import User
from trialweb.accounts.services import note, note_failed_sign_in

LOCKED = "too_many_login_attempts"
_LIMIT = {"app": "allauth.account", "action": "login_failed"}


def _password_key(username: str) -> str:
    return f"login:{username.lower()}"


def _code_key(user: User) -> str:
    return f"mfa-auth-user-{user.pk}"


@sensitive_variables("password")
def check_password(request: HttpRequest, username: str, password: str) -> User | None:
    """Raises ValidationError while the name is locked, whether or not an account has it."""
    try:
        user = get_adapter(request).authenticate(request, username=username, password=password)
    except ValidationError:
        note_failed_sign_in(username, "sign-in refused while locked")
        raise
    if user is None and (account := note_failed_sign_in(username)):
        _note_if_locked(request, account, _password_key(username))
    return user


def note_wrong_code(request: HttpRequest, user: User, *, was_locked: bool) -> None:
    note(None, "sign-in refused while locked" if was_locked else "two-factor code wrong", user)
    if not was_locked:
        _note_if_locked(request, user, _code_key(user))


def _note_if_locked(request: HttpRequest, user: User, key: str) -> None:
    if not ratelimit.consume(request, key=key, dry_run=True, **_LIMIT):
        note(None, "account locked", user)


def forget_wrong_passwords(user: User) -> None:
    ratelimit.clear(None, key=_password_key(user.username), **_LIMIT)


@transaction.atomic
def unlock(user: User) -> None:
    forget_wrong_passwords(user)
    ratelimit.clear(None, key=_code_key(user), **_LIMIT)
    note(None, "account unlocked", user)
