"""From one reader's records to calls and endpoints."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from analysis.errors import InputError
from analysis.response.best import Window
from analysis.response.censoring import End, FollowUp
from analysis.response.checks import check_subject
from analysis.response.judging import Judged, judge
from analysis.response.progression import calls_through, calls_until
from analysis.response.protocol import DEFAULT_PROTOCOL, Protocol
from analysis.response.records import Subject
from analysis.response.registry import find_criteria
from analysis.response.results import Assessment, Best, Category, Endpoint, VisitCall
from analysis.response.wording import days, listed


def assess(subject: Subject, criteria: str, protocol: Protocol = DEFAULT_PROTOCOL) -> Assessment:
    """Call every follow-up visit, and derive the endpoints.

    Incomplete records give NE or None with a reason. Contradictory ones raise InputError.
    """
    check_subject(subject)
    return conclude(subject, judge(subject, find_criteria(criteria), protocol))


def conclude(subject: Subject, judged: Judged) -> Assessment:
    """Best response and endpoints, from the calls."""
    rules, protocol, course = judged.criteria, judged.protocol, judged.course
    known = partial(
        Assessment, rules.name, course.baseline_sum_mm if course.has_targets else None, tuple(judged.shown)
    )
    if not subject.dated:
        window = counted_window(subject, judged)
        return known(window.best(), window.confirmed_best(), None)
    start = protocol.start_of(subject)
    if start is None:
        origin = protocol.origin.replace("-", " ")
        why = (
            f"No {origin} is recorded, so neither best response nor progression-free survival can be derived."
        )
        unknown = Best(rules.spell(Category.NE), Category.NE, None, why)
        return known(unknown, unknown, None)

    follow_up = FollowUp(
        calls=[call for call in judged.calls if call.day >= start],
        start=start,
        treatment_start=subject.start,
        new_therapy=subject.new_therapy,
        has_baseline=course.baseline is not None or any(visit.recorded for visit in subject.follow_ups),
        criteria=rules,
        protocol=protocol,
    )
    window = counted_window(subject, judged)
    end = follow_up.end(subject.death)
    return known(
        best_response=window.best(),
        confirmed_best_response=window.confirmed_best(),
        pfs=end.since(start),
        time_to_progression=(end if subject.death is None else follow_up.end(None)).since(start),
        duration_of_response=_duration(window.first_response(), end, start),
        confirmed_duration_of_response=_duration(window.first_confirmed_response(), end, start),
    )


def assess_as_of(
    subject: Subject, visit_name: str, criteria: str, protocol: Protocol = DEFAULT_PROTOCOL
) -> VisitCall:
    """The call as it was known at that visit: later visits are unseen, so nothing is back-dated to it."""
    rules = find_criteria(criteria)
    visits = subject.follow_ups_in_order()
    names = [visit.name for visit in visits]
    if names.count(visit_name) != 1:
        raise InputError(f"There is no single follow-up visit named {visit_name}.")
    known = replace(subject, follow_ups=tuple(visits[: names.index(visit_name) + 1]))
    check_subject(known)
    return judge(known, rules, protocol).shown[-1]


class Standing(NamedTuple):
    """What was known of progression at a visit."""

    progressed: bool
    """The latest call was progression, confirmed or not, or time to progression had ended."""
    ended: int | None
    """The day of the visit at which it had ended."""


def standing_as_of(subject: Subject, seen: Mapping[str, int], criteria: str, protocol: Protocol) -> Standing:
    """From the visits `seen`, with their days, so no later scan can confirm, cancel or back-date anything."""
    visits = tuple(visit for visit in subject.follow_ups if visit.name in seen)
    known = replace(subject, follow_ups=visits, death=None)
    judged = judge(known, find_criteria(criteria), protocol)
    end = conclude(known, judged).time_to_progression
    if end and end.event and end.visit:
        return Standing(True, seen[end.visit])
    return Standing(bool(judged.calls) and judged.calls[-1].category == Category.PD, None)


def counted_window(subject: Subject, judged: Judged) -> Window:
    """The calls that best response is chosen from."""
    if not subject.dated:
        return _window(judged, None, None)
    return _window(judged, judged.protocol.start_of(subject), subject.new_therapy)


def _window(judged: Judged, start: int | None, therapy: int | None) -> Window:
    after_start = [call for call in judged.calls if start is None or call.day > start]
    calls = calls_until(after_start, therapy)
    dropped = [call.visit for call in after_start if therapy is not None and call.day > therapy]
    run = judged.criteria.find_progression(calls, judged.protocol)
    return Window(
        calls=calls_through(calls, run.closing if run else None),
        start=start,
        has_targets=judged.has_targets,
        criteria=judged.criteria,
        protocol=judged.protocol,
        note=f"Visits after the new therapy are left out ({listed(dropped)})." if dropped else "",
    )


def _duration(response: VisitCall | None, end: End, start: int) -> Endpoint | None:
    if response is None:
        return None
    began = f"The response began at {response.visit}, {days(response.day - start)} after the start."
    return end._replace(why=f"{began} {end.why}").since(response.day)
