import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any
from zipfile import ZipFile

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.core.management import BaseCommand

from analysis.errors import InputError
from analysis.imaging.archive import GIB, MAX_FILES, MAX_UPLOAD_BYTES
from trialweb.jobs.commands import add_member_arguments, find_membership, see_through
from trialweb.jobs.models import Job, State
from trialweb.scans.inbox import NUMBERED_FOLDER
from trialweb.scans.models import Entry
from trialweb.scans.proposals import confirm_if_sure, propose
from trialweb.scans.uploads import upload_to_inbox
from trialweb.trials.changes import require
from trialweb.trials.models import Membership
from trialweb.trials.roles import Right

VOLUME_SUFFIXES = (".nii", ".nii.gz", ".nrrd")


class Command(BaseCommand):
    help = "Take in a folder of patients' scans, and file those whose patient and visit are sure."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, help="holds a folder or ZIP for each patient")
        add_member_arguments(parser)
        parser.add_argument("--preview", action="store_true", help="leave every study in the inbox")

    def handle(self, **values: Any) -> None:
        options = Namespace(**values)
        member = find_membership(options.user, options.trial)
        try:
            require(member, Right.ENTER)
        except PermissionDenied as error:
            raise InputError(str(error)) from error
        if not (uploads := list(_uploads(options.folder))):
            raise InputError("That is not a folder with files in it.")
        failures, jobs = 0, []
        for number, (place, files) in enumerate(uploads, 1):
            # Known by its place in the sorted folder, since a name may identify the patient.
            title = f"Upload {number} of {len(uploads)} (item {place})"
            try:
                jobs.append(_taken_in(member, options.folder, files))
                self.stdout.write(f"{title}: {jobs[-1].message}")
            except InputError as error:
                failures += 1
                self.stderr.write(f"{title}: {error}")
        failures += self.file_sure(member, jobs, is_preview=options.preview)
        if failures:
            raise InputError(f"{failures} failed, as listed above. The rest were taken in.")

    def file_sure(self, member: Membership, jobs: list[Job], *, is_preview: bool) -> int:
        """Returns how many failed. A filed study may make others sure, so it goes round until none does."""
        entries = Entry.objects.open().filter(upload__in=jobs)
        while not is_preview and sum(self.file(member, entry) for entry in entries.filter(job=None)):
            continue
        for entry in entries:
            proposal = propose(member.user, entry)
            why = " ".join(filter(None, [entry.failure, *proposal.evidence, proposal.doubt]))
            self.stdout.write(f"{entry} waits at {entry.get_absolute_url()}. {why}")
        return entries.filter(job__state=State.FAILED).count()

    def file(self, member: Membership, entry: Entry) -> bool:
        proposal = propose(member.user, entry)
        if not confirm_if_sure(member.user, entry, proposal):
            return False
        assert entry.job
        see_through(entry.job)
        self.stdout.write(f"{entry}: {proposal.patient}, {proposal.timepoint}. {entry.job.message}")
        return True


def _uploads(folder: Path) -> Iterator[tuple[int, list[Path]]]:
    """Each ZIP alone, each patient's other files together, and then the files that lie loose."""
    loose: list[tuple[int, Path]] = []
    for place, item in enumerate(sorted(folder.glob("[!.]*")), 1):
        files = [path for path in ([item, *sorted(item.rglob("[!.]*"))]) if path.is_file()]
        yield from ((place, [path]) for path in files if _is_zip(path))
        others = [path for path in files if not _is_zip(path)]
        if others == [item]:
            loose.append((place, item))
        elif others:
            yield place, others
    if loose:
        yield loose[0][0], [path for _, path in loose]


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _taken_in(member: Membership, root: Path, files: list[Path]) -> Job:
    try:
        job = _uploaded(member, root, files)
    except OSError as error:
        # Its own text quotes the file's name.
        raise InputError(f"{error.strerror}.") from None
    see_through(job)
    if job.state == State.FAILED:
        raise InputError(job.message)
    return job


def _uploaded(member: Membership, root: Path, files: list[Path]) -> Job:
    if _is_zip(files[0]):
        with files[0].open("rb") as file:
            return upload_to_inbox(
                member.user, member.trial, file, path=files[0].relative_to(root).as_posix()
            )
    if len(files) > MAX_FILES or sum(path.stat().st_size for path in files) > MAX_UPLOAD_BYTES:
        raise InputError(
            f"One upload holds at most {MAX_FILES:,} files and {MAX_UPLOAD_BYTES // GIB} GiB. "
            "Make a ZIP of each of the folder's studies."
        )
    with TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR) as packed:
        numbers: dict[str, int] = {}
        words: dict[str, int] = {}
        with ZipFile(packed, "w", strict_timestamps=False) as archive:
            for index, path in enumerate(files):
                archive.write(path, _numbered(path.relative_to(root), index, numbers, words))
        folders = {number: name for name, number in numbers.items()}
        return upload_to_inbox(member.user, member.trial, packed, folders=folders)


def _numbered(path: Path, index: int, numbers: dict[str, int], words: dict[str, int]) -> str:
    """A name of numbers alone. A volume gets a folder of its own, so that its name is searched for a code."""
    suffix = next(filter(path.name.lower().endswith, VOLUME_SUFFIXES), "")
    above = path.parts if suffix else path.parts[:-1]
    folders = [numbers.setdefault("/".join(above[: depth + 1]), len(numbers)) for depth in range(len(above))]
    # A mask finds its image by the words that their names share.
    shared = [words.setdefault(word, len(words)) for word in re.findall(r"[^\W_]+", path.name.lower())]
    name = "_".join(map(str, shared)) + suffix if suffix else str(index)
    return "/".join([*(f"{NUMBERED_FOLDER}{number}" for number in folders), name])
