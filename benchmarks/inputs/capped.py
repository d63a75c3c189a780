"""Running something that may crash, hang or eat memory, in a process of its own."""

import multiprocessing
import resource
import time
import traceback
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar

MORE_MEMORY_BYTES = 2 * 2**30
T = TypeVar("T")


def allow_cpu_seconds(seconds: int) -> None:
    """From now. The kernel then ends the process, even inside a library."""
    resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 1 + seconds, resource.RLIM_INFINITY))


def capped(work: Callable[[], T]) -> T:
    """Raises ChildProcessError if `work` raises, or its process ends."""
    context = multiprocessing.get_context("fork")
    answers, answering = context.Pipe(duplex=False)
    process = context.Process(target=_answer, args=(work, answering))
    process.start()
    answering.close()
    try:
        failure, result = answers.recv()
    except EOFError:
        process.join()
        raise ChildProcessError(f"ended with status {process.exitcode}; -24 is out of time") from None
    process.join()
    if failure:
        raise ChildProcessError(failure)
    answer: T = result
    return answer


def _answer(work: Callable[[], object], answering: Connection) -> None:
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + MORE_MEMORY_BYTES, resource.RLIM_INFINITY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")
    try:
        answering.send(("", work()))
    # A library written in Rust panics with a BaseException.
    except BaseException:
        answering.send((traceback.format_exc(-3), None))
