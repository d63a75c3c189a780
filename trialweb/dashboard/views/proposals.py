"""Proposals as the reading room shows them, and what a reader does with them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from django.contrib import messages
from django.forms import Form
from django.http import HttpResponse
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_POST

from analysis.response import Role
from trialweb.dashboard.forms.reads import CascadesForm, ProposalForm
from trialweb.dashboard.page import TrialPage, trial_page
from trialweb.dashboard.views.findings import field_for, field_mm
from trialweb.dashboard.views.images import visible_proposal, visible_scan
from trialweb.jobs.models import Job
from trialweb.reads import cascade, proposals
from trialweb.reads.cases import Case
from trialweb.reads.models import CascadeResult, Lesion, Mask, Measurement, Proposal, phase_doubts
from trialweb.reads.services import roles_to_add
from trialweb.reads.tracking import Lead, failed_jobs, leads_of
from trialweb.scans.models import Scan
from trialweb.trials.models import Timepoint
from trialweb.trials.roles import Right


@dataclass(frozen=True)
class Tracked:
    """Without a proposal, the lesion is being looked for, or that failed."""

    proposal: Proposal | None
    picture: str = ""
    failure: str = ""


@dataclass(frozen=True)
class Tumour:
    proposal: Proposal
    name: str
    picture: str
    # The values and labels of what it may be accepted as.
    uses: list[tuple[str, str]]
    # Why some or all uses are not offered.
    refusal: str
    # The reader's own mask that it would set aside.
    replaces: Mask | None


@dataclass(frozen=True)
class Offers:
    # By lesion id.
    tracked: dict[int, Tracked] = field(default_factory=dict)
    tumours: list[Tumour] = field(default_factory=list)

    def named(self) -> Iterator[tuple[str, Proposal]]:
        for each in self.tracked.values():
            if each.proposal and each.proposal.source:
                yield each.proposal.source.lesion.name, each.proposal
        yield from ((each.name, each.proposal) for each in self.tumours)


@dataclass(frozen=True)
class CascadeState:
    job: Job
    doubts: list[str]


def offers_at(case: Case, timepoint: Timepoint) -> Offers:
    offers = Offers()
    if case.read is None:
        return offers
    leads = [lead for lead in leads_of(case) if lead.scan.study.timepoint_id == timepoint.pk]
    waiting = proposals.still_open(case.read.proposals.filter(scan__study__timepoint=timepoint), leads)
    by_key = {each.key: each for each in waiting.select_related("scan", "source__lesion", "cascade")}
    dismissed = case.read.proposals.filter(outcome=Proposal.Outcome.DISMISSED).values_list("key", flat=True)
    failed = failed_jobs(case.read)
    for lead in leads:
        lesion = lead.source.lesion
        if proposal := by_key.get(lead.key):
            offers.tracked[lesion.pk] = Tracked(proposal, _picture(case, proposal, field_mm(case, lesion)))
        elif lead.key not in dismissed:
            failure = next((job.message for job in failed if lead.key in job.arguments["leads"]), "")
            offers.tracked[lesion.pk] = Tracked(None, failure=failure)
    offers.tumours.extend(
        _tumour(case, timepoint, each, leads) for each in by_key.values() if each.cascade_id
    )
    return offers


def cascade_states(case: Case, scans: list[Scan]) -> dict[int, CascadeState]:
    """By scan id, the latest run for this read."""
    if case.read is None:
        return {}
    jobs = case.patient.jobs.filter(kind=cascade.CASCADE.name, arguments__read=case.read.pk).order_by("id")
    found = dict(CascadeResult.objects.filter(scan__in=scans).values_list("scan", "doubts"))
    doubts = {scan.pk: phase_doubts(scan) + found[scan.pk] for scan in scans if scan.pk in found}
    return {job.arguments["scan"]: CascadeState(job, doubts.get(job.arguments["scan"], [])) for job in jobs}


def _picture(case: Case, proposal: Proposal, width_mm: int | None = None) -> str:
    if proposal.long_mm is None:
        return ""
    address = reverse("proposal-picture", args=[case.trial.pk, proposal.pk])
    return f"{address}?field={width_mm or field_for(proposal.long_mm)}"


def _tumour(case: Case, timepoint: Timepoint, proposal: Proposal, leads: list[Lead]) -> Tumour:
    assert proposal.cascade
    under = proposals.lesions_under(case, proposal, leads)
    unrecorded = [each for each in case.lesions if each.is_in_liver and not case.finding(each, timepoint)]
    targets: list[Lesion | Role] = [*under] or [*unrecorded, *roles_to_add(timepoint)]
    refusals = {target: proposals.why_not(case, proposal, under, target) for target in targets}
    uses = [_use(case, timepoint, target) for target, refusal in refusals.items() if not refusal]
    masks = (case.mask(case.finding(lesion, timepoint)) for lesion in under)
    return Tumour(
        proposal,
        name=f"Tumour {proposal.cascade.tumour_files.index(proposal.file) + 1}",
        picture=_picture(case, proposal),
        # With no lesion under it, none is chosen for the reader, since a new one would be progression.
        uses=[("", "Use it as…"), *uses] if uses and not under else uses,
        refusal=next(filter(None, refusals.values()), ""),
        replaces=next((mask for mask in masks if mask and mask.is_readers), None),
    )


def _use(case: Case, timepoint: Timepoint, target: Lesion | Role) -> tuple[str, str]:
    if isinstance(target, Role):
        return target.value, f"Add a {target} lesion"
    return str(target.pk), f"The mask of {target}" if case.finding(target, timepoint) else target.name


@require_POST
@trial_page(right=Right.READ, limited=True)
def accept(page: TrialPage, proposal_id: int) -> HttpResponse:
    proposal = visible_proposal(page, proposal_id)

    def save(values: dict[str, Any]) -> Measurement:
        which = values["lesion"]
        if which.isdecimal():
            lesion = page.find(Lesion, which)
            return proposals.accept_proposal(page.user, proposal, lesion, replaces=values["replaces"])
        return proposals.accept_proposal(page.user, proposal, Role(which) if which else None)

    return page.answer(ProposalForm(page.posted), save)


@require_POST
@trial_page(right=Right.READ, limited=True)
def dismiss(page: TrialPage, proposal_id: int) -> HttpResponse:
    proposal = visible_proposal(page, proposal_id)
    return page.answer(Form(page.posted), lambda values: proposals.dismiss_proposal(page.user, proposal))


@require_POST
@trial_page(right=Right.READ, limited=True)
def find_liver(page: TrialPage, scan_id: int) -> HttpResponse:
    scan = visible_scan(page, scan_id)
    return page.answer(Form(page.posted), lambda values: cascade.request_cascade(page.user, scan))


@trial_page("models", Right.TRAIN)
def find_livers(page: TrialPage) -> HttpResponse:
    def submit(values: dict[str, Any]) -> str:
        count = len(cascade.request_cascades(page.user, page.trial, **values))
        messages.success(page.request, f"The liver cascade will run on {count} scan{pluralize(count)}.")
        return page.url("jobs")

    return page.form(
        CascadesForm(page.posted),
        submit,
        title="Find every liver",
        introduction="The liver cascade runs on each CT scan that is portal venous, or has a liver lesion "
        "drawn on it. The accepted read gets the liver region, unless its reader made one, and the tumours "
        "as proposals.",
        button="Run the cascade",
        back=page.url("feature-sets"),
    )
