"""By which route the work in hand arrived, so that no service has to be told."""

import os
import pwd
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from django.db import models


class Route(models.TextChoices):
    PAGE = "page"
    API = "api", "API"
    COMMAND = "command"
    WORKER = "worker"


@dataclass
class Arrival:
    route: Route
    # Which token, command or job.
    detail: str = ""
    access_logged: bool = False


_arrival: ContextVar[Arrival] = ContextVar("arrival")


@contextmanager
def arriving_by(route: Route, detail: str = "") -> Iterator[Arrival]:
    token = _arrival.set(arrival := Arrival(route, detail))
    try:
        yield arrival
    finally:
        _arrival.reset(token)


def current_arrival() -> Arrival:
    """Whatever is not a request or a job is the program that someone started."""
    return _arrival.get(None) or Arrival(Route.COMMAND, f"{_command()}, run by {_system_user()}")


def _command() -> str:
    """Without its arguments, which may name a patient's folder."""
    program = Path(sys.argv[0]).name
    return " ".join([program, *sys.argv[1:2]]) if program in ("trialweb", "manage.py") else program


def _system_user() -> str:
    """By the process's id, since anyone can set $USER."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"user {os.getuid()}"
