from typing import Any

from django.core.management.commands import dumpdata

from trialweb.audit.services import record_on_installation


class Command(dumpdata.Command):
    def handle(self, *app_labels: str, **options: Any) -> None:
        record_on_installation("database dumped", ", ".join(app_labels) or "everything")
        super().handle(*app_labels, **options)
