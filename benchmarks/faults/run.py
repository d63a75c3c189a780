"""One run: start, work under faults, settle, check."""

import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.faults.clients import Clients
from benchmarks.faults.installation import Installation
from tests.server import wait_until

if TYPE_CHECKING:
    from benchmarks.faults.injecting import Faults

WORKERS = 3
SETTLING_SECONDS = 240


def run(folder: Path, setup: str, jobs: int, rounds: int, seed: int) -> int:
    started = time.monotonic()
    with ExitStack() as stack:
        installation = Installation(folder, setup, stack)
        found = ["The run did not finish."]
        try:
            found = _exercise(installation, jobs, rounds, seed)
        finally:
            if found:
                print("The processes' log:", installation.log.read_text(), sep="\n", file=sys.stderr)
    print(*found, f"{len(found)} problems, in {time.monotonic() - started:.0f} s.", sep="\n")
    return bool(found)


def _exercise(installation: Installation, jobs: int, rounds: int, seed: int) -> list[str]:
    # These need Django, which the installation has only now set up.
    from benchmarks.faults import checks
    from benchmarks.faults.injecting import PROBE, Faults
    from trialweb.accounts.models import User
    from trialweb.api.services import create_token
    from trialweb.jobs.models import Job
    from trialweb.trials.roles import Right
    from trialweb.trials.services import create_trial

    if not installation.has_own_disk:
        print("This system allows no private mount, so the disk is not filled.")
    installation.wait_for_web()
    manager = User.objects.create_user("manager")
    trial = create_trial(manager, name="Faults")
    token = create_token(manager, trial, name="Clients", days=1, scopes=[Right.ENTER, Right.READ])
    clients = Clients(f"{installation.url}/api/v1/trials/{trial.pk}", token)
    faults = Faults(installation, clients, trial, seed)
    with installation.working(WORKERS):
        PROBE.enqueue(trial, checks.CRASHER, act=checks.CRASHER)
        staged = [faults.add_probe(act).pk for act in ("dies while storing", "outlives its lease")]
        _work_under_faults(faults, jobs, rounds)
        wait_until(checks.is_settled, SETTLING_SECONDS, "the jobs to end")
    kinds = Counter(Job.objects.values_list("kind", flat=True))
    again = Counter(Job.objects.filter(attempt__gt=1).values_list("kind", flat=True))
    print(f"{kinds.total()} jobs: {dict(kinds)}\nRun more than once: {dict(again)}")
    print(f"Workers killed: {installation.workers_killed}. Answers: {dict(clients.answers)}")
    print(f"Acknowledged: {clients.uploads.total()} uploads, {len(clients.measurements)} measurements.")
    untried = [f"untried: no {kind} job ran" for kind in ("intake", "segment", "features") if not kinds[kind]]
    untried += [f"untried: {job} ran once" for job in Job.objects.filter(pk__in=staged, attempt=1)]
    return [*untried, *checks.problems(clients, faults.probes), *checks.blind_spots(clients, faults.probes)]


def _work_under_faults(faults: "Faults", jobs: int, rounds: int) -> None:
    clients, plan = faults.clients, faults.available() * rounds
    faults.random.shuffle(plan)
    with ThreadPoolExecutor() as pool:
        work = [pool.submit(clients.repeat, each, 0.5) for each in (clients.type_a_size, clients.read_a_scan)]
        try:
            for done, fault in enumerate(plan, 1):
                while len(faults.probes) < jobs * done / len(plan):
                    faults.add_probe()
                print(f"{fault.__name__.replace('_', ' ')}: {fault()}", flush=True)
                faults.let_work_resume()
            wait_until(lambda: clients.scans_read, SETTLING_SECONDS, "a scan to be measured")
        finally:
            clients.stopping.set()
    for each in work:
        each.result()
