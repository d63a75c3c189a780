"""Ends a session in which its person has done nothing for a while."""

import time
from collections.abc import Callable
from datetime import timedelta

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import logout
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from trialweb.accounts.models import User
from trialweb.accounts.services import note

View = Callable[[HttpRequest], HttpResponse]
ACTIVE_AT = "active_at"
# Saves most requests a write to the database.
SHARE_BETWEEN_WRITES = 0.01


def start_session(request: HttpRequest) -> None:
    request.session[ACTIVE_AT] = time.time()
    # A fixed end, which noting activity does not put off.
    request.session.set_expiry(timezone.now() + timedelta(seconds=settings.SESSION_COOKIE_AGE))


def seconds_left(request: HttpRequest) -> float:
    if not request.user.is_authenticated:
        return 0
    now = time.time()
    return settings.IDLE_SECONDS - (now - request.session.get(ACTIVE_AT, now))


def _is_activity(request: HttpRequest) -> bool:
    """Opening a page or sending something. What a page fetches by itself never asks for HTML by name."""
    return request.method not in ("GET", "HEAD") or "text/html" in request.headers.get("Accept", "")


def time_out(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        if isinstance(user := request.user, User):
            left = seconds_left(request)
            if left <= 0:
                logout(request)
                note(None, "signed out when idle", user)
                messages.info(request, "You were signed out after a time without activity.")
            elif _is_activity(request) and left < settings.IDLE_SECONDS * (1 - SHARE_BETWEEN_WRITES):
                request.session[ACTIVE_AT] = time.time()
        response = get_response(request)
        if response.get("Content-Type", "").startswith("text/html"):
            # Otherwise the Back button would show a patient after the session has ended.
            response["Cache-Control"] = "no-store"
        return response

    return middleware
