"""Links that reset a password, and the email address that they go to."""

import logging
from contextlib import closing
from contextvars import copy_context
from threading import Thread

from django.conf import settings
from django.contrib.auth.tokens import default_token_generator
from django.core import signing
from django.core.mail import send_mail
from django.db import connection, transaction
from django.urls import reverse

from analysis.errors import InputError
from trialweb.accounts import identities
from trialweb.accounts.lockout import forget_wrong_passwords
from trialweb.accounts.models import User
from trialweb.accounts.services import note
from trialweb.accounts.signals import password_replaced

logger = logging.getLogger(__name__)


def issue_reset_link(user: User, origin: str) -> str:
    """It is stored nowhere, and stops working once the password or address changes or its person signs in."""
    note(None, "password reset link made", user)
    secret = signing.dumps([user.pk, default_token_generator.make_token(user)], salt="password reset")
    return origin + reverse("reset-password", args=[secret])


def account_to_reset(secret: str) -> User | None:
    try:
        user_id, token = signing.loads(secret, salt="password reset")
    except signing.BadSignature:
        return None
    user = User.objects.filter(pk=user_id, is_active=True).first()
    return user if default_token_generator.check_token(user, token) else None


@transaction.atomic
def save_password(user: User, action: str, *, by: User | None) -> None:
    """Whoever knew the old one could have linked an identity or made tokens with it, so those end too."""
    user.save(update_fields=["password"])
    forget_wrong_passwords(user)
    note(by, action, user)
    identities.unlink(user, by=by)
    password_replaced.send(User, user=user, by=by, reason=action)


def email_reset_link(username: str, origin: str) -> None:
    """In a thread, since the outcome, or the time that it takes, would tell a stranger who has an account."""
    Thread(target=copy_context().run, args=[_email_reset_link, username, origin]).start()


def _email_reset_link(username: str, origin: str) -> None:
    with closing(connection):
        user = User.objects.named(username)
        if user and user.is_active and user.email:
            body = f"To choose a new password for {user}, open this link within an hour:"
            _send_link("Reset your trialweb password", body, issue_reset_link(user, origin), user.email)


def email_confirmation_link(user: User, address: str, origin: str) -> None:
    secret = signing.dumps(address, salt=_address_salt(user))
    body = "To receive password reset links at this address, open this link within an hour:"
    link = origin + reverse("confirm-email", args=[secret])
    if not _send_link("Confirm your address", body, link, address):
        raise InputError("The email could not be sent. Try again later.")


def address_to_confirm(user: User, secret: str) -> str | None:
    try:
        return signing.loads(secret, salt=_address_salt(user), max_age=settings.PASSWORD_RESET_TIMEOUT)
    except signing.BadSignature:
        return None


def _address_salt(user: User) -> str:
    return f"address {user.pk} {user.email} {user.password}"


def set_address(user: User, address: str) -> None:
    old, user.email = user.email, address
    with transaction.atomic():
        user.save(update_fields=["email"])
        note(user, "email address changed" if address else "email address removed", user)
    if old and old != address:
        body = (
            f"Password reset links for {user} no longer come to this address.\n\n"
            "If you did not change that, someone else has your password. "
            "Tell whoever runs your trialweb server at once."
        )
        _send("Your trialweb email address has changed", body, old)


def _send_link(subject: str, body: str, link: str, address: str) -> bool:
    return _send(subject, f"{body}\n\n{link}\n\nIf you did not ask for it, ignore it.", address)


def _send(subject: str, body: str, address: str) -> bool:
    try:
        send_mail(subject, body, None, [address])
    except OSError as error:
        logger.error("An account's email could not be sent: %s", type(error).__name__)
        return False
    return True
