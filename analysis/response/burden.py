"""Sums of diameters, their nadir, and the tests on them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import ROUND_DOWN, Context, Decimal

from analysis.response.course import Course
from analysis.response.protocol import Protocol
from analysis.response.readings import Reading, State, total_mm
from analysis.response.results import Category
from analysis.response.wording import format_percent, listed, mm, round_to, sentences

# Cutting towards zero cannot carry a percentage up to a threshold that it has not reached.
_QUOTIENT = Context(prec=28, rounding=ROUND_DOWN)


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    growth_percent: int
    growth_mm: int
    shrinkage_percent: int
    growth_from_baseline: bool = False
    """Growth is otherwise measured from the nadir."""


RECIST_THRESHOLDS = Thresholds(growth_percent=20, growth_mm=5, shrinkage_percent=30)


@dataclass(frozen=True, slots=True)
class Burden:
    """The summed lesions at one visit, beside the baseline sum and the nadir before that visit."""

    evaluated: list[Reading]
    missing: list[str]
    sum_mm: Decimal | None
    baseline_mm: Decimal | None
    nadir_mm: Decimal | None
    nadir_visit: str | None
    protocol: Protocol
    needs: Thresholds

    @property
    def unresolved(self) -> bool:
        return any(lesion.state is not State.GONE for lesion in self.evaluated)

    @property
    def resolved(self) -> bool:
        return not self.missing and not self.unresolved

    @property
    def grows_from_mm(self) -> Decimal | None:
        return self.baseline_mm if self.needs.growth_from_baseline else self.nadir_mm

    def percent_from(self, reference: Decimal | None) -> Decimal | None:
        if self.sum_mm is None or not reference:
            return None
        return percent_change(self.sum_mm, reference, self.protocol)

    def has_grown(self) -> bool:
        """The growth test. Any rise from a nadir of 0 mm meets the percentage."""
        reference = self.grows_from_mm
        if self.sum_mm is None or reference is None or self.sum_mm <= reference:
            return False
        change = self.percent_from(reference)
        by_percent = change is None or change >= self.needs.growth_percent
        return by_percent and self.sum_mm - reference >= self.needs.growth_mm

    def has_shrunk(self) -> bool:
        change = self.percent_from(self.baseline_mm)
        return change is not None and change <= -self.needs.shrinkage_percent

    def growth_day(self) -> int:
        pick = max if self.protocol.sum_pd_date == "latest" else min
        return pick(lesion.day for lesion in self.evaluated)


def percent_change(value: Decimal, reference: Decimal, protocol: Protocol) -> Decimal:
    percent = _QUOTIENT.divide(100 * (value - reference), reference)
    return round_to(percent, 1) if protocol.round_percent else percent


def burdens(
    course: Course, summed: Iterable[list[Reading]], protocol: Protocol, needs: Thresholds = RECIST_THRESHOLDS
) -> Iterator[Burden]:
    """One burden for each follow-up visit, given the lesions that are summed at each."""
    nadir = course.baseline_sum_mm
    nadir_visit = course.baseline.name if course.baseline and nadir is not None else None
    for timepoint, lesions in zip(course.follow_ups, summed, strict=True):
        evaluated = [lesion for lesion in lesions if lesion.size_mm is not None]
        missing = [lesion.name for lesion in lesions if lesion.size_mm is None]
        total = total_mm(evaluated) if evaluated else None
        yield Burden(evaluated, missing, total, course.baseline_sum_mm, nadir, nadir_visit, protocol, needs)
        # A sum that its reader called NE may lack a target.
        called = timepoint.signed or timepoint.recorded
        whole = not missing and not (called and called.category == Category.NE)
        if course.baseline and total is not None and whole and (nadir is None or total < nadir):
            nadir, nadir_visit = total, timepoint.name


def explain_growth(burden: Burden, noun: str = "Sum") -> str:
    return sentences(
        f"{noun} {mm(burden.sum_mm or Decimal(0))} is {_against_nadir(burden)}.",
        f"That is so even without {listed(burden.missing)}, not measured." if burden.missing else "",
    )


def explain_size(burden: Burden) -> str:
    """Why a complete sum is a partial response, or stable."""
    total, baseline = burden.sum_mm or Decimal(0), burden.baseline_mm or Decimal(0)
    change, needs = burden.percent_from(baseline), burden.needs
    if total == baseline:
        relation = "equal to"
    else:
        amount = mm(total) if change is None else format_percent(abs(change))
        relation = f"{amount} {'below' if total < baseline else 'above'}"
    verdict = "" if burden.has_shrunk() else f"; a response needs a fall of {needs.shrinkage_percent}%"
    text = f"Sum {mm(total)} is {relation} the baseline sum of {mm(baseline)}{verdict}."
    if burden.grows_from_mm is not None and total > burden.grows_from_mm:
        rise = f"{needs.growth_percent}%" + (f" and {needs.growth_mm} mm" if needs.growth_mm else "")
        text += f" It is {_against_nadir(burden)}; progression needs {rise}."
    return text


def explain_resolved(burden: Burden, noun: str) -> str:
    if burden.sum_mm:
        return f"Every {noun} is gone or a node of normal size (sum {mm(burden.sum_mm)})."
    return f"Every {noun} is gone (sum 0 mm)."


def explain_missing(burden: Burden) -> str:
    text = f"There is no measurement of {listed(burden.missing)}"
    if burden.sum_mm is None:
        return f"{text}."
    return f"{text}, and the rest (sum {mm(burden.sum_mm)}) do not show progression."


def explain_incomplete_baseline(course: Course) -> str:
    targets = course.baseline.targets if course.baseline else []
    unmeasured = listed(target.name for target in targets if target.size_mm is None)
    return f"There is no baseline measurement of {unmeasured}, so no baseline sum to compare with."


def _against_nadir(burden: Burden) -> str:
    nadir = burden.grows_from_mm or Decimal(0)
    rise = mm((burden.sum_mm or 0) - nadir)
    change = burden.percent_from(nadir)
    amount = rise if change is None else f"{format_percent(change)} and {rise}"
    if burden.needs.growth_from_baseline:
        return f"{amount} above the baseline sum of {mm(nadir)}"
    return f"{amount} above the nadir of {mm(nadir)} at {burden.nadir_visit}"
