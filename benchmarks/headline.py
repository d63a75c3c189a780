"""From two DICOM ZIPs and lesion lines to features and a prediction, beside a script of existing tools.

python -m benchmarks.headline [--data FOLDER] [--patients N] [--other-python PYTHON] [--folder FOLDER]
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.patients import Patient, real_patients, simulated_patients
from benchmarks.product import CORES, ONE_THREAD, kept_in, served
from benchmarks.rivals import CT_TOOLS

# Its warm-up compiles only what it needs of pictologics.
VARIABLES = ONE_THREAD | {"PICTOLOGICS_DISABLE_WARMUP": "1", "NUMBA_THREADING_LAYER": "workqueue"}


def time_product(folder: Path, patients: list[Patient]) -> dict[str, float]:
    with served(folder) as product:
        product.warm_up(patients[0])
        return product.timed(lambda: product.predict(patients[1:]))


def time_script(python: str, folder: Path, patients: list[Patient]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(dir=folder) as out:
        command = [python, "-P", str(Path(__file__).with_name("headline_script.py"))]
        arguments = [json.dumps(patients), str(CORES), out]
        printed = subprocess.check_output([*command, *arguments], env=os.environ | VARIABLES)
    return json.loads(printed.splitlines()[-1])


def compare(title: str, python: str, folder: Path, patients: list[Patient]) -> None:
    """The first patient warms each side up."""
    ours, theirs, count = (
        time_product(folder, patients),
        time_script(python, folder, patients),
        len(patients) - 1,
    )
    print(f"{f'{title}, {count} on {CORES} cores':<58}patients/hour   CPU s each   gain: wall    CPU")
    for name, times in {
        "trialweb": ours,
        f"script with {theirs['library']}, loading only the measured phase": theirs["least"],
        f"script with {theirs['library']}, also saving every volume": theirs["every_volume"],
    }.items():
        gains = "".join(f"{times[kind] / ours[kind]:>6.2f}×" for kind in ("wall", "cpu"))
        print(f"  {name:<56}{3600 * count / times['wall']:>13.0f}{times['cpu'] / count:>13.2f}{gains:>20}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, help="holds hcc-longitudinal; without it the patient is simulated"
    )
    parser.add_argument("--patients", type=int, default=6)
    parser.add_argument("--other-python", help="has the other tools; by default they are installed")
    parser.add_argument("--folder", type=Path, help="keeps what is generated, for the next run")
    options = parser.parse_args()
    python, count = options.other_python or CT_TOOLS.python(), options.patients + 1
    with kept_in(options.folder) as folder:
        if options.data:
            compare("Liver cancer patient", python, folder, real_patients(options.data, folder, count))
        else:
            compare("Simulated patient", python, folder, simulated_patients(folder, count))


if __name__ == "__main__":
    main()
