from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from trialweb.backups.database import reporting_failure
from trialweb.backups.restoring import restore


class Command(BaseCommand):
    help = "Check a backup, and restore it into an installation that has no accounts. Stop the server first."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("source", type=Path, metavar="DIR_OR_FILE")
        parser.add_argument(
            "--new-secret-key", action="store_true", help="keep this installation's key, not the backup's"
        )
        parser.add_argument(
            "--take-storage", action="store_true", help="take over the file storage of another database"
        )

    def handle(self, *, source: Path, new_secret_key: bool, take_storage: bool, **options: Any) -> None:
        with reporting_failure(f"The restore from {source} failed"):
            manifest = restore(source.resolve(), new_secret_key=new_secret_key, take_storage=take_storage)
        for fault in manifest.faults:
            self.stderr.write(f"When the backup was made: {fault}")
        self.stdout.write(f"Restored the backup of {manifest.made_at:%Y-%m-%d %H:%M} UTC.")
