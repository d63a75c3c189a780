"""Install trialweb as a user would, and use it from an empty folder: python -m benchmarks.install

It installs the last commit, as a wheel and from the repository's git URL, with no constraints.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.web import Session, tab_pages
from tests.server import Server, environment, wait_until

SOURCE = f"git+{Path(__file__).resolve().parents[1].as_uri()}"
# 50 mm to 30 mm is a partial response.
MEASUREMENTS = """subject,visit,date,lesion,role,diameter_mm
A,baseline,2024-01-05,T1,target,50
A,week 8,2024-03-06,T1,target,30
"""


def pip(python: str | Path, *arguments: str | Path) -> None:
    subprocess.run([python, "-m", "pip", "--quiet", *arguments], check=True)


def variables(folder: Path) -> dict[str, str]:
    """Nothing may be found in the checkout, and the default data folder is not the user's own."""
    inherited = environment("") | {"HOME": str(folder)}
    return {name: value for name, value in inherited.items() if name != "PYTHONPATH"}


@contextmanager
def demo(trialweb: Path, folder: Path) -> Iterator[Server]:
    command = [trialweb, "demo", "--port", "0", "--trials", "ct", "--patients", "2", "--workers", "1"]
    log = folder.with_suffix(".log")
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=folder, env=variables(folder), stdout=output, stderr=output)
    server = Server(process, folder / ".trialweb", log)
    try:
        wait_until(lambda: "trialweb is at" in server.output or process.poll() is not None, 300, "the demo")
        assert process.poll() is None, "the demo stopped"
        yield server
    except Exception:
        print(server.output)
        raise
    finally:
        process.terminate()
        process.wait()


def check_demo(trialweb: Path, folder: Path) -> str:
    with demo(trialweb, folder) as server:
        session = Session(server.url)
        session.sign_in("demo-coordinator", server.password("demo-coordinator"))
        wait_until(lambda: time.sleep(1) or _has_used_everything(session), 600, "the jobs")
        pages = {path: session.read(path).decode() for path in tab_pages(session)}
        assets = set(re.findall(r'"(/static/[^"]+)"', "".join(pages.values())))
        assert assets and all(session.read(path) for path in assets)
        kinds = sorted({job["kind"] for job in _jobs(session, "succeeded")})
    return f"{len(pages)} pages, {len(assets)} static files, jobs: {', '.join(kinds)}"


def _jobs(session: Session, state: str) -> list[dict]:
    return session.json(f"/api/v1/trials/1/jobs?state={state}")["items"]


def _has_used_everything(session: Session) -> bool:
    """These need the DICOM libraries, pyradiomics and, for the second patient, every packaged network."""
    failed = _jobs(session, "failed")
    assert not failed, json.dumps(failed)
    return {"features", "cascade", "track"} <= {job["kind"] for job in _jobs(session, "succeeded")}


def check_file_command(trialweb: Path, folder: Path) -> None:
    (folder / "measurements.csv").write_text(MEASUREMENTS)
    command = [trialweb, "assess", "measurements.csv", "--out", "results"]
    subprocess.run(command, cwd=folder, env=variables(folder), check=True, stdout=subprocess.DEVNULL)
    assert re.search(r"\bPR\b", (folder / "results/visits.csv").read_text())


def check(base: str, routes: dict[str, str | Path], scratch: Path, *, share: bool) -> None:
    name = subprocess.check_output([base, "--version"], text=True).strip()
    programs = scratch / "environment/bin"
    for index, (route, requirement) in enumerate(routes.items()):
        if share and index:
            pip(programs / "python", "uninstall", "--yes", "trialweb")
        else:
            subprocess.run([base, "-m", "venv", "--clear", programs.parent], check=True)
        pip(programs / "python", "install", requirement)
        (folder := scratch / route).mkdir()
        seen = check_demo(programs / "trialweb", folder)
        check_file_command(programs / "trialweb", folder)
        print(f"{name}, {route}: {seen}; assess", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="*", default=[sys.executable], help="by default this one")
    parser.add_argument("--share", action="store_true", help="keep the wheel's dependencies for the git URL")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as wheels:
        pip(sys.executable, "wheel", "--no-deps", "--wheel-dir", wheels, SOURCE)
        (wheel,) = Path(wheels).glob("*.whl")
        print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB", flush=True)
        for base in options.pythons:
            with tempfile.TemporaryDirectory() as scratch:
                check(base, {"wheel": wheel, "git": SOURCE}, Path(scratch), share=options.share)


if __name__ == "__main__":
    main()
