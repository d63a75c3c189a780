from getpass import getuser
from typing import Any

from django.contrib.auth.management.commands import changepassword

from trialweb.accounts.models import User
from trialweb.accounts.services import note


class Command(changepassword.Command):
    def handle(self, *args: Any, **options: Any) -> str:
        """No transaction is held while it waits for typing, so the entry follows the change."""
        said = super().handle(*args, **options)
        note(None, "password changed", User.objects.get(username=options["username"] or getuser()))
        return str(said)
