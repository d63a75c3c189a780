"""docker/compose.yaml without Docker: Compose resolves the file, and its services run as plain processes."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from ruamel.yaml import YAML

from tests.server import MANAGE, environment, free_port

DOCKER = MANAGE.parent / "docker"
PROGRAMS = {"trialweb": [sys.executable, str(MANAGE)], "python": [sys.executable]}


def configured(folder, host="trials.example.org", **more):
    """A copy of docker/, set up as the manual says."""
    copy = shutil.copytree(DOCKER, folder / "docker", ignore=shutil.ignore_patterns(".env", "certificates"))
    subprocess.run([copy / "make-env.sh", host, "internal"], check=True, capture_output=True)
    with (copy / ".env").open("a") as file:
        file.writelines(f"{name}={value}\n" for name, value in more.items())
    return copy


def compose_config(docker):
    bare = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    command = ["docker-compose", "-f", "compose.yaml", "config"]
    return subprocess.run(command, cwd=docker, env=bare, capture_output=True, text=True, check=False)


def resolved(docker):
    result = compose_config(docker)
    assert result.returncode == 0, result.stderr
    return YAML(typ="safe").load(result.stdout)["services"]


class Stack(ExitStack):
    """Only addresses and paths differ from the file's. Each process has an empty folder of its own."""

    def __init__(self, folder, database_url, **variables):
        super().__init__()
        self.folder, self.processes = folder, {}
        self.ports = {name: str(free_port()) for name in ("https", "http", "web", "redis", "metrics")}
        self.host = f"localhost:{self.ports['https']}"
        self.docker = configured(folder, self.host, **variables)
        self.services = resolved(self.docker)
        self.variables = self.services["web"]["environment"]
        password = self.services["postgres"]["environment"]["POSTGRES_PASSWORD"]
        self.changes = {
            f"postgresql://trialweb:{password}@postgres:5432/trialweb": database_url,
            "@redis:6379": f"@127.0.0.1:{self.ports['redis']}",
            "-p 6379": f"-p {self.ports['redis']}",
            "web:8000": f"127.0.0.1:{self.ports['web']}",
            "127.0.0.1:8000": f"127.0.0.1:{self.ports['web']}",
            "http://:9464": f"http://:{self.ports['metrics']}",
            "admin off": f"admin off\n\thttp_port {self.ports['http']}\n\tdefault_bind 127.0.0.1",
        }

    def __exit__(self, kind, error, frames):
        for name in self.processes if error else ():
            print(f"The log of {name} ends:", *self.log(name).splitlines()[-5:], sep="\n")
        return super().__exit__(kind, error, frames)

    def local(self, text):
        for old, new in self.changes.items():
            text = text.replace(old, new)
        return {"0.0.0.0": "127.0.0.1", "8000": self.ports["web"]}.get(text, text)

    def _options(self, name, command):
        """`name` is a service's, with a suffix such as .2 for a second copy."""
        home = self.folder / name
        (home / "tmp").mkdir(parents=True, exist_ok=True)
        given = self.services[Path(name).stem]["environment"]
        paths = {"HOME": home, "TMPDIR": home / "tmp", "XDG_DATA_HOME": home, "XDG_CONFIG_HOME": home}
        variables = environment(home / "data") | {key: self.local(str(each)) for key, each in given.items()}
        program, *rest = (self.local(word.replace("/tmp/heartbeat", f"{home}/heartbeat")) for word in command)
        return {"args": [*PROGRAMS.get(program, [program]), *rest], "env": variables | paths, "cwd": home}

    def start(self, name, *more):
        options = self._options(name, [*self.services[Path(name).stem].get("command", []), *more])
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(**options, stdout=log, stderr=subprocess.STDOUT)
        self.enter_context(process)
        self.callback(process.kill)
        self.processes[name] = process
        return process

    def start_redis(self):
        self.start("redis", "--bind", "127.0.0.1", "--port", self.ports["redis"])

    def start_proxy(self):
        file = self.folder / "Caddyfile"
        file.write_text(self.local((self.docker / "Caddyfile").read_text()))
        self.start("proxy", "caddy", "run", "--adapter", "caddyfile", "--config", str(file))

    def run(self, name, *command):
        return subprocess.run(**self._options(name, command), capture_output=True, text=True, timeout=120)

    def is_healthy(self, name):
        assert self.processes[name].poll() is None, self.log(name)
        _, *command = self.services[Path(name).stem]["healthcheck"]["test"]
        return self.run(name, *command).returncode == 0

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def lines(self, name):
        return [json.loads(line) for line in self.log(name).splitlines()]
