"""`python -m benchmarks.inputs.limits`: input just past each limit gets a quick refusal that names it."""

import argparse
import resource
import sys
import tempfile
import time
from functools import partial
from importlib import import_module
from pathlib import Path

from analysis.errors import InputError
from benchmarks.inputs.capped import allow_cpu_seconds, capped
from benchmarks.inputs.oversized.case import Case

CPU_SECONDS = 20
KINDS = ("scans", "tables", "ultrasound", "features", "models")
# These take seconds to import.
SLOW_KINDS = ("training", "web")


def attempt(case: Case, path: Path) -> tuple[str, float, int]:
    """The refusal, and the CPU seconds and the megabytes that reading added to making the input."""
    given = case.make(path)
    allow_cpu_seconds(CPU_SECONDS)
    started, before = time.process_time(), _peak_mb()
    try:
        case.read(path if path.exists() else given)
        message = "accepted"
    except InputError as error:
        message = str(error)
    return message, time.process_time() - started, _peak_mb() - before


def _peak_mb() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.inputs.limits", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out inputs that take seconds to make")
    quick, faults = parser.parse_args().quick, 0
    chosen = {
        name: case
        for kind in KINDS + (() if quick else SLOW_KINDS)
        for name, case in import_module(f"benchmarks.inputs.oversized.{kind}").CASES.items()
        if not (quick and case.is_slow)
    }
    for name, case in chosen.items():
        with tempfile.TemporaryDirectory(prefix="trialweb-limits-") as folder:
            try:
                message, seconds, megabytes = capped(partial(attempt, case, Path(folder, "input")))
                line, is_named = f"{seconds:5.2f} s {megabytes:4} MB", case.named in message
            except ChildProcessError as error:
                message, line, is_named = str(error), "", False
        print(f"{name:28} {line} {'' if is_named else f'FAULT: {message}'}", flush=True)
        faults += not is_named
    print(f"{len(chosen)} limits, {faults} faults.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
