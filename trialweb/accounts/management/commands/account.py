from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from trialweb.accounts import identities, lockout, recovery, two_factor
from trialweb.accounts.services import find_user


class Command(BaseCommand):
    help = "Help someone who cannot sign in."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["unlock", "reset-link", "remove-two-factor", "unlink"])
        parser.add_argument("username")
        origin = f"https://{settings.PUBLIC_HOST}" if settings.PUBLIC_HOST else "http://127.0.0.1:8000"
        parser.add_argument("--url", default=origin, help="the server's address (default: %(default)s)")

    def handle(self, *, action: str, username: str, url: str, **options: Any) -> str:
        user = find_user(username)
        if action == "reset-link":
            return recovery.issue_reset_link(user, url.rstrip("/"))
        if action == "unlock":
            lockout.unlock(user)
            return f"{user} is unlocked."
        if action == "unlink":
            identities.unlink(user, by=None)
            return f"{user} has no single sign-on identity now."
        two_factor.turn_off(user, by=None)
        return f"{user} has no second factor now."
