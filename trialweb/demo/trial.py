"""The demo's trials, as they stand before workers fill them in."""

from collections.abc import Collection
from typing import Any

from django.db import transaction

from analysis.simulation import SCAN_INTERVAL_DAYS
from trialweb.demo import accounts, breast, review
from trialweb.demo.accounts import COORDINATOR, READER, STATISTICIAN, account
from trialweb.demo.enrolment import PATIENTS_AT_ONCE, request_patient
from trialweb.trials.models import Trial
from trialweb.trials.roles import Role
from trialweb.trials.services import add_member, create_trial

PATIENTS = 60
MOST_PATIENTS = 999
CT, ULTRASOUND, REVIEW = TRIALS = ("ct", "ultrasound", "review")


def demo_exists() -> bool:
    return Trial.objects.filter(simulated=True).exists()


@transaction.atomic
def create_demo(trials: Collection[str], patients: int) -> dict[str, str | None]:
    """Returns the passwords of its accounts."""
    usernames = accounts.EVERYONE if REVIEW in trials else (COORDINATOR, READER, STATISTICIAN)
    passwords = accounts.create_accounts(usernames)
    if CT in trials:
        _open_ct_trial(patients, then_ultrasound=ULTRASOUND in trials)
    elif ULTRASOUND in trials:
        breast.request_breast_trial(breast.create_breast_trial(), patients=max(patients, 3))
    if REVIEW in trials:
        review.open_trial()
    return passwords


def _open_ct_trial(patients: int, *, then_ultrasound: bool) -> None:
    """The coordinator creates it, and so manages it."""
    coordinator, reader = account(COORDINATOR), account(READER)
    trial = create_trial(
        coordinator,
        name="Immunotherapy against chemotherapy",
        simulated=True,
        scan_interval_days=SCAN_INTERVAL_DAYS,
    )
    add_member(coordinator, trial, reader, role=Role.READER)
    add_member(coordinator, trial, account(STATISTICIAN), role=Role.STATISTICIAN)
    people: dict[str, Any] = {"coordinator": coordinator.pk, "reader": reader.pk}
    for index in range(min(PATIENTS_AT_ONCE, patients)):
        request_patient(trial, index=index, patients=patients, then_ultrasound=then_ultrasound, **people)
