from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from trialweb.backups.database import reporting_failure
from trialweb.backups.making import back_up


class Command(BaseCommand):
    help = "Back up the database, the stored files and the secret key. The server may go on running."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("target", type=Path, metavar="DIR_OR_FILE", help="a new folder, or a new .zip")
        parser.add_argument(
            "--despite-damage", action="store_true", help="leave out stored files that are missing or damaged"
        )

    def handle(self, *, target: Path, despite_damage: bool, **options: Any) -> None:
        with reporting_failure(f"The backup to {target} failed"):
            manifest = back_up(target.resolve(), despite_damage=despite_damage)
        for fault in manifest.faults:
            self.stderr.write(fault)
        self.stdout.write(f"Backed up to {target}. It is not encrypted, so keep it as safe as the server.")
