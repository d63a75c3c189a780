from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from trialweb import ties
from trialweb.backups.database import reporting_failure, require_this_version

ADOPTIONS = {"secret-key": ties.adopt_secret_key, "storage": ties.adopt_storage}


class Command(BaseCommand):
    help = "Make the secret key or file storage that this command has the one that its database goes with."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("what", choices=ADOPTIONS)

    def handle(self, *, what: str, **options: Any) -> None:
        with reporting_failure("Nothing was adopted"):
            require_this_version()
            ADOPTIONS[what]()
        self.stdout.write("Adopted. Restart every web server and worker with the same settings.")
