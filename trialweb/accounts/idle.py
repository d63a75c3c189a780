"""Ends a session in which its person has done nothing for a while."""

import math
import time
from collections.abc import Callable

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import logout
from django.http import HttpRequest, HttpResponse

from trialweb.accounts.models import User
from trialweb.accounts.services import note

View = Callable[[HttpRequest], HttpResponse]
ACTIVE_AT, ENDS_AT = "active_at", "ends_at"
# Saves most requests a write to the database.
SHARE_BETWEEN_WRITES = 0.01


def start_session(request: HttpRequest) -> None:
    now = time.time()
    request.session.update({ACTIVE_AT: now, ENDS_AT: now + settings.SESSION_COOKIE_AGE})
    # On a shared computer, closing the browser must sign its person out.
    request.session.set_expiry(0)


def _seconds_idle(request: HttpRequest) -> float:
    now = time.time()
    return now - request.session.get(ACTIVE_AT, now)


def seconds_left(request: HttpRequest) -> float:
    if not request.user.is_authenticated:
        return 0
    to_the_end = request.session.get(ENDS_AT, math.inf) - time.time()
    return min(settings.IDLE_SECONDS - _seconds_idle(request), to_the_end)


def is_activity(request: HttpRequest) -> bool:
    """Opening a page or sending something. What a page fetches by itself never asks for HTML by name."""
    return request.method not in ("GET", "HEAD") or "text/html" in request.headers.get("Accept", "")


def _end(request: HttpRequest, user: User) -> None:
    was_idle = _seconds_idle(request) >= settings.IDLE_SECONDS
    logout(request)
    note(None, "signed out when idle" if was_idle else "signed out at the session's end", user)
    why = "a time without activity" if was_idle else f"{settings.SESSION_COOKIE_AGE // 3600} hours"
    messages.info(request, f"You were signed out after {why}.")


def time_out(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        if isinstance(user := request.user, User):
            if seconds_left(request) <= 0:
                _end(request, user)
            elif (
                is_activity(request) and _seconds_idle(request) > settings.IDLE_SECONDS * SHARE_BETWEEN_WRITES
            ):
                request.session[ACTIVE_AT] = time.time()
        response = get_response(request)
        if response.get("Content-Type", "").startswith("text/html"):
            # Otherwise the Back button would show a patient after the session has ended.
            response["Cache-Control"] = "no-store"
        return response

    return middleware
