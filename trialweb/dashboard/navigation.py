"""A trial's tabs, with only the links that the member can open."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from django.urls import resolve, reverse

from trialweb.reads.models import Read
from trialweb.review.models.queries import Query
from trialweb.trials.models import Membership
from trialweb.trials.roles import Right, Role

Test = Callable[[Membership], bool]


@dataclass(frozen=True)
class Link:
    label: str
    route: str
    # What the page asks, or the trial must have, beyond what `trial_page` was told.
    needs: Test = lambda member: True

    def is_for(self, member: Membership) -> bool:
        return _page(self.route).admits(member) and self.needs(member)

    @property
    def section(self) -> str:
        return _page(self.route).section


@dataclass(frozen=True)
class Gate:
    """What `trial_page` notes on a view."""

    section: str
    admits: Test


@dataclass(frozen=True)
class Tab:
    label: str
    links: list[Link]
    is_current: bool


@cache
def _page(route: str) -> Gate:
    gate: Gate = vars(resolve(reverse(route, args=[1])).func)["gate"]
    return gate


def _is_central(member: Membership) -> bool:
    return member.trial.central_review


def _has_queries(member: Membership) -> bool:
    if _is_central(member) and member.role != Role.STATISTICIAN:
        return True
    return Query.objects.filter(patient__trial=member.trial).exists()


def _has_readers(member: Membership) -> bool:
    """Outside a central review, readers can be compared once a patient has a second read."""
    others = Read.objects.filter(patient__trial=member.trial, accepted=False)
    return _is_central(member) or others.exists()


def _has_adjudications(member: Membership) -> bool:
    is_double = _is_central(member) and member.trial.readers_per_patient == 2
    return is_double and (not member.is_limited or member.role == Role.ADJUDICATOR)


WORK = {
    "Home": [Link("Home", "home")],
    "Patients": [Link("Patients", "patient-list")],
    "Scans": [Link("Scans", "inbox")],
    "Queries": [Link("Queries", "queries", _has_queries)],
    "Readers": [
        Link("Readers", "readers", _has_readers),
        Link("Assignments", "assignments", _is_central),
        Link("Adjudications", "adjudications", _has_adjudications),
    ],
    "Results": [
        Link("Response", "response"),
        Link("Endpoints", "endpoints"),
        Link("Discrepancies", "discrepancies"),
    ],
    "Prediction": [
        Link("Models", "models"),
        Link("Compare", "compare"),
        Link("Segmentation", "segmentation"),
    ],
}
UPKEEP = {
    "Jobs": [Link("Jobs", "jobs", lambda member: member.role != Role.ADJUDICATOR)],
    "Data": [
        Link("Import", "imports", lambda member: member.sees_arm),
        Link("Export", "export"),
        Link(
            "Cuts", "cuts", lambda member: member.has(Right.EXPORT) and member.sees_arm and not member.site_id
        ),
    ],
    "Trial": [
        Link("Members", "members"),
        Link("Settings", "settings"),
        Link("Scan schedule", "schedule"),
        Link("Audit", "audit"),
    ],
}


def tabs(member: Membership, section: str) -> list[list[Tab]]:
    """Those on the left, and those on the right."""
    sides = []
    for side in (WORK, UPKEEP):
        groups = {label: [each for each in links if each.is_for(member)] for label, links in side.items()}
        sides.append(
            [
                Tab(label, links, any(each.section == section for each in links))
                for label, links in groups.items()
                if links
            ]
        )
    return sides
