"""A small demo, and one that was killed part way and has finished since."""

import shutil
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.server import MANAGE, running, wait_until
from tests.system.visitor import PASSWORD, Visitor

# The fewest that leave enough patients with a known outcome to train on.
PATIENTS = 26
ACCOUNTS = ("demo-coordinator", "demo-reader", "demo-statistician")


def demo(folder, *trials, **options):
    return running(folder, "demo", "--trials", "ct", *trials, "--patients", str(PATIENTS), **options)


def coordinator(server):
    return Visitor(server).sign_in("demo-coordinator", server.password("demo-coordinator"))


def table(visitor, name, trial=1):
    page = visitor.json(f"/api/v1/trials/{trial}/{name}?limit=10000")
    rows = page["items"]
    while page["next"]:
        page = visitor.json(f"/api/v1/trials/{trial}/{name}?limit=10000&offset={len(rows)}")
        rows += page["items"]
    return rows


def wait_for_patients(visitor, count):
    wait_until(lambda: len(table(visitor, "patients")) >= count or time.sleep(0.5), 120, f"{count} patients")


def wait_for_predictions(visitor):
    def finished():
        time.sleep(0.5)
        activity = visitor.json("/trials/1/activity.json")
        assert not activity["failed"], "a job failed"
        rows = [] if activity["unfinished"] else table(visitor, "predictions")
        return rows and not any(row["stale"] for row in rows)

    wait_until(finished, 240, "the demo to finish")


@dataclass
class FinishedDemo:
    """`passwords` are those first printed for ACCOUNTS. The reader's has since become PASSWORD."""

    data_dir: str
    passwords: list[str]
    interrupted_at: int
    output: str

    @classmethod
    def make(cls, folder):
        with demo(folder, JOB_LEASE_SECONDS=10) as first:
            visitor, passwords = coordinator(first), [first.password(account) for account in ACCOUNTS]
            wait_for_patients(visitor, 8)
            interrupted_at = len(table(visitor, "patients"))
            new = {"old_password": passwords[1], "new_password1": PASSWORD, "new_password2": PASSWORD}
            Visitor(first).sign_in(ACCOUNTS[1], passwords[1]).submit("/accounts/password/", **new)
            first.process.kill()
        with demo(folder, launcher=("-X", "importtime", MANAGE)) as second:
            wait_for_predictions(coordinator(second))
        return cls(str(second.data_dir), passwords, interrupted_at, second.output)

    @contextmanager
    def copy(self):
        with tempfile.TemporaryDirectory(prefix="trialweb-system-") as name:
            shutil.copytree(self.data_dir, Path(name, "data"))
            yield Path(name)
