"""Run the benchmarks, one after another: python -m benchmarks [NAME ...]

Each is a module that also runs alone, with options of its own. The other tools that they are set against
are installed on first use, under ~/.cache/trialweb-benchmarks.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.rivals import CT_TOOLS, ITK_ULTRASOUND, PYMUST, Rivals, Unavailable

ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Needs:
    """What benchmarks ask for. Each method raises `Unavailable` if it cannot be had."""

    data_folder: Path
    base_python: str | None
    scratch: Path

    def data(self, *collections: str) -> Path:
        if missing := [name for name in collections if not (self.data_folder / name).is_dir()]:
            raise Unavailable(f"{self.data_folder} lacks {', '.join(missing)}; name another with --data")
        return self.data_folder

    def python(self, rivals: Rivals) -> str:
        return rivals.python(self.base_python)


Command = list[str | Path]


def ours(module: str, *arguments: str | Path) -> Command:
    return [sys.executable, "-m", f"benchmarks.{module}", *arguments]


def _headline(needs: Needs, *arguments: str | Path) -> Command:
    return ours("headline", "--other-python", needs.python(CT_TOOLS), "--folder", needs.scratch, *arguments)


def _intake(needs: Needs) -> Command:
    studies = sorted((needs.data("hcc-longitudinal") / "hcc-longitudinal").glob("*.zip"))
    return ours("intake", *studies, "--other-python", needs.python(CT_TOOLS))


SPEED: dict[str, Callable[[Needs], Command]] = {
    "headline": lambda needs: _headline(needs, "--data", needs.data("hcc-longitudinal")),
    "headline-simulated": _headline,
    "scale-out": lambda needs: ours("scale_out", "--folder", needs.scratch),
    "browsing": lambda needs: ours("browsing", "--folder", needs.scratch),
    "memory": lambda needs: ours("memory", "--folder", needs.scratch),
    "scale": lambda needs: ours("scale"),
    "growth": lambda needs: ours("growth"),
    "demo": lambda needs: ours("demo"),
    "viewer": lambda needs: ours("viewer"),
    "intake": _intake,
    "features": lambda needs: ours("features", "--pictologics", needs.python(CT_TOOLS)),
    "ultrasound": lambda needs: ours("ultrasound", "--itk", needs.python(ITK_ULTRASOUND)),
    "imports": lambda needs: ours("imports", needs.data("cdisc-large", "cdisc-recist")),
    "cdisc": lambda needs: ours("cdisc"),
    "evaluate": lambda needs: ours("evaluation", "speed"),
    "swarm": lambda needs: ours("swarm"),
    "tracking-long": lambda needs: ours("tracking", "long"),
}
ACCURACY: dict[str, Callable[[Needs], Command]] = {
    "segmentation": lambda needs: ours(
        "segmentation", needs.data("lung-nodules", "sarcomas", "liver-slices")
    ),
    "cascade": lambda needs: ours("cascade", needs.data("liver-slices")),
    "tracking-landmarks": lambda needs: ours("tracking", "landmarks", needs.data("followup-landmarks")),
    "tracking-deformed": lambda needs: ours("tracking", "deformed", needs.data("followup-landmarks")),
    "tracking-lesions": lambda needs: ours("tracking", "lesions"),
    "ultrasound-pymust": lambda needs: [needs.python(PYMUST), "-m", "benchmarks.ultrasound_pymust"],
    "auto": lambda needs: ours("auto", "--data", needs.data("radmlbench", "ispy2-delta")),
    "liver-cohort": lambda needs: ours("liver_cohort", needs.data("hcc-tace-seg")),
    "shuffles": lambda needs: ours("shuffles", needs.data("ispy2-delta")),
    "intervals-of-folds": lambda needs: ours("evaluation", "folds"),
    "intervals-of-scores": lambda needs: ours("evaluation", "scores"),
}
ROBUSTNESS: dict[str, Callable[[Needs], Command]] = {
    "faults": lambda needs: ours("faults"),
    "faults-postgresql": lambda needs: ours("faults", "--setup", "postgresql"),
    "fuzz": lambda needs: ours("inputs.fuzz"),
    "limits": lambda needs: ours("inputs.limits"),
    "install": lambda needs: ours("install"),
}
BENCHMARKS = SPEED | ACCURACY | ROBUSTNESS
GROUPS = {"speed": SPEED, "accuracy": ACCURACY, "robustness": ROBUSTNESS}


def run(name: str, needs: Needs) -> str:
    """Says how it ended."""
    print(f"\n== {name}", flush=True)
    try:
        command = BENCHMARKS[name](needs)
    except Unavailable as reason:
        return f"skipped: {reason}"
    started = time.monotonic()
    status = subprocess.call(command, cwd=ROOT)
    return f"failed with status {status}" if status else f"done in {time.monotonic() - started:.0f} s"


def main(arguments: list[str] | None = None) -> None:
    listing = "\n".join(f"{group}: {' '.join(members)}" for group, members in GROUPS.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks", None, __doc__, listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="a benchmark or a group; by default all")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data", help="the public data")
    parser.add_argument("--python", help="Python 3.12 or later, to install the other tools with")
    parser.add_argument("--folder", type=Path, help="keeps generated patients, for the next run")
    options = parser.parse_args(arguments)
    names = dict.fromkeys(each for name in options.names or GROUPS for each in GROUPS.get(name, [name]))
    if unknown := names.keys() - BENCHMARKS.keys():
        parser.error(f"there is no benchmark called {', '.join(sorted(unknown))}; --help lists them")
    with tempfile.TemporaryDirectory() as scratch:
        needs = Needs(options.data.resolve(), options.python, (options.folder or Path(scratch)).resolve())
        endings = {name: run(name, needs) for name in names}
    print("", *(f"{name:<22}{ending}" for name, ending in endings.items()), sep="\n")
    sys.exit(any(ending.startswith("failed") for ending in endings.values()))


if __name__ == "__main__":
    main()
