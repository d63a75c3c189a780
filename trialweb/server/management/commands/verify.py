from argparse import ArgumentParser
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.template.defaultfilters import pluralize

from analysis.errors import InputError
from trialweb.audit.verifying import Head, heads, trail_faults
from trialweb.backups.database import database_faults, reporting_failure, require_this_version
from trialweb.backups.named_files import file_faults
from trialweb.cuts.snapshot import one_state
from trialweb.review.verifying import signature_faults
from trialweb.trials.models import Trial

# What is checked besides the trail. Each yields one sentence for each fault.
CHECKS: dict[str, Callable[[], Iterable[str]]] = {"signatures": signature_faults}


class Command(BaseCommand):
    help = "Check the audit trail, signatures and stored files, and print each chain's head, to keep."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--head", action="append", default=[], help="a head that was printed earlier")
        parser.add_argument("--against", type=Path, metavar="FILE", help="a file of such heads")
        parser.add_argument("--skip-files", action="store_true", help="do not read the stored files")

    def handle(self, *, head: list[str], against: Path | None, skip_files: bool, **options: Any) -> None:
        kept = [Head.parse(text) for text in (*head, *(_words_in(against) if against else ()))]
        with reporting_failure("The check could not be finished"):
            require_this_version()
            with one_state():
                trail = trail_faults(Trial.objects.values_list("pk", flat=True), kept)
                count = self.report(chain(database_faults(), trail, *(check() for check in CHECKS.values())))
                ends = heads()
            count += 0 if skip_files else self.report(file_faults())
        if count:
            # No heads are printed, lest a damaged chain's be kept as good.
            raise CommandError(f"{count:,} fault{pluralize(count)} found.")
        for end in ends:
            self.stdout.write(str(end))
        checked = ", ".join([f"{sum(end.length for end in ends):,} audit entries", *CHECKS])
        checked += "" if skip_files else ", stored files"
        self.stderr.write(f"No fault in: {checked}. Heads checked against: {len(kept)}.", str)

    def report(self, faults: Iterable[str]) -> int:
        count = 0
        for fault in faults:
            self.stderr.write(fault)
            count += 1
        return count


def _words_in(file: Path) -> list[str]:
    try:
        words = file.read_text("utf-8-sig", errors="replace").split()
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from error
    if not words:
        raise InputError(f"{file} holds no heads.")
    return words
