from argparse import ArgumentParser
from typing import Any

from analysis.errors import InputError
from trialweb.demo.accounts import sign_ins
from trialweb.demo.trial import MOST_PATIENTS, PATIENTS, TRIALS, create_demo, demo_exists
from trialweb.server.management.commands import serve


class Command(serve.Command):
    help = "Run the web server and workers with simulated trials. A second start reuses them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--patients",
            type=int,
            default=PATIENTS,
            help=f"in the CT trial, at the first start; default {PATIENTS}",
        )
        parser.add_argument(
            "--trials",
            nargs="+",
            choices=TRIALS,
            default=TRIALS,
            help="which to simulate, at the first start; default all",
        )

    def handle(self, **options: Any) -> None:
        self.patients, self.trials = options["patients"], options["trials"]
        if not 1 <= self.patients <= MOST_PATIENTS:
            raise InputError(f"The demo has from 1 to {MOST_PATIENTS} patients.")
        super().handle(**options)

    def prepare(self, address: str) -> list[str]:
        if demo_exists():
            state, passwords = "from the last start is reused", sign_ins()
        else:
            state, passwords = (
                "is filling in; pages update as it does",
                create_demo(self.trials, self.patients),
            )
        accounts = [f"  {name:<20}{password or '(password changed)'}" for name, password in passwords.items()]
        return [f"The simulated data {state}. Sign in as:", *accounts]
