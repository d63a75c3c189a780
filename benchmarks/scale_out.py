"""Two workers against one, on the same patients: python -m benchmarks.scale_out [--patients N]

The studies are uploaded with no worker running. Then workers that have loaded their libraries are timed until
the queue is empty: once for the intakes, and once for the masks and features.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from benchmarks.patients import Patient, simulated_patients
from benchmarks.product import ONE_THREAD, Product, kept_in, served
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


def work_off(product: Product, count: int) -> float:
    """The seconds that so many workers, their libraries loaded, take to empty the queue."""
    variables = environment(product.server.data_dir) | ONE_THREAD
    variables["DJANGO_SETTINGS_MODULE"] = "trialweb.settings"
    command, pipe = [sys.executable, "-c", WARM_WORKER], subprocess.PIPE
    workers = [subprocess.Popen(command, env=variables, stdin=pipe, stdout=pipe) for _ in range(count)]

    def work() -> None:
        for worker in workers:
            assert worker.stdin
            worker.stdin.close()
        product.wait_for_jobs()

    try:
        assert all(worker.stdout and worker.stdout.readline() for worker in workers)
        return product.timed(work)["wall"]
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
    parser.add_argument("--patients", type=int, default=6)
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
