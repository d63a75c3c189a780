"""Twenty people browse while the workers take in patients: python -m benchmarks.browsing [--users N]

Each opens a page or a run of slices, polls as an open page does, and pauses for up to two seconds.
"""

import argparse
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.patients import simulated_patients
from benchmarks.product import PASSWORD, TRAINING_PATIENTS, kept_in, served
from benchmarks.web import Session, tab_pages

LONGEST_PAUSE_SECONDS = 2


def browse(
    session: Session, tabs: list[str], seed: int, done: threading.Event
) -> tuple[list[float], list[str]]:
    """The seconds that each request took, and those that failed."""
    choose, seconds, errors = random.Random(seed), [], []
    while not done.wait(choose.uniform(0, LONGEST_PAUSE_SECONDS)):
        number = choose.randint(1, TRAINING_PATIENTS)
        of_patient = [
            f"/trials/1/patients/{number}/",
            f"/trials/1/timepoints/{number}/",
            f"/api/v1/trials/1/records/scans/{number}/slices?count=8",
        ]
        for path in (choose.choice(choose.choice([tabs, of_patient])), "/trials/1/activity.json"):
            try:
                seconds.append(session.seconds(path))
            except OSError as error:
                errors.append(f"{path}: {error}")
    return seconds, errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=20)
    parser.add_argument("--patients", type=int, default=6)
    parser.add_argument("--folder", type=Path, help="keeps what is generated, for the next run")
    options, done = parser.parse_args(), threading.Event()
    with (
        kept_in(options.folder) as folder,
        served(folder) as product,
        ThreadPoolExecutor(options.users) as pool,
    ):
        patients = simulated_patients(folder, options.patients)
        sessions = [Session(product.server.url) for _ in range(options.users)]
        for session in sessions:
            session.sign_in("owner", PASSWORD)
        tabs, started = tab_pages(sessions[0]), time.monotonic()
        users = [pool.submit(browse, session, tabs, seed, done) for seed, session in enumerate(sessions)]
        try:
            product.predict(patients)
        finally:
            done.set()
        seconds = [each for user in users for each in user.result()[0]]
        errors = [each for user in users for each in user.result()[1]]
        errors += [line for line in product.server.output.splitlines() if "Traceback" in line]
        elapsed = time.monotonic() - started
    median, slow, slowest = 1000 * np.percentile(seconds, [50, 95, 100])
    print(f"{options.users} users, {len(seconds)} requests in {elapsed:.0f} s, {len(errors)} errors")
    print(f"Median {median:.0f} ms, 95th percentile {slow:.0f} ms, slowest {slowest:.0f} ms")
    if errors:
        raise SystemExit("\n".join(errors))


if __name__ == "__main__":
    main()
