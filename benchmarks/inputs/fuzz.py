"""`python -m benchmarks.inputs.fuzz`: anything but a result or an InputError, in time, is a fault."""

import argparse
import sys
import tempfile
import traceback
from functools import partial
from pathlib import Path
from random import Random

from analysis.errors import InputError
from benchmarks.inputs.capped import allow_cpu_seconds, capped
from benchmarks.inputs.mutations import mutated
from benchmarks.inputs.parsers import PARSERS

CPU_SECONDS = 10


def fuzz(name: str, cases: range, folder: Path) -> tuple[int, dict[str, str]]:
    """The number of refusals, and one example of each fault, by where it was raised."""
    parser, refused, faults = PARSERS[name], 0, dict[str, str]()
    sound = list(parser.sound(folder).items())
    for file, content in sound:
        (folder / file).write_bytes(content)
        parser.read(folder / file)
    for case in cases:
        file, content = sound[case % len(sound)]
        (folder / file).write_bytes(mutated(content, Random(f"{name} {case}")))
        (folder / "case").write_text(f"case {case} ({file})")
        allow_cpu_seconds(CPU_SECONDS)
        try:
            parser.read(folder / file)
        except InputError:
            refused += 1
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            ours = [frame for frame in frames if "/analysis/" in frame.filename] or frames
            place = f"{type(error).__name__} at {ours[-1].filename}:{ours[-1].lineno}"
            faults.setdefault(place, f"case {case} ({file}): {str(error)[:150]!r}")
    return refused, faults


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.inputs.fuzz", description=__doc__)
    parser.add_argument("parsers", nargs="*", help=f"default all: {', '.join(PARSERS)}")
    parser.add_argument("--cases", type=int, default=1000, help="for each parser")
    parser.add_argument("--seed", type=int, default=0, help="the first case; each number is always the same")
    options, count = parser.parse_args(), 0
    for name in options.parsers or PARSERS:
        with tempfile.TemporaryDirectory(prefix="trialweb-fuzz-") as folder:
            cases = range(options.seed, options.seed + options.cases)
            try:
                refused, faults = capped(partial(fuzz, name, cases, Path(folder)))
            except ChildProcessError as error:
                last = Path(folder, "case")
                refused, faults = 0, {str(error): last.read_text() if last.exists() else "a sound file"}
        print(f"{name}: {refused} of {len(cases)} refused, {len(faults)} faults", flush=True)
        for place, example in faults.items():
            print(f"  {place}, in {example}")
        count += len(faults)
    return bool(count)


if __name__ == "__main__":
    sys.exit(main())
