from typing import Any

from django.conf import settings
from django.core.management import BaseCommand
from django.urls import reverse

from analysis.errors import InputError
from trialweb.accounts.services import issue_first_account_link
from trialweb.server.joining import wait_for_migrations


class Command(BaseCommand):
    help = "Print the one-time link that makes the first account. It replaces any earlier one."
    requires_system_checks = ()

    def handle(self, **options: Any) -> None:
        wait_for_migrations()
        secret = issue_first_account_link()
        if secret is None:
            raise InputError("The first account has been made. Everyone else joins by invitation.")
        address = f"https://{settings.PUBLIC_HOST}" if settings.PUBLIC_HOST else ""
        self.stdout.write(address + reverse("first-account", args=[secret]))
