"""What one reader recorded for one patient. Days are whole numbers on any one axis."""

from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

from analysis.response.results import Category

# Where a source has only each visit's sum, one target of this name stands for them all.
WHOLE_SUM = "Target disease"


class Role(StrEnum):
    TARGET = "target"
    NON_TARGET = "non-target"
    NEW = "new"


class Status(StrEnum):
    MEASURED = "measured"
    TOO_SMALL = "too-small"
    ABSENT = "absent"
    PRESENT = "present"
    UNEQUIVOCAL_PROGRESSION = "unequivocal-progression"
    EQUIVOCAL = "equivocal"
    NOT_EVALUATED = "not-evaluated"


ALLOWED_STATUSES: dict[Role, tuple[Status, ...]] = {
    Role.TARGET: (Status.MEASURED, Status.TOO_SMALL, Status.ABSENT, Status.NOT_EVALUATED),
    Role.NON_TARGET: tuple(Status),
    Role.NEW: tuple(Status),
}


@dataclass(frozen=True, slots=True)
class Lesion:
    name: str
    role: Role
    organ: str = ""
    nodal: bool = False
    locally_treated: bool = False
    """Irradiated, ablated or embolised before baseline, and not regrown since."""


@dataclass(frozen=True, slots=True)
class Finding:
    """One lesion at one visit. `T1.1` names a fragment of target `T1`, and `T1/T2` a merged mass."""

    lesion: str
    status: Status
    size_mm: Decimal | None = None
    """The longest diameter; for a lymph node, the short axis."""
    day: int | None = None
    """The day of this lesion's scan, where it is not the visit's."""
    slice_thickness_mm: Decimal | None = None
    chest_xray: bool = False
    viable_mm: Decimal | None = None
    """The longest diameter of the part that enhances in the arterial phase."""
    mean_hu: Decimal | None = None


class Recorded(NamedTuple):
    response: str
    category: Category


class Override(NamedTuple):
    """A call that stands in place of the one that the findings give."""

    visit: str
    criteria: str
    response: str
    why: str


@dataclass(frozen=True, slots=True)
class Visit:
    name: str
    day: int
    findings: tuple[Finding, ...]
    recorded: Recorded | None = None
    """The reader's own call. Give it only beside a sum or no findings, which cannot show everything."""

    def day_of(self, finding: Finding) -> int:
        return self.day if finding.day is None else finding.day

    def scan_days(self) -> list[int]:
        """The days on which some lesion was really looked at."""
        return [self.day_of(finding) for finding in self.findings if finding.status != Status.NOT_EVALUATED]

    def span(self) -> tuple[int, int]:
        """The first and last day. Days of unevaluated lesions count only when there are no others."""
        days = self.scan_days() or [self.day_of(finding) for finding in self.findings] or [self.day]
        return min(days), max(days)


@dataclass(frozen=True, slots=True)
class Subject:
    lesions: tuple[Lesion, ...]
    baseline: Visit | None
    follow_ups: tuple[Visit, ...]
    start: int | None
    """The first day of treatment."""
    death: int | None = None
    new_therapy: int | None = None
    last_alive: int | None = None
    randomisation: int | None = None
    recurrence: int | None = None
    dated: bool = True
    """False where the visits' days give only their order."""
    overrides: tuple[Override, ...] = ()
    disease_free: bool = False
    """The reader found no disease at baseline, so a visit without findings is one at which none was seen."""

    def visits(self) -> tuple[Visit, ...]:
        return self.follow_ups if self.baseline is None else (self.baseline, *self.follow_ups)

    def follow_ups_in_order(self) -> list[Visit]:
        return sorted(self.follow_ups, key=lambda visit: (visit.span(), visit.name))
