import getpass
from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.forms import SetPasswordForm
from django.core.management.base import BaseCommand

from analysis.errors import InputError
from trialweb.accounts.recovery import save_password
from trialweb.accounts.services import find_user


class Command(BaseCommand):
    """In place of Django's, which would leave nothing in the audit trail."""

    help = "Set an account's password. `account reset-link` lets its owner choose one instead."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")

    def handle(self, *, username: str, **options: Any) -> str:
        user = find_user(username)
        prompts = {"new_password1": "Password: ", "new_password2": "Password (again): "}
        form = SetPasswordForm(user, {name: getpass.getpass(prompt) for name, prompt in prompts.items()})
        if not form.is_valid():
            raise InputError(" ".join(str(each) for errors in form.errors.values() for each in errors))
        save_password(form.save(commit=False), "password changed", by=None)
        return f"The password of {user} is changed."
