"""Where django-allauth hands a decision to us."""

import base64
import hashlib
import logging
import time
from typing import Any, NoReturn

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.authentication import get_authentication_records
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.shortcuts import redirect
from django.utils.crypto import salted_hmac

from analysis.errors import InputError
from trialweb.accounts import identities, sessions
from trialweb.accounts.configuration import PROVIDER_ID
from trialweb.accounts.idle import start_session
from trialweb.accounts.lockout import FAILED, LOCKED, TOO_MANY, note_refusal
from trialweb.accounts.models import User
from trialweb.accounts.services import note

# Leaves time for a consent page, and for clocks that differ.
FRESH_SIGN_IN_SECONDS = 300

logger = logging.getLogger(__name__)


def _leave(request: HttpRequest, text: str, level: int = messages.ERROR) -> NoReturn:
    messages.add_message(request, level, text)
    raise ImmediateHttpResponse(redirect("account" if request.user.is_authenticated else "login"))


def _require_fresh_sign_in(request: HttpRequest, auth_time: object) -> None:
    """The demand to prompt travels through the browser, whose user can take it out."""
    if not isinstance(auth_time, int | float):
        _leave(request, f"There is no word from {settings.OIDC_NAME} of when you signed in (auth_time).")
    if time.time() - auth_time > FRESH_SIGN_IN_SECONDS:
        _leave(request, f"You were not asked to sign in again. Sign out at {settings.OIDC_NAME}, and retry.")


class Accounts(DefaultAccountAdapter):
    error_messages = DefaultAccountAdapter.error_messages | {LOCKED: TOO_MANY}

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def login(self, request: HttpRequest, user: User) -> None:
        steps = get_authentication_records(request, user)
        first = PROVIDER_ID if any("provider" in step for step in steps) else "password"
        note(user, "signed in", user, by=[first, *(step["type"] for step in steps if "type" in step)])
        super().login(request, user)
        start_session(request)
        sessions.forget_expired()

    def logout(self, request: HttpRequest) -> None:
        user = request.user
        # First, so that a trail that cannot be written leaves nobody signed in.
        super().logout(request)
        if isinstance(user, User):
            note(user, "signed out", user)

    def respond_user_inactive(self, request: HttpRequest, user: User) -> NoReturn:
        note_refusal(FAILED, user)
        _leave(request, "This account has been closed.")

    def add_message(self, *args: Any, **kwargs: Any) -> None:
        """The pages say what happened in their own words."""


class TwoFactor(DefaultMFAAdapter):
    def get_totp_label(self, user: User) -> str:
        return user.username

    def encrypt(self, text: str) -> str:
        return self._cipher().encrypt(text.encode()).decode()

    def decrypt(self, encrypted_text: str) -> str:
        try:
            return self._cipher().decrypt(encrypted_text).decode()
        except InvalidToken as error:
            raise ValidationError(
                "The server's secret key has changed. Ask whoever runs it to remove your second factor."
            ) from error

    def _cipher(self) -> Fernet:
        return Fernet(base64.urlsafe_b64encode(salted_hmac("two-factor", "", algorithm="sha256").digest()))


class SingleSignOn(DefaultSocialAccountAdapter):
    def populate_user(self, request: HttpRequest, sociallogin: Any, data: dict[str, Any]) -> User:
        """Keeps none of the provider's claims. A subject is unique only within its issuer."""
        identity = sociallogin.account
        _require_fresh_sign_in(request, identity.extra_data.get("id_token", {}).get("auth_time"))
        identity.uid = hashlib.sha256(f"{settings.OIDC_ISSUER} {identity.uid}".encode()).hexdigest()
        identity.extra_data = {}
        return sociallogin.user

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        # A sign-in that waits for its second factor is stored in the session, with all that it carries.
        sociallogin.state.pop("id_token", None)
        sociallogin.token, sociallogin.email_addresses = None, []
        if isinstance(request.user, User) and identities.take_leave_to_link(request):
            try:
                identities.link(request.user, sociallogin.account.uid)
            except InputError as error:
                _leave(request, str(error))
            _leave(request, f"You can now sign in with {settings.OIDC_NAME}.", messages.SUCCESS)
        if not sociallogin.is_existing:
            note_refusal(FAILED, "an identity that is not linked")
            _leave(request, "No account is linked to that identity. Link it on your account's page first.")

    def on_authentication_error(self, request: HttpRequest, *args: Any, **kwargs: Any) -> NoReturn:
        logger.warning("A single sign-on did not finish", exc_info=kwargs.get("exception"))
        _leave(request, f"Signing in with {settings.OIDC_NAME} did not finish. Try again.")
