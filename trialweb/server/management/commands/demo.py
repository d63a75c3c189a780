from argparse import ArgumentParser
from typing import Any

from analysis.errors import InputError
from trialweb.demo.trial import MOST_PATIENTS, PATIENTS, ensure_demo_trial, first_passwords, sign_ins
from trialweb.server.management.commands import serve


class Command(serve.Command):
    help = "Run the web server and workers with a simulated trial. A second start reuses it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--patients",
            type=int,
            default=PATIENTS,
            help=f"in the CT trial, at the first start; default {PATIENTS}",
        )

    def handle(self, **options: Any) -> None:
        self.patients = options["patients"]
        if not 1 <= self.patients <= MOST_PATIENTS:
            raise InputError(f"The demo has from 1 to {MOST_PATIENTS} patients.")
        super().handle(**options)

    def prepare(self, address: str) -> list[str]:
        is_new = ensure_demo_trial(self.patients)
        filling = "is filling in; pages update as it does. One with ultrasound follows"
        state = filling if is_new else "from the last start is reused"
        passwords = first_passwords() if is_new else sign_ins()
        accounts = [f"  {name:<19}{password or '(password changed)'}" for name, password in passwords.items()]
        return [f"The simulated trial {state}. Sign in as:", *accounts]
