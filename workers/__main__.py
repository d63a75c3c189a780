"""`python -m workers`: one worker process, which runs one job at a time and takes part in the sweep."""

import argparse
import os
import sys
import threading
from pathlib import Path

import django

from analysis.errors import InputError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m workers", description="Run trialweb's background jobs.")
    parser.add_argument(
        "--queues", choices=["short", "long", "short,long"], default="short,long", help="default both"
    )
    parser.add_argument("--with-parent", action="store_true", help="stop when standard input closes")
    parser.add_argument("--job", type=int, help="run this one job, unless another worker has it, and stop")
    sweeping = parser.add_mutually_exclusive_group()
    sweeping.add_argument("--no-sweep", action="store_true", help="leave the sweep to another process")
    sweeping.add_argument("--sweep-only", action="store_true", help="run the sweep, and no jobs")
    parser.add_argument("--heartbeat", type=Path, metavar="FILE", help="touch this file while all is well")
    options = parser.parse_args()

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "trialweb.settings")
    # Cores are shared out by process, and libraries' own thread pools would fight over them.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"):
        os.environ.setdefault(name, "1")
    if options.with_parent:
        threading.Thread(target=exit_with_parent, daemon=True).start()
    try:
        django.setup()
        work(options)
    except InputError as error:
        sys.exit(f"{parser.prog}: {error}")


def work(options: argparse.Namespace) -> None:
    from trialweb.server.joining import join_installation
    from trialweb.server.logs import capture_the_rest

    capture_the_rest()
    # Those are started by a process that has the database ready, and share its data folder.
    if not (options.with_parent or options.job):
        join_installation()
    if options.job:
        from workers.runner import run_job

        run_job(options.job)
    elif options.sweep_only:
        from workers.sweep import sweep_for_ever

        sweep_for_ever(options.heartbeat)
    else:
        from workers.app import run_worker

        run_worker(options.queues.split(","), sweeps=not options.no_sweep, heartbeat=options.heartbeat)


def exit_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(0)


if __name__ == "__main__":
    main()
