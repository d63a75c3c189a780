"""Throwaway PostgreSQL and Redis servers, on free loopback ports."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import boto3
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
def s3_server():
    """Yields the environment variables that lead trialweb to an empty bucket. Nothing is saved."""
    port = free_port()
    variables = {
        "TRIALWEB_STORAGE_URL": "s3://trialweb/files",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "trialweb",
        "AWS_SECRET_ACCESS_KEY": secrets.token_hex(),
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with _serving(command, lambda: socket.create_connection(("127.0.0.1", port)).close(), **quiet):
        s3_client(variables).create_bucket(Bucket="trialweb")
        yield variables


def s3_client(variables):
    return boto3.client(
        "s3",
        endpoint_url=variables["AWS_ENDPOINT_URL"],
        aws_access_key_id=variables["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=variables["AWS_SECRET_ACCESS_KEY"],
        region_name=variables["AWS_DEFAULT_REGION"],
    )


@contextmanager
def _serving(command, connect, **options):
    def answers():
        assert process.poll() is None, f"{command[0]} ended"
        try:
            connect()
        except (psycopg.OperationalError, redis.ConnectionError, ConnectionError):
            return False
        return True

    with subprocess.Popen(command, **options) as process:
        try:
            wait_until(answers, 30, command[0])
            yield process
        finally:
            process.send_signal(signal.SIGINT)
