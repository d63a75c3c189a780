"""irRECIST: new lesions join the sum, and progression needs confirming."""

from collections.abc import Sequence

from analysis.response.admission import new_measured
from analysis.response.burden import (
    Burden,
    burdens,
    explain_incomplete_baseline,
    explain_missing,
    explain_resolved,
    explain_size,
)
from analysis.response.course import Course, Timepoint
from analysis.response.definition import Criteria
from analysis.response.progression import Progression, lasting_run
from analysis.response.protocol import Protocol
from analysis.response.readings import Reading, State
from analysis.response.results import Category, VisitCall
from analysis.response.verdicts import (
    NO_BASELINE,
    Verdict,
    growth,
    make_call,
    non_target_verdict,
    progression,
    worsening,
)
from analysis.response.wording import listed, mm, sentences


def _judge(course: Course, protocol: Protocol) -> list[VisitCall]:
    admitted = list(new_measured(course))
    summed = (timepoint.targets + new for timepoint, new in zip(course.follow_ups, admitted, strict=True))
    calls = []
    for timepoint, new, burden in zip(
        course.follow_ups, admitted, burdens(course, summed, protocol), strict=True
    ):
        unsummed = [lesion for lesion in timepoint.new if lesion not in new]
        verdict = _verdict(course, timepoint, burden, unsummed)
        verdict = verdict._replace(why=sentences(verdict.why, *_explain_new(new, unsummed)))
        calls.append(make_call(timepoint, burden, verdict, DEFINITION.spell(verdict.category)))
    return calls


def _verdict(course: Course, timepoint: Timepoint, burden: Burden, unsummed: list[Reading]) -> Verdict:
    if course.baseline is None:
        return NO_BASELINE
    signs = growth(burden)
    if burden.protocol.ir_nontarget_pd:
        signs += worsening(timepoint.non_targets, "Non-target") + worsening(unsummed, "New lesion")
    if signs:
        return progression(signs)
    if burden.baseline_mm is None:
        return Verdict(Category.NE, explain_incomplete_baseline(course))
    if burden.missing:
        return Verdict(Category.NE, explain_missing(burden))
    if course.has_targets and burden.unresolved:
        return Verdict(Category.PR if burden.has_shrunk() else Category.SD, explain_size(burden))

    non_target = non_target_verdict(timepoint)
    opening = explain_resolved(burden, "summed lesion") if course.has_targets else "There are no targets."
    why = sentences(opening, non_target.why)
    is_gone = all(each.state is State.GONE for each in timepoint.non_targets + unsummed)
    if burden.resolved and is_gone and not timepoint.began_disease_free:
        return Verdict(Category.CR, why)
    if course.has_targets:
        return Verdict(Category.PR, why)
    return Verdict(Category.NE if non_target.category == Category.NE else Category.NON_CR_NON_PD, why)


def _explain_new(summed: list[Reading], unsummed: list[Reading]) -> list[str]:
    notes = []
    if terms := [f"{each.name} ({mm(each.size_mm)})" for each in summed if each.size_mm]:
        notes.append(f"The sum includes new disease: {listed(terms)}.")
    if names := [each.name for each in unsummed if each.state is not State.GONE]:
        notes.append(
            f"New disease outside the sum ({listed(names)}) is not recorded as gone, so prevents irCR."
        )
    return notes


def _find_progression(calls: Sequence[VisitCall], protocol: Protocol) -> Progression | None:
    return lasting_run(calls, lambda opening, later: later.day - opening.day >= protocol.confirm_pd_days)


DEFINITION: Criteria = Criteria(
    name="irRECIST",
    label="irRECIST",
    position=2,
    responses=dict(zip(("irCR", "irPR", "irSD", "irNN", "irPD", "NE"), Category, strict=True)),
    judge=_judge,
    find_progression=_find_progression,
    sums_of="RECIST1.1",
    sums_new_lesions=True,
)
