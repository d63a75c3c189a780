"""Throwaway PostgreSQL and Redis servers, on free loopback ports."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import redis

from tests.server import free_port, wait_until


def postgresql_programs():
    """The folder that holds initdb and postgres, or None."""
    folders = [Path(found).parent for found in [shutil.which("initdb")] if found]
    if shutil.which("pg_config"):
        folders.append(Path(subprocess.getoutput("pg_config --bindir")))
    folders += sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return next(
        (each for each in folders if (each / "initdb").exists() and (each / "postgres").exists()), None
    )


@contextmanager
def postgresql():
    with postgresql_cluster() as (url, serving), serving():
        yield url


@contextmanager
def postgresql_cluster():
    """Its URL, and a function that serves it, as often as needed."""
    programs, port, password = postgresql_programs(), free_port(), secrets.token_hex()
    url = f"postgresql://trialweb:{password}@127.0.0.1:{port}/postgres"
    with tempfile.TemporaryDirectory(prefix="trialweb-postgresql-") as folder:
        Path(folder, "password").write_text(password)
        options = {"cwd": folder, "stdout": subprocess.DEVNULL}
        # PostgreSQL refuses to run as root.
        if os.geteuid() == 0:
            options["user"] = "nobody"
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, "nobody")
        create = "-D data -U trialweb --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync"
        subprocess.run([programs / "initdb", *create.split()], check=True, **options)
        serve = f"-D data -h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off"
        command = [programs / "postgres", *serve.split()]
        yield url, lambda: _serving(command, lambda: psycopg.connect(url).close(), **options)


@contextmanager
def redis_server(folder, port):
    """Nothing is saved, so stopping it loses every message."""
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    client = redis.Redis("127.0.0.1", port)
    with client, _serving(command, client.ping, cwd=folder, stdout=subprocess.DEVNULL) as process:
        yield process


@contextmanager
def _serving(command, connect, **options):
    def answers():
        assert process.poll() is None, f"{command[0]} ended"
        try:
            connect()
        except (psycopg.OperationalError, redis.ConnectionError):
            return False
        return True

    with subprocess.Popen(command, **options) as process:
        try:
            wait_until(answers, 30, command[0])
            yield process
        finally:
            process.send_signal(signal.SIGINT)
