"""The data folder that each release left here, in a folder named after its version."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

from tests.server import MANAGE, environment

RELEASES = Path(__file__).parent
ARCHIVE, VALUES = "data.tar.xz", "values.json"


def found_in(release, scratch):
    """Unpack it, and open it in a process of its own."""
    with tarfile.open(release / ARCHIVE) as archive:
        # Filters came in Python 3.11.4, and Debian 12 has 3.11.2.
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(scratch / "data")
    command = [sys.executable, "-m", "tests.releases.reading", release / VALUES, scratch / "found.json"]
    subprocess.run(command, env=environment(scratch / "data"), cwd=MANAGE.parent, check=True, timeout=300)
    return json.loads((scratch / "found.json").read_text())
