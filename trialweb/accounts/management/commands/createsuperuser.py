from typing import Any

from django.contrib.auth.management.commands import createsuperuser

from trialweb.accounts.models import User
from trialweb.accounts.services import note


class Command(createsuperuser.Command):
    def handle(self, *args: Any, **options: Any) -> None:
        """No transaction is held while it waits for typing, so the entry follows the change."""
        super().handle(*args, **options)
        user = User.objects.filter(is_superuser=True).latest("pk")
        note(None, "account created", user, username=user.username, superuser=True)
