"""Time the demo from a cold start, then each of its pages and tables: python -m benchmarks.demo"""

import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.web import Session
from tests.server import running, wait_until

PAGES = ["", "patients/1/", "timepoints/1/", "compare/", "models/", "jobs/", "audit/"]
TABLES = ["patients", "measurements", "calls", "endpoints", "features", "predictions", "accuracy"]
PATHS = [f"/trials/1/{page}" for page in PAGES] + [f"/api/v1/trials/1/{name}" for name in TABLES]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        started = time.monotonic()

        def report(what: str) -> None:
            print(f"{what:<44}{time.monotonic() - started:6.1f} s")

        # Given a data folder, the server makes its own database, as it does for a user.
        Path(folder, "data").mkdir()
        with running(Path(folder), "demo") as server:
            session = Session(server.url)
            report("First page")
            session.sign_in("demo-coordinator", server.password("demo-coordinator"))
            # Asked about as often as an open page would.
            wait_until(lambda: time.sleep(1) or _predictions(session, 1), 600, "a prediction")
            report("First predictions")
            wait_until(lambda: time.sleep(1) or _is_done(session, 1), 600, "the CT trial")
            report("CT trial done")
            wait_until(lambda: time.sleep(1) or _is_done(session, 3), 600, "the ultrasound trial")
            report("Ultrasound trial done")
            print(f"{'Full export':<44}{session.seconds('/api/v1/trials/1/export.zip'):6.1f} s")
            for path in PATHS:
                median = statistics.median(session.seconds(path) for _ in range(9))
                print(f"{path:<44}{1000 * median:6.0f} ms")
        size = sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())
        print(f"{'Data folder':<44}{size / 1e6:6.0f} MB")


def _predictions(session: Session, trial: int) -> list[dict]:
    return session.json(f"/api/v1/trials/{trial}/predictions")["items"]


def _is_done(session: Session, trial: int) -> bool:
    if session.json(f"/trials/{trial}/activity.json")["unfinished"]:
        return False
    return not any(row["stale"] for row in _predictions(session, trial))


if __name__ == "__main__":
    main()
