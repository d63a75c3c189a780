"""Calls and endpoints. Each `why` is plain sentences with the arithmetic."""

from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum


class Category(StrEnum):
    """The calls that all criteria share, best first."""

    CR = "CR"
    PR = "PR"
    SD = "SD"
    NON_CR_NON_PD = "NON-CR/NON-PD"
    PD = "PD"
    NE = "NE"


class CensoredBy(StrEnum):
    """The rules that can set an event aside."""

    NO_BASELINE = "no baseline"
    NEW_THERAPY = "new therapy"
    MISSED_VISITS = "missed visits"
    UNCONFIRMED = "unconfirmed progression"
    UNFINISHED_READ = "unfinished read"


@dataclass(frozen=True, slots=True)
class VisitCall:
    visit: str
    day: int
    response: str
    """In the criteria's own spelling, such as `irPR`."""
    category: Category
    sum_mm: Decimal | None
    complete: bool
    """False where a summed lesion was not evaluated, or the reader called NE. The sum is a lower bound."""
    terms: tuple[tuple[str, Decimal], ...]
    nadir_mm: Decimal | None
    """The smallest complete sum before this visit."""
    nadir_visit: str | None
    change_from_baseline_percent: Decimal | None
    """Unrounded: show it with `format_percent`. None when the sum is incomplete."""
    change_from_nadir_percent: Decimal | None
    why: str
    restarts_run: bool = False
    """It cancels one run of unconfirmed progression and opens another."""
    overruled: "VisitCall | None" = None
    """The call that the sum gave, where the reader's recorded call stands in its place."""
    carried_from: str | None = None
    """The earlier visit whose progression stands here, although this visit's findings give another call."""
    computed: "VisitCall | None" = None
    """The call that the findings give, where an `Override` stands in its place."""


@dataclass(frozen=True, slots=True)
class Best:
    response: str
    category: Category
    visit: str | None
    why: str


@dataclass(frozen=True, slots=True)
class Endpoint:
    days: float
    """End − start + 1. Only a recorded duration can be fractional."""
    event: bool
    visit: str | None
    why: str
    censored_by: str = ""
    """The `CensoredBy` rule that set an event aside. Empty when the event stands, or there was none."""
    recorded: bool = False
    """Given by the trial as a duration, not derived."""


@dataclass(frozen=True, slots=True)
class Assessment:
    criteria: str
    baseline_sum_mm: Decimal | None
    visits: tuple[VisitCall, ...]
    """The follow-up visits, earliest first."""
    best_response: Best
    confirmed_best_response: Best
    pfs: Endpoint | None
    """None without a start day; `best_response.why` then says so."""
    time_to_progression: Endpoint | None = None
    duration_of_response: Endpoint | None = None
    confirmed_duration_of_response: Endpoint | None = None
