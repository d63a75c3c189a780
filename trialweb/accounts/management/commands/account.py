from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from trialweb.accounts import identities, lockout, recovery, sessions, two_factor
from trialweb.accounts.services import find_user, set_open

ACTIONS = ["unlock", "reset-link", "remove-two-factor", "unlink", "close", "reopen"]


class Command(BaseCommand):
    help = "Help someone who cannot sign in, or close an account."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=ACTIONS)
        parser.add_argument("username")
        origin = f"https://{settings.PUBLIC_HOST}" if settings.PUBLIC_HOST else "http://127.0.0.1:8000"
        parser.add_argument("--url", default=origin, help="the server's address (default: %(default)s)")

    def handle(self, *, action: str, username: str, url: str, **options: Any) -> str:
        user = find_user(username, even_closed=action != "reset-link")
        if action == "reset-link":
            return recovery.issue_reset_link(user, url.rstrip("/"))
        if action == "unlock":
            lockout.unlock(user)
            return f"{user} is unlocked."
        if action in ("close", "reopen"):
            set_open(user, action == "reopen")
            return f"The account of {user} is {'open' if action == 'reopen' else 'closed'}."
        # A lost phone, or whoever holds the identity, may still be signed in.
        sessions.end_all(user)
        if action == "unlink":
            identities.unlink(user, by=None)
            return f"{user} is signed out, and has no single sign-on identity now."
        two_factor.turn_off(user, by=None)
        return f"{user} is signed out, and has no second factor now."
