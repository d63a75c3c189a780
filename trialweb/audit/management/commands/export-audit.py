from argparse import ArgumentParser
from io import BytesIO
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from analysis.tables.writing import write_whole
from trialweb.audit.copies import write_json
from trialweb.audit.models import INSTALLATION, AuditEntry, Chain
from trialweb.audit.services import record_on_installation


class Command(BaseCommand):
    help = "Write the installation's own audit trail (accounts and sign-ins) as JSON with hashes."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *, file: Path, **options: Any) -> None:
        record_on_installation("audit trail exported", "the installation")
        copy = BytesIO()
        write_json(copy, Chain.objects.get(pk=INSTALLATION), AuditEntry.objects.all(), lambda entry: False)
        write_whole(file, copy.getvalue())
