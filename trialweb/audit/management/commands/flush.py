from typing import Any

from django.core.management.commands import flush

from analysis.errors import InputError
from trialweb.audit import guards


class Command(flush.Command):
    help = "Refused: it would erase the audit trail. Test runners call it from Python."

    def run_from_argv(self, argv: list[str]) -> None:
        raise InputError(
            "This would erase the audit trail. To start afresh, use a new data folder or database."
        )

    def handle(self, **options: Any) -> None:
        guards.remove(options["database"])
        try:
            super().handle(**options)
        finally:
            guards.install(options["database"])
