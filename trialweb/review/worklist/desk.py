"""The registry of kinds of item, and what they share while one member's list is made."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from django.urls import reverse

from trialweb.reads.digests import Digest, Live
from trialweb.reads.sight import Sight
from trialweb.review.schedules import IMAGES, uses_images
from trialweb.review.worklist.progress import PROGRESS, Progress
from trialweb.scans.models import Scan
from trialweb.scans.quality import unreadable_scans
from trialweb.trials.models import CURRENT, Membership
from trialweb.trials.roles import Right, Role

T = TypeVar("T")


class Subject(NamedTuple):
    pk: int
    code: str
    site_id: int | None = None
    site: str | None = None


class Link(NamedTuple):
    """Its address is worked out only for the items that are shown."""

    label: str
    route: str
    arguments: tuple[object, ...] = ()
    suffix: str = ""


@dataclass(slots=True)
class Item:
    what: str
    patient: Subject | None
    since: date | None
    owner: str
    is_mine: bool
    link: Link
    detail: str = ""
    kind: "Kind" = field(init=False)
    desk: "Desk" = field(init=False)

    @property
    def age_days(self) -> int | None:
        return None if self.since is None else max((self.desk.today - self.since).days, 0)

    @property
    def url(self) -> str:
        return reverse(self.link.route, args=[self.desk.trial.pk, *self.link.arguments]) + self.link.suffix


Find = Callable[["Desk"], Iterable[Item]]
Concerns = Callable[[Membership], bool]


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    label: str
    concerns: Concerns
    find: Find
    is_urgent: bool = False
    # Listed only when asked for by name.
    is_dormant: bool = False

    def items(self, desk: "Desk") -> Iterator[Item]:
        for item in self.find(desk):
            item.kind, item.desk = self, desk
            yield item


KINDS: dict[str, Kind] = {}


def kind(name: str, label: str, concerns: Concerns, **traits: bool) -> Callable[[Find], Find]:
    def register(find: Find) -> Find:
        KINDS[name] = Kind(name, label, concerns, find, **traits)
        return find

    return register


def overseen(*rights: Right) -> Concerns:
    """For members with one of the rights, and for monitors."""
    return lambda member: member.role == Role.MONITOR or any(map(member.has, rights))


class Desk:
    def __init__(self, member: Membership, today: date) -> None:
        self.member, self.trial, self.today = member, member.trial, today
        self.sight = Sight(member)
        self._live = Live(self.trial, self.sight.patients)
        self._shared: dict[object, Any] = {}

    def shared(self, load: Callable[["Desk"], T]) -> T:
        """What several kinds need, loaded once."""
        if load not in self._shared:
            self._shared[load] = load(self)
        loaded: T = self._shared[load]
        return loaded

    def digests(self, digest: Digest[T]) -> Iterator[tuple[Subject, T]]:
        subjects = self.subjects
        return ((subjects[pk], each) for pk, each in self._live.digests(digest).items() if pk in subjects)

    @cached_property
    def subjects(self) -> dict[int, Subject]:
        site = () if self.member.is_blinded else ("site", "site__name")
        return {row[0]: Subject(*row) for row in self.sight.patients.values_list("pk", "code", *site)}

    @cached_property
    def progress(self) -> list[tuple[Subject, Progress]]:
        return list(self.digests(PROGRESS))

    @cached_property
    def uses_images(self) -> bool:
        return uses_images(self.trial)

    def arrivals(self, timepoints: list[int]) -> dict[int, datetime]:
        """When the latest images came, for those of the timepoints that have any."""
        if not self.uses_images:
            return {}
        rows = (each.objects.filter(CURRENT, timepoint__in=timepoints).order_by("pk") for each in IMAGES)
        return {visit: at for each in rows for visit, at in each.values_list("timepoint", "created_at")}

    @cached_property
    def unreadable(self) -> list[tuple[Scan, str]]:
        return unreadable_scans(self.trial, self.sight.patients) if self.uses_images else []

    @cached_property
    def held_up(self) -> set[int]:
        """The timepoints whose scans all fail quality control, so that there is nothing to read yet."""
        visits = {scan.study.timepoint_id for scan, _ in self.unreadable}
        scans = Scan.objects.filter(study__timepoint__in=visits, study__superseded_at=None)
        others = scans.exclude(pk__in=[scan.pk for scan, _ in self.unreadable])
        return visits - set(others.values_list("study__timepoint", flat=True))

    def link(self, right: Right, link: Link, patient: Subject) -> Link:
        """Someone who cannot do it is taken to the patient."""
        return link if self.member.has(right) else Link("View", "patient", (patient.pk,))
