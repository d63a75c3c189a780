"""Every page and API list, and a full export, on 2,000 patients × 10 visits × 5 lesions.

python -m benchmarks.scale [--patients N] [--folder FOLDER] [--build-only]

The trial is imported from generated tables and served by `trialweb serve`. A FOLDER is kept, and reused.
A copy of it then becomes a central review, and is timed for its manager and for a blinded reader.
"""

import argparse
import csv
import shutil
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from benchmarks.web import Session, tab_pages
from tests.server import run_command, running, wait_until

VISITS, ORGANS, FEATURES = 10, ("liver", "liver", "lung", "lung", "adrenal"), 20
PASSWORD = "a benchmark's own"
REQUESTS = 20
NEW_TRIAL = f"""
from trialweb.accounts.models import User
from trialweb.trials.services import create_trial
create_trial(User.objects.create_user("owner", password={PASSWORD!r}), name="Large")
"""
TRAIN = """
from trialweb.predictions.design import Design
from trialweb.predictions.services import request_training
from trialweb.trials.models import Trial
trial = Trial.objects.get()
for design in Design.of("auto", features="imported", covariates=["age"]), Design.of("size-change"):
    request_training(trial.memberships.get().user, trial, design)
"""
CENTRAL_REVIEW = f"""
from trialweb.accounts.models import User
from trialweb.review.assignments import assign
from trialweb.review.queries import raise_query
from trialweb.trials.models import Trial
from trialweb.trials.services import add_member
Trial.objects.update(central_review=True, readers_per_patient=2)
trial, owner = Trial.objects.get(), User.objects.get()
patients = list(trial.patients.all())
for seat in "first", "second":
    reader = User.objects.create_user(seat, password={PASSWORD!r})
    add_member(owner, trial, reader, role="reader")
    assign(owner, patients, reader, seat)
for patient in patients[::4]:
    raise_query(owner, patient, text="Please check the start of treatment.")
"""
REVIEW_PAGES = ["", "activity.json", "patients/", "patients/1/", "jobs/", "queries/"]
MANAGERS_PAGES = ["assignments/", "adjudications/", "readers/", "schedule/", "audit/", "members/", "scans/"]


def write_tables(folder: Path, patients: int, seed: int = 0) -> list[Path]:
    """A hidden sensitivity drives shrinkage, regrowth, survival and one feature. Sites record a call too."""
    random = np.random.default_rng(seed)
    tables: dict[str, list[list[object]]] = {
        "patients": [["patient", "site", "arm", "treatment_start", "death_date", "last_alive_date", "age"]],
        "measurements": [["patient", "visit", "date", "lesion", "role", "organ", "nodal", "diameter_mm"]],
        "calls": [["patient", "visit", "date", "criteria", "response"]],
        "features": [["patient", *(f"feature_{number}" for number in range(FEATURES))]],
    }
    for number in range(patients):
        code, sensitivity = f"P{number:05}", random.normal(0.3 * (number % 2))
        start = date(2012, 1, 1) + timedelta(int(random.integers(500)))
        end = start + timedelta(56 * VISITS + int(random.exponential(200 * np.exp(sensitivity / 2))))
        fate = [end, ""] if random.random() < 0.6 else ["", end]
        tables["patients"].append(
            [code, f"Site {number % 20}", "AB"[number % 2], start, *fate, random.integers(30, 85)]
        )
        tables["features"].append([code, sensitivity + random.normal(), *random.normal(size=FEATURES - 1)])
        sizes, regrowth = random.uniform(15, 60, len(ORGANS)), 0.06 * np.exp(random.normal(-sensitivity, 0.6))
        for visit in range(VISITS):
            name, day = (f"Week {8 * visit}", 56 * visit) if visit else ("Baseline", -7)
            scale = min(np.exp(-0.2 * max(sensitivity + 0.5, 0) * visit) + np.expm1(regrowth * visit), 4)
            place = [code, name, start + timedelta(day)]
            for lesion, (organ, size) in enumerate(zip(ORGANS, sizes, strict=True), 1):
                diameter = max(round(size * scale * random.lognormal(0, 0.04), 1), 5)
                tables["measurements"].append([*place, f"T{lesion}", "target", organ, "no", diameter])
            if visit:
                tables["calls"].append(
                    [*place, "RECIST 1.1", "PD" if scale > 1.2 else "PR" if scale < 0.7 else "SD"]
                )
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    return [folder / f"{name}.csv" for name in tables]


def build(folder: Path, patients: int) -> None:
    importing = ("import", *write_tables(folder, patients), "--trial", "Large", "--user", "owner")
    for arguments in (("migrate",), ("shell", "-c", NEW_TRIAL), importing, ("shell", "-c", TRAIN)):
        done = run_command(folder / "data", *arguments)
        assert done.returncode == 0, done.stdout + done.stderr


def paths(session: Session) -> list[str]:
    """The pages that the trial's navigation reaches and some below them, and every list of the API."""
    below = [
        "patients/1/",
        "models/1/",
        "models/1/report/",
        "models/new/",
        "feature-sets/",
        "patients/?page=10",
    ]
    routes = session.json("/api/v1/openapi.json")["paths"]
    lists = [
        path.replace("{trial_id}", "1")
        for path, operations in routes.items()
        if "get" in operations
        and not any(
            each["in"] == "query" and each.get("required") for each in operations["get"]["parameters"]
        )
    ]
    tables = [f"/api/v1/trials/1/{table['name']}" for table in session.json("/api/v1/trials/1")["tables"]]
    pages = [*tab_pages(session), *(f"/trials/1/{page}" for page in below)]
    return list(
        dict.fromkeys([*pages, *(path for path in lists if "{" not in path and "." not in path), *tables])
    )


def is_idle(session: Session) -> bool:
    """For longer than the sweep takes to find more work."""
    return not any(time.sleep(2) or session.json("/trials/1/activity.json")["unfinished"] for _ in range(3))


def measure(session: Session, paths: list[str]) -> None:
    print(f"{'ms':<52}{'first':>7}{'median':>8}{'95th':>7}")
    for path in paths:
        first, *others = (1000 * session.seconds(path) for _ in range(REQUESTS + 1))
        print(f"{path:<52}{first:7.0f}{np.median(others):8.0f}{np.percentile(others, 95):7.0f}", flush=True)


def signed_in(url: str, username: str) -> Session:
    session = Session(url)
    session.sign_in(username, PASSWORD)
    return session


def measure_trial(folder: Path) -> None:
    with running(folder, "serve", "--workers", "2") as server:
        session, started = signed_in(server.url, "owner"), time.monotonic()
        wait_until(lambda: is_idle(session), 1200, "the workers")
        print(f"Models trained and digests made in {time.monotonic() - started:.0f} s")
        measure(session, paths(session))
        print(f"Full export: {session.seconds('/api/v1/trials/1/export.zip'):.1f} s")


def measure_review(folder: Path) -> None:
    done = run_command(folder / "data", "shell", "-c", CENTRAL_REVIEW)
    assert done.returncode == 0, done.stdout + done.stderr
    with running(folder, "serve", "--workers", "2") as server:
        manager = signed_in(server.url, "owner")
        wait_until(lambda: is_idle(manager), 1200, "the workers")
        print("The manager of a central review")
        measure(manager, ["/", *(f"/trials/1/{page}" for page in REVIEW_PAGES + MANAGERS_PAGES)])
        print("A blinded reader who has every patient")
        measure(signed_in(server.url, "first"), ["/", *(f"/trials/1/{page}" for page in REVIEW_PAGES)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=2000)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--build-only", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        folder.mkdir(exist_ok=True)
        if not (folder / "data").exists():
            build(folder, options.patients)
        if options.build_only:
            return
        measure_trial(folder)
        shutil.copytree(folder / "data", Path(scratch, "review/data"))
        measure_review(Path(scratch, "review"))


if __name__ == "__main__":
    main()
