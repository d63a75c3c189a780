"""Wrong passwords and codes, counted by name: behind a proxy, everyone has the same address."""

from collections.abc import Callable

from allauth.core import ratelimit
from django.db import transaction
from django.http import HttpRequest
from django.views.decorators.debug import sensitive_variables

from analysis.errors import InputError
from trialweb.accounts.models import User, fold
from trialweb.accounts.services import note
from trialweb.audit.services import record_on_installation

LOCKED = "too_many_login_attempts"
TOO_MANY = "Too many wrong tries. Wait 15 minutes, or ask whoever runs this server to unlock it."
FAILED, REFUSED_WHILE_LOCKED = "sign-in failed", "sign-in refused while locked"
# The name itself is not kept, since it is often a password typed in the wrong box.
UNKNOWN_NAME = "an unknown name"
# Counts by key read nothing from a request, and a signature is checked without one.
_LIMIT = {"request": HttpRequest(), "action": "login_failed"}


def _password_key(user: User) -> str:
    return f"password {fold(user.username)}"


def _code_key(user: User) -> str:
    """django-allauth's own, since it counts the codes."""
    return f"mfa-auth-user-{user.pk}"


@sensitive_variables("password")
def check_password(user: User, password: str, note_wrong: Callable[[], None] | None = None) -> bool:
    """One count for wherever a password is asked. Call it outside a transaction, or a rollback undoes that.

    An unsaved `user` stands for a name without an account, which takes as long and locks alike.
    """
    # Counted before the slow check, so that tries sent together cannot all get through.
    if not ratelimit.consume(key=_password_key(user), **_LIMIT):
        note_refusal(REFUSED_WHILE_LOCKED, user if user.pk else UNKNOWN_NAME)
        raise InputError(TOO_MANY)
    if user.check_password(password):
        forget_wrong_passwords(user)
        return True
    if note_wrong:
        note_wrong()
    elif user.pk:
        note(None, FAILED, user)
    else:
        note_refusal(FAILED, UNKNOWN_NAME)
    _note_if_locked(user, _password_key(user))
    return False


def note_wrong_code(user: User, *, was_locked: bool) -> None:
    if was_locked:
        note_refusal(REFUSED_WHILE_LOCKED, user)
    else:
        note(None, "two-factor code wrong", user)
        _note_if_locked(user, _code_key(user))


def note_refusal(action: str, whose: User | str) -> None:
    """For tries that no lock-out slows. The trail is never pruned, so only the first few are recorded."""
    if not ratelimit.consume(HttpRequest(), action="refusal_noted", key=f"{action} {whose}"):
        return
    if isinstance(whose, User):
        note(None, action, whose)
    else:
        record_on_installation(action, whose)


def _note_if_locked(user: User, key: str) -> None:
    if user.pk and not ratelimit.consume(key=key, dry_run=True, **_LIMIT):
        note(None, "account locked", user)


def forget_wrong_passwords(user: User) -> None:
    ratelimit.clear(key=_password_key(user), **_LIMIT)


def forget_wrong_codes(user: User) -> None:
    ratelimit.clear(key=_code_key(user), **_LIMIT)


@transaction.atomic
def unlock(user: User) -> None:
    forget_wrong_passwords(user)
    forget_wrong_codes(user)
    note(None, "account unlocked", user)
