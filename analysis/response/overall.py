"""The overall response of RECIST 1.1. Criteria that differ only in the target call reuse it."""

from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile

from analysis.response.burden import (
    RECIST_THRESHOLDS,
    Burden,
    Thresholds,
    burdens,
    explain_incomplete_baseline,
    explain_missing,
    explain_resolved,
    explain_size,
)
from analysis.response.confirmation import confirmed_pair
from analysis.response.course import Course, Timepoint
from analysis.response.protocol import Protocol
from analysis.response.readings import Reading
from analysis.response.remission import Remission, remission_after
from analysis.response.results import Category, VisitCall
from analysis.response.verdicts import (
    NO_BASELINE,
    Verdict,
    growth,
    make_call,
    non_target_verdict,
    progression,
    with_size,
    worsening,
)
from analysis.response.wording import sentences

TargetRule = Callable[[Course, Burden], Verdict]


def target_verdict(course: Course, burden: Burden) -> Verdict:
    if signs := growth(burden):
        return signs[0]
    if burden.baseline_mm is None:
        return Verdict(Category.NE, explain_incomplete_baseline(course))
    if burden.resolved:
        return Verdict(Category.CR, explain_resolved(burden, "target"))
    if burden.missing:
        return Verdict(Category.NE, explain_missing(burden))
    return Verdict(Category.PR if burden.has_shrunk() else Category.SD, explain_size(burden))


def judge_visits(
    course: Course,
    protocol: Protocol,
    *,
    rule: TargetRule = target_verdict,
    needs: Thresholds = RECIST_THRESHOLDS,
) -> list[VisitCall]:
    calls = []
    remission = None
    targets = (timepoint.targets for timepoint in course.follow_ups)
    for timepoint, burden in zip(course.follow_ups, burdens(course, targets, protocol, needs), strict=True):
        verdict = _visit_verdict(course, timepoint, burden, rule, remission)
        calls.append(make_call(timepoint, burden, verdict, verdict.category.value))
        remission = remission_after(remission, timepoint, verdict)
    return calls


def combine(target: Verdict | None, non_target: Verdict) -> Verdict:
    """The overall call where nothing shows progression."""
    if target is None:
        return Verdict(non_target.category, f"There are no targets. {non_target.why}")
    if target.category != Category.CR:
        return target
    category = Category.CR if non_target.category == Category.CR else Category.PR
    return Verdict(category, sentences(target.why, non_target.why))


def with_persisting_pr(calls: list[VisitCall], protocol: Protocol) -> list[VisitCall]:
    """Show SD after a confirmed PR as PR, where the protocol asks for that."""
    if not protocol.pr_persists:
        return calls
    before_pd = list(takewhile(lambda call: call.category != Category.PD, calls))
    pair = confirmed_pair(before_pd, Category.PR, protocol)
    if pair is None:
        return calls
    first, confirming = pair
    note = (
        f"The partial response at {first.visit}, confirmed at {confirming.visit}, stands until progression."
    )
    return [
        replace(call, response=first.response, category=Category.PR, why=sentences(note, call.why))
        if call.category == Category.SD and call.day > confirming.day
        else call
        for call in before_pd
    ] + calls[len(before_pd) :]


def _visit_verdict(
    course: Course, timepoint: Timepoint, burden: Burden, rule: TargetRule, remission: Remission | None
) -> Verdict:
    if course.baseline is None:
        return NO_BASELINE
    target = rule(course, burden) if course.has_targets else None
    signs = [target] if target and target.category == Category.PD else []
    signs += worsening(timepoint.non_targets, "Non-target")
    signs += [new_lesion(lesion) for lesion in timepoint.new if lesion.definite]
    if remission:
        back = remission.returned_targets(burden) + remission.returned_non_targets(timepoint)
        signs += remission.signs(back)
    return progression(signs) if signs else combine(target, non_target_verdict(timepoint))


def new_lesion(lesion: Reading) -> Verdict:
    if lesion.proved_at:
        why = f"New lesion {lesion.name} was equivocal here and proved definite at {lesion.proved_at}."
    else:
        why = f"{with_size(lesion)} is a definite new lesion."
    return Verdict(Category.PD, why, lesion.day)
