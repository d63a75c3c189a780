"""Comparing two signed reads, and deciding which read of a central review counts."""

from dataclasses import dataclass, replace
from functools import cached_property

from django.core.exceptions import PermissionDenied

from analysis.errors import InputError
from trialweb.accounts.models import User
from trialweb.provenance import fingerprint
from trialweb.reads.cases import Case
from trialweb.reads.models import Read, Signature
from trialweb.review.models import Adjudication, Decision
from trialweb.review.variables import VARIABLES
from trialweb.trials.changes import Change, check_fields, user_change
from trialweb.trials.models import CURRENT, Patient, Seat
from trialweb.trials.roles import Right

MEANING = "I compared both reads, and chose this one to stand for the patient."


def after_signing(change: Change, patient: Patient) -> None:
    pass


def reconcile(change: Change, patient: Patient) -> None:
    pass
