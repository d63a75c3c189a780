"""What the commands that act for a member of a trial share. None needs the server to be running."""

import subprocess
import sys
import time
from argparse import ArgumentParser

from django.conf import settings
from django.db import OperationalError, ProgrammingError

from analysis.errors import InputError
from trialweb import ties
from trialweb.accounts.models import User
from trialweb.jobs import leases
from trialweb.jobs.models import Job, State
from trialweb.jobs.outages import WAITING_FOR_ROOM
from trialweb.trials.models import Membership

POLL_SECONDS = 0.3


def add_member_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--trial", required=True, help="its name, or the number in its address")
    parser.add_argument("--user", required=True, help="the member whom the audit trail will name")


def find_membership(username: str, trial: str) -> Membership:
    try:
        own = list(Membership.objects.filter(user=User.objects.named(username), user__is_active=True))
    except (OperationalError, ProgrammingError) as error:
        raise InputError(
            f"There is no database in {settings.DATA_DIR}. Run `trialweb serve` first."
        ) from error
    found = [each for each in own if trial.casefold() in (str(each.trial_id), each.trial.name.casefold())]
    if len(found) != 1:
        known = ", ".join(f"{each.trial_id} ({each.trial})" for each in own) or "none"
        raise InputError(f'"{trial}" does not name one of the trials of {username}, which are: {known}.')
    _check_storage()
    return found[0]


def _check_storage() -> None:
    """A command that lacks the server's variables would keep files where the server never finds them."""
    try:
        ties.check_storage()
    except OSError as error:
        raise InputError(str(error)) from error


def see_through(job: Job) -> None:
    """A worker of our own takes the job, unless one of the server's already has."""
    while job.state in (State.QUEUED, State.RUNNING):
        if job.state == State.QUEUED:
            subprocess.run([sys.executable, "-P", "-m", "workers", "--job", str(job.pk)], check=False)
        else:
            time.sleep(POLL_SECONDS)
            leases.recover()
        job.refresh_from_db()
        if job.message == WAITING_FOR_ROOM:
            raise InputError(
                "The disk is full. The job stays queued, and a worker runs it once there is room."
            )
