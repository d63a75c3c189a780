"""Keep a data folder made by this version, for later ones to open: python -m tests.releases.make

Its password, tokens and secret key guard nothing but its simulated data.
"""

import json
import os
import shutil
import sys
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

import django
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from tests.releases.kept import ARCHIVE, RELEASES, VALUES, found_in
from tests.releases.reading import heads
from tests.server import environment

KEPT = ("trialweb.sqlite3", "secret-key", "files")


def make_data(folder):
    variables = environment(folder) | {"DJANGO_SETTINGS_MODULE": "trialweb.settings"}
    os.environ.clear()
    os.environ.update(variables)
    django.setup()
    from tests.releases.filling import fill
    from trialweb.audit.routes import Route, arriving_by
    from trialweb.jobs import broker

    # The jobs are run in this process.
    broker.wake_worker = lambda *message: None
    call_command("migrate", verbosity=0)
    # The audit trail would otherwise name the system's user.
    with arriving_by(Route.COMMAND, "tests.releases.make"):
        access = fill()
    kept = {"access": access, "made_at": timezone.now().isoformat(), "heads": heads()}
    connection.cursor().execute("VACUUM")
    connection.close()
    return kept


def check_anonymous(folder):
    traces = [str(folder), str(RELEASES.parents[1]), sys.prefix, ", run by "]
    for file in (each for each in folder.rglob("*") if each.is_file()):
        if found := [trace for trace in traces if trace.encode() in file.read_bytes()]:
            sys.exit(f"{file.name} tells of this machine: {found}")


def pack(folder, archive):
    def without_owner(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(archive, "w:xz", format=tarfile.GNU_FORMAT) as packed:
        for name in KEPT:
            packed.add(folder / name, name, filter=without_owner)


def main():
    destination = RELEASES / version("trialweb")
    if destination.exists():
        sys.exit(f"{destination} exists. A released folder is never made again: raise the version first.")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        kept = make_data(made := scratch / "made")
        check_anonymous(made)
        (release := scratch / "release").mkdir()
        pack(made, release / ARCHIVE)
        (release / VALUES).write_text(json.dumps(kept))
        kept["found"] = found_in(release, scratch)
        (release / VALUES).write_text(json.dumps(kept, separators=(",", ":")) + "\n")
        shutil.copytree(release, destination)


if __name__ == "__main__":
    main()
