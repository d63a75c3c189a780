"""trialweb as a user starts it: a real process, with real workers."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

MANAGE = Path(__file__).parents[1] / "manage.py"


def wait_until(condition, seconds, what):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up after {seconds} s waiting for {what}"
        time.sleep(0.1)
    return result


@dataclass
class Server:
    process: subprocess.Popen
    data_dir: Path
    log: Path

    @property
    def output(self):
        return self.log.read_text()

    @property
    def url(self):
        """Where it listens, which behind a proxy is not the address that users see."""
        return re.search(r"http://127\.0\.0\.1:\d+", self.output)[0]

    def password(self, username):
        return re.search(rf"{username} +(\S+)", self.output)[1]


def environment(data_dir, **settings):
    ours = ("DJANGO_SETTINGS_MODULE", "TRIALWEB_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    own = {f"TRIALWEB_{name}": str(value) for name, value in {"DATA_DIR": data_dir, **settings}.items()}
    return inherited | own


@cache
def _migrated():
    folder = tempfile.TemporaryDirectory(prefix="trialweb-migrated-")
    done = run_command(folder.name, "migrate", "--skip-checks")
    assert done.returncode == 0, done.stderr
    return folder


def copy_empty_database(data_dir):
    """Spares a new data folder the seconds that migrating takes."""
    data_dir.mkdir(mode=0o700)
    shutil.copy(Path(_migrated().name, "trialweb.sqlite3"), data_dir)


@contextmanager
def running(folder, command, *arguments, launcher=(MANAGE,), variables=None, **settings):
    """Run `trialweb serve` or `trialweb demo` on a free port, with its data in `folder`."""
    data_dir, log = folder / "data", folder / "server.log"
    if not data_dir.exists() and "DATABASE_URL" not in settings:
        copy_empty_database(data_dir)
    if command == "serve" and "--workers" not in arguments:
        arguments += ("--workers", "1")
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, *launcher, command, "--port", "0", *arguments],
            env=environment(data_dir, **settings) | (variables or {}),
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    server = Server(process, data_dir, log)
    try:
        wait_until(lambda: "trialweb is at" in server.output or process.poll() is not None, 180, "the server")
        assert process.poll() is None, server.output
        yield server
    except Exception:
        lines = [line for line in server.output.splitlines() if not line.startswith("import time:")]
        print("The server's log ends:", *lines[-60:], sep="\n")
        raise
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()


def run_command(data_dir, *arguments, **settings):
    """Run a `trialweb` command that ends by itself."""
    command, variables = [sys.executable, MANAGE, *arguments], environment(data_dir, **settings)
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120, check=False)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
