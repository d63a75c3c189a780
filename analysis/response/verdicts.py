"""A visit's verdict, the findings that show progression, and the call made from them."""

from collections.abc import Iterable
from typing import NamedTuple

from analysis.response.burden import Burden, explain_growth
from analysis.response.course import Timepoint
from analysis.response.readings import Reading, State
from analysis.response.records import WHOLE_SUM
from analysis.response.results import Category, VisitCall
from analysis.response.wording import listed, mm, sentences


class Verdict(NamedTuple):
    category: Category
    why: str
    day: int | None = None
    """For progression, the day of the scan that shows it."""


NO_BASELINE = Verdict(
    Category.NE, "No lesion has been evaluated at baseline, so there is nothing to compare."
)

# RECIST has no call for it. This one is an adequate assessment for PFS, and is no response.
NO_DISEASE = Verdict(Category.NON_CR_NON_PD, "No disease was found at baseline, so there can be no response.")


def growth(burden: Burden) -> list[Verdict]:
    """Nodes that grow but stay normal are not progression."""
    if burden.has_grown() and burden.unresolved:
        return [Verdict(Category.PD, explain_growth(burden), burden.growth_day())]
    return []


def worsening(lesions: Iterable[Reading], noun: str) -> list[Verdict]:
    return [
        Verdict(Category.PD, f"{noun} {lesion.name} shows unequivocal progression.", lesion.day)
        for lesion in lesions
        if lesion.state is State.WORSE
    ]


def progression(signs: list[Verdict]) -> Verdict:
    """Progression is dated by the earliest finding that shows it."""
    day = min((sign.day for sign in signs if sign.day is not None), default=None)
    return Verdict(Category.PD, sentences(*(sign.why for sign in signs)), day)


def non_target_verdict(timepoint: Timepoint) -> Verdict:
    """The non-target call, where none has progressed. Having no non-targets counts as all gone."""
    lesions = timepoint.non_targets
    if timepoint.began_disease_free:
        return NO_DISEASE
    if missing := [lesion.name for lesion in lesions if lesion.state is State.MISSING]:
        return Verdict(Category.NE, f"Non-target disease was not evaluated ({listed(missing)}).")
    if remaining := [lesion.name for lesion in lesions if lesion.state is not State.GONE]:
        return Verdict(Category.NON_CR_NON_PD, f"Non-target disease remains ({listed(remaining)}).")
    return Verdict(Category.CR, "All non-target disease is gone." if lesions else "")


def make_call(timepoint: Timepoint, burden: Burden, verdict: Verdict, response: str) -> VisitCall:
    complete = not burden.missing
    doubts = [lesion.name for lesion in timepoint.equivocal]
    has_sum = bool(burden.evaluated or burden.missing)
    return VisitCall(
        visit=timepoint.name,
        day=timepoint.day if verdict.day is None else verdict.day,
        response=response,
        category=verdict.category,
        sum_mm=burden.sum_mm,
        complete=complete,
        terms=tuple(
            (each.name, each.size_mm)
            for each in burden.evaluated
            if each.size_mm is not None and each.name != WHOLE_SUM
        ),
        nadir_mm=burden.nadir_mm if has_sum else None,
        nadir_visit=burden.nadir_visit if has_sum else None,
        change_from_baseline_percent=burden.percent_from(burden.baseline_mm) if complete else None,
        change_from_nadir_percent=burden.percent_from(burden.nadir_mm) if complete else None,
        why=sentences(verdict.why, f"Equivocal new disease is ignored ({listed(doubts)})." if doubts else ""),
    )


def with_size(lesion: Reading) -> str:
    measured = lesion.finding and lesion.finding.size_mm and lesion.size_mm
    return f"{lesion.name} ({mm(measured)})" if measured else lesion.name
