"""Waitress writes a large body to disk before Django sees it, and by itself hangs up if the disk is full."""

import json
from contextlib import suppress

from waitress.buffers import OverflowableBuffer
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser

from trialweb.jobs.outages import DISK_FULL, is_disk_full


class _NoRoom:
    """Stands for one of waitress's errors."""

    def __init__(self, path: str) -> None:
        is_api = path.startswith("/api/")
        self.kind = "application/json" if is_api else "text/plain"
        self.body = json.dumps({"detail": DISK_FULL}) if is_api else DISK_FULL

    def to_response(self, ident: str | None = None) -> tuple[str, list[tuple[str, str]], bytes]:
        return "507 Insufficient Storage", [("Content-Type", self.kind)], self.body.encode()


class _Spool(OverflowableBuffer):
    """Drops the rest of a body that does not fit, since a sender hears no answer until it has finished."""

    is_dropped = False

    def append(self, s: bytes) -> None:
        if self.is_dropped:
            return
        try:
            super().append(s)
            # Or its last bytes would meet the full disk later, while Django reads it.
            if self.overflowed:
                self.getfile().flush()
        except OSError as error:
            if not is_disk_full(error):
                raise
            self.is_dropped = True
            self.close()

    def close(self) -> None:
        with suppress(OSError):
            super().close()


class _Parser(HTTPRequestParser):
    spool: _Spool | None = None

    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        if self.body_rcv is not None:
            self.spool = self.body_rcv.buf = _Spool(self.adj.inbuf_overflow)

    def received(self, data: bytes) -> int:
        consumed: int = super().received(data)
        if self.completed and self.spool is not None and self.spool.is_dropped:
            self.error = _NoRoom(self.path)
        return consumed


class SpoolingChannel(HTTPChannel):
    parser_class = _Parser
