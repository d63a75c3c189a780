"""Everything that a trial holds about one patient, apart from images."""

import datetime
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum

from analysis.response import Lesion, Status
from analysis.response.records import Override

# A true date, or a study day: treatment starts on day 1, and the day before is -1.
When = datetime.date | int
Covariate = str | float

MILESTONES = {
    "randomisation": "Randomisation",
    "treatment_start": "Treatment start",
    "new_therapy": "New anticancer therapy",
    "recurrence": "Recurrence",
    "withdrawal": "Withdrawal",
    "death": "Death",
    "last_alive": "Last known alive",
}
DURATIONS = {
    "pfs": "Progression-free survival",
    "ttp": "Time to progression",
    "os": "Overall survival",
    "rfs": "Recurrence-free survival",
}
DATED_DURATIONS = ("pfs", "ttp")


class VisitKind(StrEnum):
    PRE_BASELINE = "pre-baseline"
    BASELINE = "baseline"
    FOLLOW_UP = "follow-up"


@dataclass(frozen=True, slots=True)
class VisitRecord:
    name: str
    kind: VisitKind
    when: When | None = None
    """None where the source says only in what order the visits came."""
    sequence: int = 0
    """That order, among visits of one kind. It is 0 where there is a `when`."""
    imputed: bool = False
    """The source gave only a year and month."""


@dataclass(frozen=True, slots=True)
class FindingRecord:
    status: Status
    size_mm: Decimal | None = None
    viable_mm: Decimal | None = None
    mean_hu: Decimal | None = None
    when: When | None = None
    """This lesion's scan, where it is not the visit's."""
    slice_thickness_mm: Decimal | None = None


@dataclass(frozen=True, slots=True)
class CallRecord:
    """What a reader wrote down for a visit under one set of criteria: a call, a sum, or both."""

    response: str = ""
    """In the criteria's own spelling."""
    sum_mm: Decimal | None = None
    when: When | None = None


@dataclass(frozen=True, slots=True)
class Duration:
    """An endpoint as the trial recorded it. Days keep two decimals, since weeks and months convert so."""

    days: float
    event: bool
    end: datetime.date | None = field(default=None, compare=False)
    """Where the trial gave that date instead of the days. Only those of `DATED_DURATIONS` can have one."""


@dataclass(slots=True)
class ReadRecord:
    lesions: dict[str, Lesion] = field(default_factory=dict)
    """By name. Fragments (`T1.1`) and merged masses (`T1/T2`) are listed too, as targets."""
    findings: dict[tuple[str, str], FindingRecord] = field(default_factory=dict)
    """By (lesion, visit)."""
    calls: dict[tuple[str, str], CallRecord] = field(default_factory=dict)
    """By (visit, criteria)."""
    in_progress: bool = False
    """A missing finding is one still to be made. In an imported read that lesion was not evaluated."""
    overrides: tuple[Override, ...] = ()
    signed: dict[str, dict[str, str]] = field(default_factory=dict)
    """Signed calls by visit, then criteria. No endpoint waits for a signed visit to be read."""
    searched: frozenset[str] = frozenset()
    """After a baseline that showed no disease, the visits that were read, with or without findings."""


@dataclass(slots=True)
class PatientRecord:
    code: str
    site: str = ""
    arm: str = ""
    dates: dict[str, datetime.date] = field(default_factory=dict)
    """By the keys of MILESTONES."""
    imputed: frozenset[str] = frozenset()
    """Those of `dates` for which the source gave only a year and month."""
    durations: dict[str, Duration] = field(default_factory=dict)
    """By the keys of DURATIONS."""
    complete_pathology: bool | None = None
    """True when pathology found no invasive cancer."""
    initial_mm: Decimal | None = None
    """The tumour's size before treatment, for a trial whose reads do not measure it."""
    residual_mm: Decimal | None = None
    """The tumour's size at pathology."""
    covariates: dict[str, Covariate] = field(default_factory=dict)
    features: dict[str, dict[str, float]] = field(default_factory=dict)
    """Imported features by visit name, or under "" where they belong to no visit."""
    visits: dict[str, VisitRecord] = field(default_factory=dict)
    reads: dict[str, ReadRecord] = field(default_factory=dict)
    """By reader. A table that names no reader gives the one read under ""."""
    accepted: str | None = None
    """The reader whose read endpoints use."""
