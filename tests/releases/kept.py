"""The data folder that each release left here, in a folder named after its version."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.server import MANAGE, environment

RELEASES = Path(__file__).parent
ARCHIVE, VALUES = "data.tar.xz", "values.json"


def found_in(release, scratch):
    """Unpack it, and open it in a process of its own."""
    shutil.unpack_archive(release / ARCHIVE, scratch / "data", filter="data")
    command = [sys.executable, "-m", "tests.releases.reading", release / VALUES, scratch / "found.json"]
    subprocess.run(command, env=environment(scratch / "data"), cwd=MANAGE.parent, check=True, timeout=300)
    return json.loads((scratch / "found.json").read_text())
