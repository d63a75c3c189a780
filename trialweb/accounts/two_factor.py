"""Codes from an authenticator app, and recovery codes."""

from collections.abc import Callable

from allauth.mfa.models import Authenticator
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP, clear_totp_secret
from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.urls import reverse

from trialweb.accounts import lockout, sessions
from trialweb.accounts.models import User
from trialweb.accounts.services import note

View = Callable[[HttpRequest], HttpResponse]


def is_on(user: User) -> bool:
    return Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP).exists()


@transaction.atomic
def turn_on(request: HttpRequest, user: User, *, secret: str, code: str) -> list[str]:
    """Returns the recovery codes. `code` proved the app, and is spent here."""
    TOTP.activate(user, secret).validate_code(code)
    clear_totp_secret(request)
    # No other session has shown a second factor, nor has a copy of this one's cookie.
    sessions.end_all(user)
    request.session.cycle_key()
    note(user, "two-factor turned on", user)
    return RecoveryCodes.activate(user).get_unused_codes()


@transaction.atomic
def renew_recovery_codes(user: User) -> list[str]:
    Authenticator.objects.filter(user=user, type=Authenticator.Type.RECOVERY_CODES).delete()
    note(user, "recovery codes renewed", user)
    return RecoveryCodes.activate(user).get_unused_codes()


@transaction.atomic
def turn_off(user: User, *, by: User | None) -> None:
    if Authenticator.objects.filter(user=user).delete()[0]:
        lockout.forget_wrong_codes(user)
        note(by, "two-factor turned off", user)


def require(get_response: View) -> View:
    """Where the installation requires it, a person without it can only set it up or leave."""
    if not settings.TWO_FACTOR_REQUIRED:
        raise MiddlewareNotUsed

    def middleware(request: HttpRequest) -> HttpResponse:
        user = request.user
        is_open = request.path in map(reverse, ("two-factor", "logout", "session"))
        if is_open or not isinstance(user, User) or is_on(user):
            return get_response(request)
        if request.path.startswith("/api/"):
            return JsonResponse({"detail": "Set up two-factor sign-in first."}, status=403)
        return redirect("two-factor")

    return middleware
