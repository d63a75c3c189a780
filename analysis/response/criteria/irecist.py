"""iRECIST: progression is unconfirmed (iUPD) until it worsens further (iCPD), or is cancelled."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

from analysis.response.admission import new_measured
from analysis.response.burden import Burden, burdens, explain_growth
from analysis.response.course import Course, Timepoint
from analysis.response.definition import Criteria
from analysis.response.overall import combine, new_lesion, target_verdict
from analysis.response.progression import lasting_run
from analysis.response.protocol import Protocol
from analysis.response.readings import Reading, State, total_mm
from analysis.response.remission import Remission, remission_after, standing_category
from analysis.response.results import Category, VisitCall
from analysis.response.verdicts import (
    NO_BASELINE,
    Verdict,
    make_call,
    non_target_verdict,
    progression,
    worsening,
)
from analysis.response.wording import days, listed, mm, sentences

STEP_MM = 5
UNCONFIRMED, CONFIRMED = "iUPD", "iCPD"
_TARGET_RANKS = (Category.CR, Category.PR, Category.SD, Category.PD)


class _Scan(NamedTuple):
    timepoint: Timepoint
    burden: Burden
    target: Verdict | None
    new_burden: Burden
    unsummed: list[Reading]


class _Triggers(NamedTuple):
    """The signs of progression in each category."""

    target: list[Verdict]
    non_target: list[Verdict]
    new: list[Verdict]
    lesions: set[str]
    """The non-target and new lesions behind them."""

    @property
    def signs(self) -> list[Verdict]:
        return self.target + self.non_target + self.new


@dataclass
class _Run:
    opening: _Scan
    day: int
    triggers: _Triggers
    sum_from: _Scan
    new_sum_from: _Scan
    """The visits from which the two sums' further growth is measured."""

    def moves_on(self, scan: _Scan) -> None:
        if scan.burden.protocol.icpd_reference == "previous":
            self.sum_from = self.sum_from if scan.burden.missing else scan
            self.new_sum_from = self.new_sum_from if scan.new_burden.missing else scan


def _judge(course: Course, protocol: Protocol) -> list[VisitCall]:
    calls = []
    run: _Run | None = None
    remission = None
    known: list[Reading] = []
    for scan in _scans(course, protocol):
        earlier = run
        triggers = _triggers(scan, run.opening.timepoint.new if run else known, remission)
        outcome = _in_run(run, scan, triggers, dated=course.dated) if run else ""
        if run and not isinstance(outcome, str):
            verdict, response = outcome
            run.moves_on(scan)
            run = None if response == CONFIRMED else run
            calls.append(_call(scan, verdict, response))
        else:
            triggers = _triggers(scan, known, remission) if run else triggers
            verdict = _outside_run(scan, triggers) if course.baseline else NO_BASELINE
            opens = verdict.category == Category.PD
            verdict = verdict._replace(why=sentences(str(outcome), verdict.why))
            call = _call(scan, verdict, UNCONFIRMED if opens else DEFINITION.spell(verdict.category))
            calls.append(replace(call, restarts_run=True) if run and opens else call)
            run = _Run(scan, call.day, triggers, scan, scan) if opens else None
        if (signed := scan.timepoint.signed) and signed.response != calls[-1].response:
            run = _run_as_signed(signed.response, earlier, scan, triggers)
        if standing_category(scan.timepoint, verdict) != Category.PD:
            remission = remission_after(remission, scan.timepoint, verdict)
        known = scan.timepoint.new
    return calls


def _run_as_signed(response: str, earlier: _Run | None, scan: _Scan, triggers: _Triggers) -> _Run | None:
    """Only an iUPD that the reader stands by can be confirmed."""
    if response == UNCONFIRMED:
        return earlier or _Run(scan, scan.timepoint.day, triggers, scan, scan)
    return earlier if response == "NE" else None


def _scans(course: Course, protocol: Protocol) -> Iterator[_Scan]:
    admitted = list(new_measured(course))
    targets = burdens(course, (timepoint.targets for timepoint in course.follow_ups), protocol)
    # New lesions have no baseline sum, so their nadir begins with the first one measured.
    new = burdens(replace(course, baseline_sum_mm=None), admitted, protocol)
    previous = None
    for timepoint, burden, summed, new_burden in zip(course.follow_ups, targets, admitted, new, strict=True):
        target = target_verdict(course, burden) if course.baseline and course.has_targets else None
        unsummed = [each for each in timepoint.new if each not in summed]
        yield _Scan(timepoint, burden, target, _with_first_nadir(new_burden, previous), unsummed)
        previous = timepoint


def _with_first_nadir(new: Burden, previous: Timepoint | None) -> Burden:
    """A small new lesion that grows into the sum has no nadir yet, so its last size serves as one."""
    if new.nadir_mm is not None or previous is None or not new.evaluated:
        return new
    names = {each.name for each in new.evaluated}
    before = [each for each in previous.new if each.name in names and each.size_mm is not None]
    if len(before) < len(names):
        return new
    return replace(new, nadir_mm=total_mm(before), nadir_visit=previous.name)


def _triggers(scan: _Scan, known: list[Reading], remission: Remission | None) -> _Triggers:
    timepoint = scan.timepoint
    target = [scan.target] if scan.target and scan.target.category == Category.PD else []
    non_target = worsening(timepoint.non_targets, "Non-target")
    back = []
    if remission:
        back = remission.returned_non_targets(timepoint)
        target += remission.signs(remission.returned_targets(scan.burden))
        non_target += remission.signs(back)

    fresh = _fresh(timepoint, known)
    new = [new_lesion(each) for each in fresh] + worsening(scan.unsummed, "New lesion")
    behind = (
        back + fresh + [each for each in timepoint.non_targets + scan.unsummed if each.state is State.WORSE]
    )
    if scan.new_burden.has_grown() and scan.new_burden.unresolved:
        why = explain_growth(scan.new_burden, "The new lesions' sum of")
        new.append(Verdict(Category.PD, why, scan.new_burden.growth_day()))
        behind += scan.new_burden.evaluated
    return _Triggers(target, non_target, new, {each.name for each in behind})


def _fresh(timepoint: Timepoint, known: list[Reading]) -> list[Reading]:
    names = {each.name for each in known}
    return [each for each in timepoint.new if each.definite and each.name not in names]


def _outside_run(scan: _Scan, triggers: _Triggers) -> Verdict:
    if triggers.signs:
        verdict = progression(triggers.signs)
        return verdict._replace(why=f"{verdict.why} Progression is unconfirmed until a later scan is worse.")
    verdict = combine(scan.target, non_target_verdict(scan.timepoint))
    remaining = [each.name for each in scan.timepoint.new if each.state is not State.GONE]
    if verdict.category == Category.CR and remaining:
        why = f"{verdict.why} New disease ({listed(remaining)}) is not recorded as gone, so prevents iCR."
        return Verdict(Category.PR if scan.target else Category.NON_CR_NON_PD, why)
    return verdict


def _in_run(run: _Run, scan: _Scan, triggers: _Triggers, *, dated: bool) -> tuple[Verdict, str] | str:
    """The verdict and its spelling, or else the reason that the run is cancelled."""
    opened = f"The iUPD at {run.opening.timepoint.name}"
    confirming = _confirming(run, scan, triggers)
    shown = progression(confirming or triggers.signs)
    gap = (scan.timepoint.day if shown.day is None else shown.day) - run.day
    needed = scan.burden.protocol.confirm_pd_days
    if gap < needed:
        why = (
            f"{opened} was {days(gap)} earlier; confirming or cancelling it needs {days(needed)}."
            if dated
            else f"{opened} can be neither confirmed nor cancelled without dates."
        )
        return shown._replace(why=sentences(why, shown.why)), UNCONFIRMED
    if confirming:
        return shown._replace(why=f"{opened} is confirmed {days(gap)} later. {shown.why}"), CONFIRMED
    unseen = [each.name for each in scan.timepoint.non_targets if each.state is State.MISSING]
    if missing := scan.burden.missing if scan.target else unseen:
        return Verdict(Category.NE, f"There is no finding for {listed(missing)}. {opened} stays open."), "NE"
    if not triggers.target and (improvement := _improvement(run, scan)):
        return f"{opened} is cancelled: {improvement}."
    why = f"{opened} has neither worsened enough to be confirmed nor improved enough to be cancelled."
    return shown._replace(
        why=sentences(why, shown.why or (scan.target.why if scan.target else ""))
    ), UNCONFIRMED


def _confirming(run: _Run, scan: _Scan, now: _Triggers) -> list[Verdict]:
    """Further worsening in a category that opened the run, or any trigger in another."""
    timepoint, opened = scan.timepoint, run.triggers
    target = _risen("Sum", scan.burden, run.sum_from.burden, run.sum_from) if opened.target else now.target
    non_target = worsening(timepoint.non_targets, "Non-target") if opened.non_target else now.non_target
    if not opened.new:
        return target + non_target + now.new
    return [
        *target,
        *non_target,
        *map(new_lesion, _fresh(timepoint, run.opening.timepoint.new)),
        *_risen("The new lesions' sum of", scan.new_burden, run.new_sum_from.new_burden, run.new_sum_from),
        *worsening(scan.unsummed, "New lesion"),
    ]


def _risen(noun: str, burden: Burden, earlier: Burden, at: _Scan) -> list[Verdict]:
    before = earlier.sum_mm or Decimal(0)
    if burden.sum_mm is None or burden.sum_mm - before < STEP_MM or not burden.unresolved:
        return []
    rise = f"{mm(burden.sum_mm - before)} above the {mm(before)} at {at.timepoint.name}"
    return [Verdict(Category.PD, f"{noun} {mm(burden.sum_mm)} is {rise}.", burden.growth_day())]


def _improvement(run: _Run, scan: _Scan) -> str:
    then, now = run.opening, scan
    if then.target and now.target:
        was = Category.PD if run.triggers.target else then.target.category
        # Nothing can be said to be better than targets that were not evaluated.
        if was in _TARGET_RANKS and now.target.category in _TARGET_RANKS[: _TARGET_RANKS.index(was)]:
            return f"the targets have improved from {was} to {now.target.category}"
    if (
        then.burden.sum_mm
        and now.burden.sum_mm is not None
        and then.burden.sum_mm - now.burden.sum_mm >= STEP_MM
    ):
        return f"the sum has fallen by {mm(then.burden.sum_mm - now.burden.sum_mm)} since"
    gone = {each.name for each in now.timepoint.non_targets + now.timepoint.new if each.state is State.GONE}
    if run.triggers.lesions and run.triggers.lesions <= gone:
        return f"the disease that opened it ({listed(run.triggers.lesions)}) is gone"
    return ""


def _call(scan: _Scan, verdict: Verdict, response: str) -> VisitCall:
    return make_call(scan.timepoint, scan.burden, verdict, response)


DEFINITION: Criteria = Criteria(
    name="iRECIST",
    label="iRECIST",
    position=3,
    responses={
        "iCR": Category.CR,
        "iPR": Category.PR,
        "iSD": Category.SD,
        "NON-iCR/NON-iUPD": Category.NON_CR_NON_PD,
        CONFIRMED: Category.PD,
        UNCONFIRMED: Category.PD,
        "NE": Category.NE,
    },
    judge=_judge,
    find_progression=lambda calls, protocol: lasting_run(calls, lambda _, later: later.response == CONFIRMED),
    final=CONFIRMED,
    sums_of="RECIST1.1",
    sums_new_lesions=True,
    sum_steps_mm=(STEP_MM,),
)
