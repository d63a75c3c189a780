"""/api/v1/trials/{id}/records: assignments and adjudications."""

import datetime
from typing import Any, Literal

from django.http import HttpRequest
from django.views.decorators.debug import sensitive_variables
from ninja import Field, Query, Schema

from analysis.errors import InputError
from trialweb.accounts.models import User, fold
from trialweb.api.access import RECORDS, Access, OfPatient, WithHistory, found, narrowed, private_router
from trialweb.api.inputs import Id, In, Password, Reason, ReasonIn
from trialweb.api.paging import Page
from trialweb.reads.models import Read
from trialweb.review.adjudication import adjudicate, sides_of, visible_adjudications
from trialweb.review.assignments import share_out
from trialweb.review.comparing import Comparison
from trialweb.review.models import Adjudication
from trialweb.trials.models import Assignment, Seat
from trialweb.trials.roles import Right

router = private_router("Assignments and adjudication")

ADJUDICATION = RECORDS + "adjudications/{int:adjudication_id}"
MOST_AT_ONCE = 10_000


class AssignmentOut(Schema):
    id: int
    patient: int = Field(alias="patient_id")
    member: str = Field(alias="user.username")
    seat: str
    created_at: datetime.datetime
    superseded_at: datetime.datetime | None


class AssignmentsIn(In):
    patients: list[Id] = Field(min_length=1, max_length=MOST_AT_ONCE)
    members: list[str] = Field(min_length=1, max_length=1000, description="Usernames, to share them evenly.")
    seat: Seat
    reason: Reason | None = Field(None, description="Needed to take a seat from somebody.")


class DecisionOut(Schema):
    read: int = Field(alias="read_id")
    reason: str
    signer_name: str
    meaning: str
    content_hash: str
    created_at: datetime.datetime


class AdjudicationOut(Schema):
    id: int
    patient: int = Field(alias="patient_id")
    state: Literal["open", "decided", "superseded", "closed"]
    criteria: str
    variables: list[str] = Field(description="Those on which the reads differ.")
    created_at: datetime.datetime
    decision: DecisionOut | None = Field(alias="decided")


class SideOut(Schema):
    read: int
    name: str = Field(description="Read A or Read B for an adjudicator, in no relation to the seats.")
    values: dict[str, str]


class ComparisonOut(Schema):
    adjudication: AdjudicationOut
    reads: list[SideOut]
    seen_hash: str = Field(description="Send it with the decision.")


class AdjudicationFilters(OfPatient):
    open: bool = Field(False, description="Only those that await a decision.")


class DecisionIn(ReasonIn):
    read: Id
    password: Password
    seen_hash: str


@router.get(RECORDS + "assignments", response=Page[AssignmentOut])
def list_assignments(request: HttpRequest, trial_id: int, query: Query[WithHistory]) -> Any:
    return query.page(Access(request, trial_id).versions(Assignment, query).select_related("user"))


@router.post(RECORDS + "assignments", response=list[AssignmentOut])
def assign_members(request: HttpRequest, trial_id: int, asked: AssignmentsIn) -> Any:
    """Answers with those that are new. If one patient cannot be placed, none is."""
    access = Access(request, trial_id, Right.ASSIGN)
    patients = access.patients.in_bulk(asked.patients)
    for missing in set(asked.patients) - patients.keys():
        found(access.patients, missing)
    members = {fold(each.username): each for each in User.objects.filter(memberships__trial=access.trial)}
    if unknown := [name for name in asked.members if fold(name) not in members]:
        raise InputError(f"This trial has no member named {unknown[0]!r}.")
    users = [members[fold(name)] for name in asked.members]
    return share_out(access.user, patients.values(), users, asked.seat.value, reason=asked.reason or "")


@router.get(RECORDS + "adjudications", response=Page[AdjudicationOut])
def list_adjudications(request: HttpRequest, trial_id: int, query: Query[AdjudicationFilters]) -> Any:
    rows = visible_adjudications(Access(request, trial_id, limited=True).membership)
    return query.page(narrowed(rows.open() if query.open else rows, patient=query.patient))


@router.get(ADJUDICATION, response=ComparisonOut)
def read_adjudication(request: HttpRequest, trial_id: int, adjudication_id: int) -> Any:
    access = Access(request, trial_id, limited=True)
    row = found(visible_adjudications(access.membership), adjudication_id)
    return {
        "adjudication": row,
        "reads": [_side(row, read, name) for read, name in sides_of(row, access.sight).items()],
        "seen_hash": Comparison.of(row.first, row.second).hash,
    }


@router.post(ADJUDICATION + "/decision", response=DecisionOut)
@sensitive_variables("choice")
def decide_adjudication(request: HttpRequest, trial_id: int, adjudication_id: int, choice: DecisionIn) -> Any:
    """Signs your choice of one whole read, which endpoints, models and exports then use."""
    access = Access(request, trial_id, Right.ADJUDICATE, limited=True)
    row, read = (
        found(visible_adjudications(access.membership), adjudication_id),
        access.find(Read, choice.read),
    )
    return adjudicate(
        access.user, row, read, reason=choice.reason, password=choice.password, seen_hash=choice.seen_hash
    )


def _side(row: Adjudication, read: Read, name: str) -> dict[str, Any]:
    return {
        "read": read.pk,
        "name": name,
        "values": {key: row.values(key, [read])[0] for key in row.variables},
    }
