"""/api/v1/trials/{id}/records: what tracking and the liver cascade propose."""

from typing import Any, Self

from django.http import HttpRequest
from ninja import Field, Query, Schema, Status
from pydantic import StrictBool, model_validator

from analysis.response import Role
from trialweb.api.access import RECORDS, Access, narrowed, private_router
from trialweb.api.inputs import Id, IdInQuery, In
from trialweb.api.job_routes import JobOut
from trialweb.api.mask_routes import RunsOut
from trialweb.api.paging import Page
from trialweb.api.read_routes import FindingOut, OfRead
from trialweb.reads import cascade, proposals
from trialweb.reads.models import Lesion, Proposal
from trialweb.scans.models import Scan
from trialweb.trials.roles import Right

router = private_router("Proposals")

PROPOSAL = RECORDS + "proposals/{int:proposal_id}"


class ProposalOut(Schema):
    id: int
    read: int = Field(alias="read_id")
    scan: int = Field(alias="scan_id")
    lesion: int | None = Field(None, alias="source.lesion_id", description="Null for a liver tumour.")
    method: str
    weights: str
    found: bool = Field(description="False is no finding of absence: `doubts` says why it was not found.")
    place: list[float] | None = Field(description="Its middle in LPS mm, or where it was expected.")
    long_axis: list[list[float]] | None
    short_axis: list[list[float]] | None
    long_mm: float | None
    short_mm: float | None
    volume_mm3: float | None
    doubts: list[str] = Field(alias="all_doubts")
    outcome: str = Field(description="Empty until it is accepted, dismissed or replaced.")

    @staticmethod
    def resolve_found(proposal: Proposal) -> bool:
        return bool(proposal.file)


class ProposalFilters(OfRead):
    scan: IdInQuery | None = None
    history: bool = Field(False, description="Also those that were answered, or are out of date.")


class UseIn(In):
    """For a liver tumour, one of your lesions or the role of one to add. A tracked lesion needs neither."""

    lesion: Id | None = None
    role: Role | None = None
    replaces: Id | None = Field(
        None, description="The lesion's mask. Needed if you corrected, accepted, uploaded or chose it."
    )

    @model_validator(mode="after")
    def names_one_lesion(self) -> Self:
        if self.lesion and self.role:
            raise ValueError("Give lesion or role, not both.")
        return self


class CascadesIn(In):
    follow_ups: StrictBool = Field(False, description="Follow-up scans as well as baselines.")


class CascadesOut(Schema):
    jobs: list[int]


@router.get(RECORDS + "proposals", response=Page[ProposalOut])
def list_proposals(request: HttpRequest, trial_id: int, query: Query[ProposalFilters]) -> Any:
    """None counts toward a call, feature, model or table until it is accepted."""
    rows = narrowed(
        Access(request, trial_id, limited=True).rows(Proposal, query.patient),
        read=query.read,
        scan=query.scan,
    )
    wanted = rows if query.history else proposals.still_open(rows)
    return query.page(wanted.select_related("source", "scan"))


@router.get(PROPOSAL + "/runs", response=RunsOut)
def read_proposal_runs(request: HttpRequest, trial_id: int, proposal_id: int) -> Any:
    return {
        "slices": proposals.proposed_runs(Access(request, trial_id, limited=True).find(Proposal, proposal_id))
    }


@router.post(PROPOSAL + "/accept", response={201: FindingOut})
def accept_proposal(request: HttpRequest, trial_id: int, proposal_id: int, use: UseIn) -> Any:
    """A lesion that is already drawn through the tumour keeps its lines, and takes only the mask."""
    access = Access(request, trial_id, Right.READ, limited=True)
    target = access.find(Lesion, use.lesion) if use.lesion else use.role
    proposal = access.find(Proposal, proposal_id)
    return Status(201, proposals.accept_proposal(access.user, proposal, target, replaces=use.replaces))


@router.post(PROPOSAL + "/dismiss", response=ProposalOut)
def dismiss_proposal(request: HttpRequest, trial_id: int, proposal_id: int) -> Proposal:
    access = Access(request, trial_id, Right.READ, limited=True)
    proposals.dismiss_proposal(access.user, proposal := access.find(Proposal, proposal_id))
    return proposal


@router.post(RECORDS + "scans/{int:scan_id}/liver", response={202: JobOut})
def find_liver(request: HttpRequest, trial_id: int, scan_id: int) -> Any:
    """Run the liver cascade for your read. On an unsuitable scan the job fails, and its message says why."""
    access = Access(request, trial_id, Right.READ, limited=True)
    return Status(202, cascade.request_cascade(access.user, access.find(Scan, scan_id)))


@router.post(RECORDS + "livers", response={202: CascadesOut})
def find_livers(request: HttpRequest, trial_id: int, choice: CascadesIn) -> Any:
    """Run it for the accepted reads, on each CT that is portal venous or has a liver lesion drawn on it."""
    access = Access(request, trial_id, Right.TRAIN)
    jobs = cascade.request_cascades(access.user, access.trial, follow_ups=choice.follow_ups)
    return Status(202, {"jobs": [job.pk for job in jobs]})
