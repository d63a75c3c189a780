import logging
from argparse import ArgumentParser
from ipaddress import ip_address
from typing import Any

from django.conf import settings

from analysis.errors import InputError
from trialweb.server.joining import join_installation
from trialweb.server.management.commands import serve

logger = logging.getLogger(__name__)


class Command(serve.Command):
    help = "Run the web server alone, once `trialweb migrate` has been run."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--host", type=ip_address, default=serve.HOST, help=f"an IP address; default {serve.HOST}"
        )
        parser.add_argument("--port", type=int, default=8000, help="default 8000; 0 takes any free port")

    def handle(self, **options: Any) -> None:
        if not options["host"].is_loopback and not settings.PUBLIC_HOST:
            raise InputError(
                "trialweb speaks plain HTTP, so --host needs a TLS proxy. Name it in TRIALWEB_PUBLIC_URL."
            )
        join_installation()
        server = self.listen(options["port"], str(options["host"]))
        self.get_ready()
        logger.info("Listening on %s, port %s.", server.effective_host, server.effective_port)
        server.run()
