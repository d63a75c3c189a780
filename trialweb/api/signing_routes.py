"""/api/v1/trials/{id}/records: signing and amending the visits of a central review."""

import datetime
from typing import Any

from django.http import HttpRequest
from ninja import Field, Query, Schema, Status

from trialweb.api.access import RECORDS, Access, WithHistory, private_router
from trialweb.api.inputs import IdInQuery, In, Password, Reason, ReasonIn
from trialweb.api.paging import Page
from trialweb.reads.models import Signature
from trialweb.reads.states import State
from trialweb.review import signing
from trialweb.review.signing import Sheet
from trialweb.trials.models import Timepoint
from trialweb.trials.roles import Right

router = private_router("Signatures")

VISIT = RECORDS + "timepoints/{int:timepoint_id}/"


class SheetOut(Schema):
    state: State
    content: dict[str, Any] = Field(description="What you would be signing.")
    content_hash: str = Field(description="Send it as `seen_hash`.")
    obstacle: str = Field(description="Why it cannot be signed now. Empty if it can.")
    reason: str = Field(description="The open amendment's reason, or why it needs signing again.")
    meaning: str = signing.MEANING


class SignatureOut(Schema):
    id: int
    read: int = Field(alias="read_id")
    timepoint: int = Field(alias="timepoint_id")
    version: int
    signer_name: str = Field(description="An adjudicator gets the read's letter in its place.")
    signed_at: datetime.datetime = Field(alias="created_at")
    superseded_at: datetime.datetime | None
    meaning: str
    reason: str = Field(description="Why there is a new version. Empty for the first.")
    content: dict[str, Any]
    content_hash: str = Field(description="SHA-256 of `json.dumps(content, sort_keys=True)` in Python.")
    is_intact: bool = Field(description="Whether the stored content still has that hash.")


class SignatureFilters(WithHistory):
    read: IdInQuery | None = None
    timepoint: IdInQuery | None = None


class OverrideIn(In):
    response: str
    reason: Reason


class SignatureIn(In):
    password: Password
    seen_hash: str = Field(description="The `content_hash` that you were shown.")
    no_disease: bool = Field(False, description="Confirms that a baseline without lesions shows no disease.")
    overrides: dict[str, OverrideIn] = Field({}, description="By criteria, where you sign another call.")


@router.get(RECORDS + "signatures", response=Page[SignatureOut])
def list_signatures(request: HttpRequest, trial_id: int, query: Query[SignatureFilters]) -> Any:
    access = Access(request, trial_id, limited=True)
    rows = access.versions(Signature, query, read=query.read, timepoint=query.timepoint)
    page = query.page(rows.select_related("read__patient"))
    for each in page["items"] if access.sight.is_adjudicator else ():
        each.signer_name = access.sight.name_of(each.read)
    return page


@router.get(VISIT + "signing", response=SheetOut)
def read_signing(request: HttpRequest, trial_id: int, timepoint_id: int) -> Sheet:
    """The visit in your own read, as the signing page shows it."""
    access, timepoint = _visit(request, trial_id, timepoint_id)
    signing.check_signs(access.trial)
    return signing.sheet_of(signing.own_case(access.user, timepoint), timepoint)


@router.post(VISIT + "signatures", response={201: SignatureOut})
def sign_visit(request: HttpRequest, trial_id: int, timepoint_id: int, given: SignatureIn) -> Any:
    """A token alone cannot sign: it takes your password too."""
    access, timepoint = _visit(request, trial_id, timepoint_id)
    overrides = {name: (each.response, each.reason) for name, each in given.overrides.items()}
    signature = signing.sign_visit(
        access.user,
        timepoint,
        password=given.password,
        seen_hash=given.seen_hash,
        overrides=overrides,
        no_disease=given.no_disease,
    )
    return Status(201, signature)


@router.post(VISIT + "amendment", response={204: None})
def open_amendment(request: HttpRequest, trial_id: int, timepoint_id: int, why: ReasonIn) -> Any:
    """Unlock a visit that you signed. The signed version counts until you sign the next."""
    access, timepoint = _visit(request, trial_id, timepoint_id)
    signing.open_amendment(access.user, timepoint, reason=why.reason)
    return Status(204, None)


@router.post(VISIT + "amendment/abandon", response={204: None})
def abandon_amendment(request: HttpRequest, trial_id: int, timepoint_id: int, why: ReasonIn) -> Any:
    """Put the visit back as it was signed, and lock it."""
    access, timepoint = _visit(request, trial_id, timepoint_id)
    signing.abandon_amendment(access.user, timepoint, reason=why.reason)
    return Status(204, None)


def _visit(request: HttpRequest, trial_id: int, timepoint_id: int) -> tuple[Access, Timepoint]:
    access = Access(request, trial_id, Right.READ, limited=True)
    return access, access.find(Timepoint, timepoint_id)
