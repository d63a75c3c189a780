"""Every visit's call: from its findings, from what its reader recorded, and from the visits before it."""

import sys
from dataclasses import replace
from decimal import localcontext
from typing import NamedTuple

from analysis.response.course import Course, Timepoint
from analysis.response.definition import Criteria
from analysis.response.progression import carried_forward
from analysis.response.protocol import Protocol
from analysis.response.records import Override, Recorded, Subject
from analysis.response.results import Category, VisitCall
from analysis.response.wording import EXACT, sentences


class Judged(NamedTuple):
    criteria: Criteria
    protocol: Protocol
    course: Course
    calls: list[VisitCall]
    """Those that endpoints use."""
    shown: list[VisitCall]

    @property
    def has_targets(self) -> bool:
        if self.course.baseline:
            return self.course.has_targets
        # Of recorded calls, only NON-CR/NON-PD says that there were none.
        return all(call.category != Category.NON_CR_NON_PD for call in self.calls)


def judge(subject: Subject, rules: Criteria, protocol: Protocol) -> Judged:
    """For a subject that `check_subject` has passed."""
    if not subject.dated:
        protocol = replace(protocol, confirm_days=sys.maxsize, confirm_pd_days=sys.maxsize)
    with localcontext(EXACT):
        return judge_course(rules.read(subject), rules, protocol, subject.overrides)


def judge_course(
    course: Course, rules: Criteria, protocol: Protocol, overrides: tuple[Override, ...] = ()
) -> Judged:
    standing = {each.visit: each for each in overrides if each.criteria == rules.name}
    if standing:
        signed = {
            name: Recorded(each.response, rules.responses[each.response]) for name, each in standing.items()
        }
        follow_ups = [replace(each, signed=signed.get(each.name)) for each in course.follow_ups]
        course = replace(course, follow_ups=follow_ups)
    own = [
        _with_recorded(call, timepoint, timepoint.recorded, rules) if timepoint.recorded else call
        for call, timepoint in zip(rules.judge(course, protocol), course.follow_ups, strict=True)
    ]
    judged = _concluded(own, course, rules, protocol)
    made: dict[str, VisitCall] = {}
    # In order, since an override of progression changes what is computed for the visits after it.
    for index, timepoint in enumerate(course.follow_ups if standing else ()):
        override, computed = standing.get(timepoint.name), judged.shown[index]
        if override and override.response != computed.response:
            own[index] = made[timepoint.name] = _overridden(computed, timepoint, override, rules)
            judged = _concluded(own, course, rules, protocol)
    return judged._replace(shown=[made.get(call.visit, call) for call in judged.shown]) if made else judged


def _called(call: VisitCall, timepoint: Timepoint, said: Recorded) -> VisitCall:
    """A sum that its reader called NE is no measure of change."""
    call = replace(call, day=timepoint.day, response=said.response, category=said.category)
    if said.category != Category.NE or call.sum_mm is None:
        return call
    return replace(call, complete=False, change_from_baseline_percent=None, change_from_nadir_percent=None)


def _overridden(call: VisitCall, timepoint: Timepoint, override: Override, rules: Criteria) -> VisitCall:
    return replace(
        _called(call, timepoint, Recorded(override.response, rules.responses[override.response])),
        why=sentences(override.why, f"The findings give {call.response}.", call.why),
        restarts_run=False,
        computed=call,
        carried_from=None,
    )


def _concluded(own: list[VisitCall], course: Course, rules: Criteria, protocol: Protocol) -> Judged:
    calls = carried_forward(own, rules.final)
    return Judged(
        rules, protocol, course, calls, rules.present(calls if protocol.pd_persists else own, protocol)
    )


def _with_recorded(call: VisitCall, timepoint: Timepoint, recorded: Recorded, rules: Criteria) -> VisitCall:
    as_recorded = _called(call, timepoint, recorded)
    if call.sum_mm is None and (call.category != Category.PD or not timepoint.new + timepoint.non_targets):
        return replace(
            as_recorded, why=f"The reader recorded {recorded.response}, with no sum to check it by."
        )
    unseen = _unseen_in_a_sum(call, recorded, rules.final)
    if not unseen:
        return call
    why = f"The recorded {recorded.response} stands, because a sum cannot show {unseen}."
    return replace(
        as_recorded, why=sentences(why, f"The sum gives {call.response}.", call.why), overruled=call
    )


def _unseen_in_a_sum(call: VisitCall, recorded: Recorded, final: str) -> str:
    """What could make the recorded call right although the sum gives a better one."""
    if call.response in (recorded.response, final):
        return ""
    if recorded.category == Category.PD:
        return "new lesions or non-target progression"
    if recorded.category == Category.NE and call.category != Category.PD:
        return "that a target went unmeasured"
    if (recorded.category, call.category) == (Category.PR, Category.CR):
        return "that non-target disease remains"
    return ""
