"""`python -m benchmarks.faults`: exits with 1 if anything was lost, doubled or left half-written."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

DISK_MB = 192
# The mount exists only for these processes. The inner user is not root, whom PostgreSQL refuses.
ON_OWN_DISK = f'mount -t tmpfs -o size={DISK_MB}m tmpfs "$0" && exec unshare --map-user=1 --map-group=1 "$@"'


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--setup", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument("--jobs", type=int, default=1000, help="probe jobs; the clients' own come on top")
    parser.add_argument("--rounds", type=int, default=2, help="how often each fault happens")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        from benchmarks.faults.run import run

        return run(options.inside, options.setup, options.jobs, options.rounds, options.seed)
    with tempfile.TemporaryDirectory(prefix="trialweb-faults-") as folder:
        (disk := Path(folder, "disk")).mkdir()
        private = ["unshare", "--map-root-user", "--mount", "sh", "-c", ON_OWN_DISK, str(disk)]
        can_mount = subprocess.run([*private, "true"], check=False).returncode == 0
        again = [sys.executable, "-m", "benchmarks.faults", *sys.argv[1:], "--inside", folder]
        variables = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        return subprocess.run(
            [*(private if can_mount else []), *again], env=variables, check=False
        ).returncode


if __name__ == "__main__":
    sys.exit(main())
