"""Two workers against one, on the same patients: python -m benchmarks.scale_out [--patients N]

The studies are uploaded with no worker running. Then workers that have loaded their libraries are timed from
their first job's start to their last job's end: once for the intakes, and once for the masks and features.
"""

import argparse
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from benchmarks.patients import Patient, simulated_patients
from benchmarks.product import ONE_THREAD, Product, kept_in, served, wait
from tests.server import environment

WARM_WORKER = """
import sys, django
django.setup()
import analysis.features, workers.handlers.intake, workers.handlers.refresh_models, workers.handlers.segment
import analysis.segmentation.methods.network
from workers.app import run_worker
list(map(analysis.features.feature_names, analysis.features.FEATURE_SETS))
print(flush=True)
sys.stdin.readline()
run_worker(["short", "long"])
"""
OPEN_JOBS = "SELECT count(*), min(id) FROM jobs_job WHERE state IN ('queued', 'running')"
SECONDS = (
    "SELECT 86400 * (julianday(max(finished_at)) - julianday(min(started_at))) FROM jobs_job WHERE id >= ?"
)


def work_off(product: Product, count: int) -> float:
    """The seconds that so many workers, their libraries loaded, take to empty the queue."""
    variables = environment(product.server.data_dir) | ONE_THREAD
    variables["DJANGO_SETTINGS_MODULE"] = "trialweb.settings"
    command, pipe = [sys.executable, "-c", WARM_WORKER], subprocess.PIPE
    workers = [subprocess.Popen(command, env=variables, stdin=pipe, stdout=pipe) for _ in range(count)]
    try:
        assert all(worker.stdout and worker.stdout.readline() for worker in workers)
        # Asking the web server would take from the second worker's core, which one worker leaves free.
        with closing(sqlite3.connect(product.server.data_dir / "trialweb.sqlite3")) as database:
            [(_, first)] = database.execute(OPEN_JOBS)
            os.sync()
            for worker in workers:
                assert worker.stdin
                worker.stdin.close()
            wait(lambda: not database.execute(OPEN_JOBS).fetchall()[0][0])
            product.wait_for_jobs()
            return float(database.execute(SECONDS, [first]).fetchall()[0][0])
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()


def time_workers(product: Product, count: int, patients: list[Patient]) -> tuple[float, float]:
    """Seconds for the intakes, and for the masks and features."""
    visits = [list(zip(product.add_patient(each["code"]), each["visits"], strict=True)) for each in patients]
    for own in visits:
        for timepoint, visit in own:
            product.upload(timepoint, visit)
    intakes = work_off(product, count)
    for own in visits:
        lesions: list[int] = []
        for timepoint, visit in own:
            lesions = product.draw(timepoint, product.confirm_scan(timepoint), visit, lesions)
    return intakes, work_off(product, count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=12)
    parser.add_argument("--folder", type=Path, help="keeps what is generated, for the next run")
    options, totals = parser.parse_args(), []
    with kept_in(options.folder) as folder:
        patients = simulated_patients(folder, options.patients)
        for count in (1, 2):
            with served(folder, workers=0) as product:
                intakes, rest = time_workers(product, count, patients)
            totals.append(intakes + rest)
            print(f"With {count}: intakes {intakes:.1f} s, masks and features {rest:.1f} s", flush=True)
    print(f"Two workers are {totals[0] / totals[1]:.2f}× as fast as one")


if __name__ == "__main__":
    main()
