import os
import signal
import tempfile
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, call_command
from django.core.wsgi import get_wsgi_application
from django.urls import reverse
from waitress import create_server

from analysis.errors import InputError
from analysis.imaging.archive import MAX_UPLOAD_BYTES
from trialweb.accounts.services import issue_first_account_link
from trialweb.backups.database import needs_migrating, reporting_failure
from trialweb.server.joining import settle_in
from trialweb.server.logs import capture_the_rest
from trialweb.server.spooling import SpoolingChannel
from trialweb.server.supervisor import running_workers
from trialweb.server.warming import warm_up

HOST = "127.0.0.1"
FORM_OVERHEAD_BYTES = 1 << 20


class Command(BaseCommand):
    help = "Migrate the database, then run the web server and workers on this machine's loopback address."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="default 8000; 0 takes any free port")
        parser.add_argument(
            "--workers",
            type=int,
            default=min(os.cpu_count() or 1, 4),
            help="workers for any job, beside one kept for short jobs; 0 starts none at all",
        )

    def handle(self, *, port: int, workers: int, **options: Any) -> None:
        if workers < 0:
            raise InputError("--workers must be 0 or more.")
        server = self.listen(port)
        self.migrate()
        address = local = f"http://{HOST}:{server.effective_port}"
        lines = [f"Data folder: {settings.DATA_DIR}"]
        if settings.PUBLIC_HOST:
            address = f"https://{settings.PUBLIC_HOST}"
            lines.append(f"Its reverse proxy should forward to {local}")
        lines += self.prepare(address)
        with running_workers(["short", *["short,long"] * workers] if workers > 0 else []):
            self.get_ready()
            self.stdout.write("\n".join([f"trialweb is at {address}/", *lines]))
            self.stdout.flush()
            server.run()

    def get_ready(self) -> None:
        # Waitress shuts down cleanly on KeyboardInterrupt.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        # Waitress spools uploads, which may name a patient and outgrow the system's temporary folder.
        tempfile.tempdir = str(settings.FILE_UPLOAD_TEMP_DIR)
        capture_the_rest()
        warm_up()

    def listen(self, port: int, host: str = HOST) -> Any:
        if not 0 <= port <= 65535:
            raise InputError(f"There is no port {port}. Choose one from 1 to 65535.")
        try:
            server = create_server(
                get_wsgi_application(),
                host=host,
                port=port,
                threads=8,
                # A run of slices would otherwise be written to a temporary file on its way out.
                outbuf_overflow=16 << 20,
                # Each read is a turn of the server's loop, and a study would take thousands.
                recv_bytes=1 << 20,
                max_request_body_size=MAX_UPLOAD_BYTES + FORM_OVERHEAD_BYTES,
            )
        except OSError as error:
            raise InputError(
                f"Cannot use port {port}: {error.strerror}. Choose another with make's PORT= or --port."
            ) from error
        server.channel_class = SpoolingChannel
        return server

    def migrate(self) -> None:
        with reporting_failure("Cannot open the database"):
            # It refuses a later version's.
            needs_migrating()
        call_command("migrate", verbosity=0)
        settle_in()

    def prepare(self, address: str) -> list[str]:
        """Set up what the first visitor needs, and return the lines that tell them how to get in."""
        secret = issue_first_account_link()
        if secret is None:
            return []
        return [
            "Make the first account with this one-time link:",
            address + reverse("first-account", args=[secret]),
        ]
