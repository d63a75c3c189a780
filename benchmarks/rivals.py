"""The other tools, each set in an environment of its own that is made on first use and then kept."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "trialweb-benchmarks")


class Unavailable(Exception):
    """Says why a benchmark cannot run here."""


@dataclass(frozen=True)
class Rivals:
    name: str
    packages: tuple[str, ...]
    least_python: int = 11

    def python(self, base: str | None = None) -> str:
        """Its interpreter. `base` is the Python to make the environment with, if none on the path will do."""
        folder = CACHE / self.name
        python, receipt, wanted = folder / "bin/python", folder / "installed", " ".join(self.packages)
        if not (python.exists() and receipt.exists() and receipt.read_text() == wanted):
            print(f"Installing {wanted} in {folder}", flush=True)
            _run(base or self._base(), "-m", "venv", "--clear", folder)
            _run(python, "-m", "pip", "install", "--quiet", *self.packages)
            receipt.write_text(wanted)
        return str(python)

    def _base(self) -> str:
        if sys.version_info.minor >= self.least_python:
            return sys.executable
        for minor in range(self.least_python, 14):
            if found := shutil.which(f"python3.{minor}"):
                return found
        raise Unavailable(f"the other tools need Python 3.{self.least_python}; name one with --python")


def _run(*command: str | Path) -> None:
    try:
        subprocess.run(command, capture_output=True, text=True, check=True)
    except subprocess.CalledProcessError as error:
        cause = (error.stderr or error.stdout).strip().rpartition("\n")[2]
        raise Unavailable(f"the other tools could not be installed: {cause}") from None
    except OSError as error:
        raise Unavailable(f"{command[0]} cannot be run: {error.strerror}") from None


CT_TOOLS = Rivals(
    "ct",
    (
        "dicom-anonymizer==2.1.0",
        "SimpleITK==2.6.0",
        "pictologics==0.9.0",
        "pyradiomics-bhklab==3.1.4",
        "scikit-learn",
    ),
    least_python=12,
)
ITK_ULTRASOUND = Rivals("itk-ultrasound", ("itk-ultrasound==0.7.1",))
PYMUST = Rivals("pymust", ("pymust==0.1.9", "pillow", "plotly"))
