"""One JSON object a line, with nothing that could name a patient or open an account.

Text is let in only from trialweb's own logging calls. Exceptions, warnings and other libraries quote
whatever they were given, so of those only the kind and the place in the code are kept.
"""

import logging
import os
import re
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from http import HTTPMethod
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from pythonjsonlogger.json import JsonFormatter

OWN_LOGGERS = ("trialweb.", "workers.")
WITHHELD = "A library's message, withheld since it may quote data."
POLLED_ROUTES = ("healthz", "metrics")

Handler = Callable[[HttpRequest], HttpResponseBase]

logger = logging.getLogger(__name__)


class Formatter(JsonFormatter):
    def __init__(self) -> None:
        names = {"levelname": "level", "name": "logger", "exc_info": "traceback"}
        super().__init__(["levelname", "name", "message", "process"], rename_fields=names, timestamp="time")

    def format(self, record: logging.LogRecord) -> str:
        return super().format(record if settings.DEBUG else _without_data(record))


def _without_data(record: logging.LogRecord) -> logging.LogRecord:
    """A copy, since other handlers get the same record."""
    fields: dict[str, Any]
    if record.name.startswith(OWN_LOGGERS):
        arguments = tuple(_own_argument(each) for each in record.args or ())
        fields = vars(record) | {"args": arguments, "msg": _own_argument(record.msg)}
    else:
        fields = {name: getattr(record, name) for name in ("name", "levelname", "created", "process")}
        fields |= {"msg": _library_message(record), "source": f"{record.pathname}:{record.lineno}"}
        if isinstance(request := getattr(record, "request", None), HttpRequest):
            fields |= _request_fields(request)
    error = record.exc_info[1] if record.exc_info else None
    return logging.makeLogRecord(fields | {"exc_info": None, "exc_text": "".join(_traceback(error))})


def _own_argument(value: object) -> object:
    if isinstance(value, BaseException):
        return _kind(value)
    return value if isinstance(value, str | int | float | None) else type(value).__name__


def _library_message(record: logging.LogRecord) -> str:
    if record.name == "py.warnings":
        place_and_kind = re.match(r".*?:\d+: \w+", record.getMessage())
        return place_and_kind[0] if place_and_kind else WITHHELD
    # With arguments it is a template, which is left unfilled. Without, it may be filled already.
    return record.msg if record.args and isinstance(record.msg, str) else WITHHELD


def _traceback(error: BaseException | None, seen: tuple[BaseException, ...] = ()) -> Iterator[str]:
    if error is None or any(error is each for each in seen):
        return
    yield from _traceback(error.__cause__ or error.__context__, (*seen, error))
    yield "Traceback (most recent call last):\n"
    yield from traceback.format_tb(error.__traceback__)
    yield _kind(error) + "\n"


def _kind(error: BaseException) -> str:
    name = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    if isinstance(error, OSError) and type(error).__module__ == "builtins" and isinstance(error.errno, int):
        return f"{name}: {os.strerror(error.errno)}"
    return name


def _request_fields(request: HttpRequest) -> dict[str, Any]:
    """The route's pattern and its row numbers. The address itself may hold a secret or a patient's code."""
    match = request.resolver_match
    return {
        "method": request.method if request.method in HTTPMethod.__members__ else None,
        "route": match and match.route,
        "ids": {name: each for name, each in match.kwargs.items() if isinstance(each, int)} if match else {},
    }


def log_requests(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        start = time.monotonic()
        response = get_response(request)
        fields = _request_fields(request)
        if response.status_code != 200 or fields["route"] not in POLLED_ROUTES:
            seconds = round(time.monotonic() - start, 3)
            logger.info("Request", extra=fields | {"status": response.status_code, "seconds": seconds})
        return response

    return middleware


def capture_the_rest() -> None:
    """Python itself would print warnings and uncaught exceptions, messages and all."""

    def log(error: BaseException | None) -> None:
        if not isinstance(error, KeyboardInterrupt | SystemExit):
            logger.critical("Uncaught exception", exc_info=error)

    logging.captureWarnings(True)
    sys.excepthook = lambda kind, error, frames: log(error)
    threading.excepthook = lambda details: log(details.exc_value)
