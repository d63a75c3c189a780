"""A served trial with a locked model, worked on by REST as a site's program and a reader would."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import httpx

from benchmarks.patients import Patient, Visit, small_patients
from tests.server import Server, run_command, running

CORES = len(os.sched_getaffinity(0))
# Cores are shared out by process.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"),
    "1",
)
PASSWORD = "a benchmark's own"
TRAINING_PATIENTS = 22
POLL_SECONDS, PATIENCE_SECONDS = 0.25, 1800
# It streams an upload, where requests would copy it in memory on the cores that are being timed.
CLIENT = httpx.Client(timeout=300, follow_redirects=True, trust_env=False)
NEW_TRIAL = f"""
from trialweb.accounts.models import User
from trialweb.api.services import create_token
from trialweb.predictions.design import Design
from trialweb.predictions.refresh import add_predictor
from trialweb.trials.changes import worker_change
from trialweb.trials.roles import Right
from trialweb.trials.services import create_trial
owner = User.objects.create_user("owner", password={PASSWORD!r})
trial = create_trial(owner, name="Benchmark")
with worker_change(trial) as change:
    add_predictor(change, trial, Design.of("auto"), paused=True)
scopes = [Right.ENTER, Right.READ, Right.TRAIN, Right.EXPORT]
print(create_token(owner, trial, name="Benchmark", days=365, scopes=scopes))
"""
ORGANS = ("Liver", "Peritoneum", "Adrenal gland")
VISITS = [
    {"name": "Baseline", "kind": "baseline", "date": "2025-02-24"},
    {"name": "Week 8", "date": "2025-04-28"},
]


@dataclass
class Product:
    server: Server
    token: str

    def call(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        url, headers = f"{self.server.url}/api/v1/trials/1/{path}", {"Authorization": f"Bearer {self.token}"}
        response = CLIENT.request(method, url, json=body, headers=headers, **options)
        assert not response.is_error, f"{method} {path}: {response.text}"
        return response.json() if "json" in response.headers["Content-Type"] else response.content

    def predict(self, patients: list[Patient]) -> None:
        """From their files to a prediction for each."""
        self.enter_all(patients)
        self.wait_for_jobs()
        wait(lambda: not self.call("GET", "models/1")["stale"])
        scored = {row["patient"] for row in self.call("GET", "predictions?limit=1000")["items"]}
        assert scored >= {each["code"] for each in patients}, self.call("GET", "models/1")["left_out"]

    def warm_up(self, patient: Patient) -> None:
        """Small patients first, enough that every worker has loaded its libraries."""
        small = small_patients(self.server.log.parent, first=2 * TRAINING_PATIENTS)
        self.predict([*islice(small, 3), patient])

    def enter_all(self, patients: list[Patient]) -> None:
        with ThreadPoolExecutor(CORES + 1) as pool:
            list(pool.map(self.enter, patients))

    def enter(self, patient: Patient, **outcome: Any) -> None:
        visits = self.add_patient(patient["code"], **outcome)
        jobs = [self.upload(each, visit) for each, visit in zip(visits, patient["visits"], strict=True)]
        lesions: list[int] = []
        for timepoint, job, visit in zip(visits, jobs, patient["visits"], strict=True):
            self.wait_for_job(job)
            lesions = self.draw(timepoint, self.confirm_scan(timepoint), visit, lesions)

    def add_patient(self, code: str, **outcome: Any) -> list[int]:
        """Returns the ids of their visits."""
        added = self.call(
            "POST", "records/patients", {"code": code, "treatment_start": "2025-03-03", **outcome}
        )
        return [
            self.call("POST", f"records/patients/{added['id']}/timepoints", each)["id"] for each in VISITS
        ]

    def upload(self, timepoint: int, visit: Visit) -> int:
        with Path(visit["study"]).open("rb") as file:
            return self.call("POST", f"records/timepoints/{timepoint}/studies", files={"file": file})["id"]

    def confirm_scan(self, timepoint: int) -> int:
        scans = self.call("GET", f"records/scans?timepoint={timepoint}")["items"]
        scan = max(scans, key=lambda each: each["proposed_phase"] == "portal-venous")["id"]
        return self.call("POST", f"records/scans/{scan}/phase", {"phase": "portal-venous"})["id"]

    def draw(self, timepoint: int, scan: int, visit: Visit, lesions: list[int]) -> list[int]:
        """New lesions, unless `lesions` are given."""
        path = f"records/timepoints/{timepoint}/{'findings' if lesions else 'lesions'}"
        new: list[dict[str, Any]] = [{"role": "target", "organ": organ} for organ in ORGANS]
        subjects = [{"lesion": each} for each in lesions] if lesions else new
        return [
            self.call("POST", path, {"scan": scan, "long_axis": line, **subject})["lesion"]
            for line, subject in zip(visit["lines"], subjects, strict=False)
        ]

    def wait_for_job(self, job: int) -> None:
        wait(lambda: self.call("GET", f"jobs/{job}")["finished_at"])

    def wait_for_jobs(self) -> None:
        wait(lambda: not any(self._jobs(state)["count"] for state in ("queued", "running", "queued")))
        failed = self._jobs("failed")
        assert not failed["count"], failed

    def _jobs(self, state: str) -> Any:
        return self.call("GET", f"jobs?state={state}&limit=1")

    def workers(self) -> list[int]:
        tasks = Path(f"/proc/{self.server.process.pid}/task").iterdir()
        return [int(pid) for task in tasks for pid in (task / "children").read_text().split()]

    def cpu_seconds(self) -> float:
        """Of the web server, its workers and this client."""
        files = (Path(f"/proc/{pid}/stat") for pid in (self.server.process.pid, *self.workers()))
        ticks = sum(
            int(each) for file in files for each in file.read_text().rpartition(")")[2].split()[11:15]
        )
        return ticks / os.sysconf("SC_CLK_TCK") + time.process_time()

    def timed(self, work: Callable[[], object]) -> dict[str, float]:
        os.sync()
        wall, cpu = time.perf_counter(), self.cpu_seconds()
        work()
        return {"wall": time.perf_counter() - wall, "cpu": self.cpu_seconds() - cpu}


def wait(condition: Callable[[], object]) -> None:
    """Asks less often as time passes, since asking takes cores from the workers."""
    started = time.monotonic()
    while not condition():
        waited = time.monotonic() - started
        assert waited < PATIENCE_SECONDS, "gave up waiting for the workers"
        time.sleep(max(POLL_SECONDS, waited / 30))


@contextmanager
def served(folder: Path, workers: int = CORES) -> Iterator[Product]:
    """A fresh copy of the trial that is kept in `folder`, which is built if it is not there."""
    if not (folder / "trial/token").exists():
        _build(folder / "trial")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        shutil.copytree(folder / "trial/data", Path(scratch, "data"))
        with running(Path(scratch), "serve", "--workers", str(workers)) as server:
            yield Product(server, (folder / "trial/token").read_text())


def _build(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for arguments in (("migrate",), ("shell", "-c", NEW_TRIAL)):
        done = run_command(folder / "data", *arguments)
        assert done.returncode == 0, done.stdout + done.stderr
    with running(folder, "serve") as server, ThreadPoolExecutor(4) as pool:
        product = Product(server, done.stdout.split()[-1])
        # The outcomes are arbitrary: only the model's speed is looked at.
        entered = [
            pool.submit(product.enter, patient, pfs_days=(100, 400)[number % 2], pfs_event=True)
            for number, patient in enumerate(islice(small_patients(folder), TRAINING_PATIENTS))
        ]
        for each in entered:
            each.result()
        product.wait_for_jobs()
        product.call("POST", "models/1/resume")
        wait(lambda: not product.call("GET", "models/1")["stale"])
        model = product.call("GET", "models/1")
        assert model["model_id"], model
        product.call("POST", "models/1/lock", {"model_id": model["model_id"]})
        product.wait_for_jobs()
    (folder / "token").write_text(product.token)


@contextmanager
def kept_in(folder: Path | None) -> Iterator[Path]:
    """Where generated patients and the trained trial go: `folder`, to use them again, or a temporary one."""
    with tempfile.TemporaryDirectory() as scratch:
        (folder := folder or Path(scratch)).mkdir(parents=True, exist_ok=True)
        yield folder.resolve()
