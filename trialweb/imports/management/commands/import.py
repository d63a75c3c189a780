import shutil
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.core.files import File
from django.core.management import BaseCommand

from analysis.errors import InputError
from analysis.tables.mapping import Problem
from analysis.tables.sheets import Sheet, read_sheets
from trialweb.commands import answers
from trialweb.imports import services
from trialweb.imports.models import Import
from trialweb.imports.plan import KINDS
from trialweb.jobs.commands import add_member_arguments, find_membership, see_through
from trialweb.trials.models import Membership

LISTED_RESULTS = 10


class Command(BaseCommand):
    help = "Import tables into a trial, whole or not at all. The server need not be running."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("sources", nargs="+", type=Path, metavar="FILE_OR_FOLDER")
        add_member_arguments(parser)
        parser.add_argument("--preview", action="store_true", help="only check; apply it later on its page")
        parser.add_argument("--reason", default="", help="why rows are excluded; needed to exclude any")
        answers.add_arguments(parser)

    def handle(self, **values: Any) -> None:
        options = Namespace(**values)
        member = find_membership(options.user, options.trial)
        if (options.exclude or options.exclude_problems) and not options.reason.strip():
            raise InputError("Give a --reason for excluding rows. It is kept on record.")
        try:
            source = _start(member, options)
        except (OSError, PermissionDenied) as error:
            raise InputError(str(error)) from error
        while source.state == "working":
            assert source.job
            see_through(source.job)
            source.refresh_from_db()
        self.report(source, keep=options.preview)

    def report(self, source: Import, *, keep: bool) -> None:
        assert source.job
        state, message, mappings = source.state, source.job.message, source.sheet_mappings
        sheets = [Sheet(each["name"], each["header"], []) for each in source.preview.get("sheets", [])]
        problems = [
            Problem(
                each["message"],
                each["sheet"],
                tuple(each["rows"]),
                each["column"],
                each["option"],
                each["blocking"],
            )
            for each in source.problems
        ]
        if state in ("failed", "problems") and not keep:
            services.discard(source.created_by, source)
        if state == "failed":
            raise InputError(message)
        answers.refuse_if_blocked(problems, sheets, mappings)
        self.stdout.write(message)
        for kind, title in KINDS.items():
            if count := source.preview["counts"].get(kind):
                self.stdout.write(f"  {title:<26}{count['added']:>9,} added{count['changed']:>9,} changed")
        for each in source.preview["overturned"][:LISTED_RESULTS]:
            self.stdout.write("  {patient}: {what} goes from {before} to {after}".format(**each))
        for note in problems[:LISTED_RESULTS]:
            self.stdout.write(f"Note: {answers.describe(note, sheets)}")
        for sheet, rows in source.excluded_rows.items():
            self.stdout.write(f"  {len(rows):,} excluded from {sheet}")
        notes = f", with {len(problems):,} notes" if problems else ""
        self.stdout.write(f"Its page is {source.get_absolute_url()}{notes}.")


def _start(member: Membership, options: Namespace) -> Import:
    with TemporaryDirectory(dir=settings.FILE_UPLOAD_TEMP_DIR) as scratch, ExitStack() as opened:
        paths = [_as_file(path, Path(scratch)) for path in options.sources]
        # The job reads the files. They are read here too only to fit answers to their columns and rows.
        sheets = (
            [sheet for path in paths for sheet in read_sheets(path)] if answers.any_given(options) else []
        )
        return services.start_import(
            member.user,
            member.trial,
            [File(opened.enter_context(path.open("rb")), path.name) for path in paths],
            apply=not options.preview,
            answers=services.Answers(
                answers.chosen_mappings(sheets, options),
                answers.excluded_rows(sheets, options),
                options.exclude_problems,
                options.reason,
            ),
        )


def _as_file(path: Path, scratch: Path) -> Path:
    return (
        Path(shutil.make_archive(str(scratch / path.resolve().name), "zip", path)) if path.is_dir() else path
    )
