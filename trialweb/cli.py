"""The `trialweb` command."""

import argparse
import os
import sys
from importlib import import_module

from analysis.errors import InputError

# These start without Django, so they need no data folder and start quickly.
FILE_COMMANDS = {
    "assess": "Derive response calls and endpoints from measurement tables or SDTM.",
    "convert": "De-identify a DICOM study and write its volumes and masks as NIfTI.",
    "segment": "Segment lesions in 3D from their long axes.",
    "segment-liver": "Outline the liver and its tumours in a CT.",
    "train-network": "Train or fine-tune a segmentation network.",
    "features": "Extract a feature set from images and masks.",
    "ultrasound": "Make parametric maps and features from ultrasound RF frames.",
    "evaluate": "Cross-validate a recipe on a table with one row per patient.",
}
SERVER_COMMANDS = {
    "serve": "Run the web server and workers on this machine.",
    "demo": "The same, with a simulated trial.",
    "web": "Run the web server alone, with workers elsewhere.",
    "migrate": "Bring the database up to date, as `serve` does when it starts.",
    "first-account": "Print the one-time link that makes the first account.",
    "import": "Import tables into a trial.",
    "intake": "Take a folder of patients' scans into a trial.",
    "verify": "Check the audit trail, signatures and stored files for tampering or damage.",
    "backup": "Back up the database and stored files, while the server runs.",
    "restore": "Fill an empty installation from a backup.",
    "adopt": "Change the secret key or file storage that the database goes with.",
    "account": "Unlock or close an account, make a reset link, or remove a second factor.",
    "export-audit": "Write the installation's audit trail of accounts and sign-ins.",
    "retrain": "Train a trial's own liver networks, on its masks or on a folder.",
}


def main() -> None:
    name = sys.argv[1] if len(sys.argv) > 1 else "--help"
    try:
        if name in ("-h", "--help"):
            print(overview())
        elif name in FILE_COMMANDS:
            run_file_command(name, sys.argv[2:])
        else:
            run_django_command()
    except InputError as error:
        sys.exit(f"trialweb {name}: {error}")


def overview() -> str:
    commands = (f"  {name:<15}{summary}" for name, summary in (SERVER_COMMANDS | FILE_COMMANDS).items())
    closing = "`trialweb COMMAND --help` gives its options; `trialweb help` lists Django's commands too."
    return "\n".join(["usage: trialweb COMMAND [options]", "", *commands, "", closing])


def run_file_command(name: str, arguments: list[str]) -> None:
    command = import_module(f"trialweb.commands.{name.replace('-', '_')}")
    parser = argparse.ArgumentParser(prog=f"trialweb {name}", description=FILE_COMMANDS[name])
    command.add_arguments(parser)
    try:
        command.run(parser.parse_args(arguments))
    except OSError as error:
        raise InputError(str(error)) from error


def run_django_command() -> None:
    from django.core.management import execute_from_command_line

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "trialweb.settings")
    execute_from_command_line()
