"""Response rates and survival by arm, for the Response page and its tables."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, partial

from analysis.errors import InputError
from analysis.evaluation.arms import Observed, RateDifference, hazard_ratio, rate_difference
from analysis.evaluation.confusion import Proportion, proportion
from analysis.evaluation.inputs import Interval
from analysis.evaluation.landmark import FEWEST_EVENTS
from analysis.evaluation.survival import Curve, kaplan_meier, log_rank
from analysis.patients.immune import PAIR, Immune, immune
from analysis.patients.records import DURATIONS
from analysis.patients.trajectories import Time, Trajectory, trajectory
from analysis.response import CRITERIA, Category, find_criteria
from trialweb.reads.digests import Digest, Dossier, Source
from trialweb.trials.models import Trial

# More than this are not a trial's arms, and are not told apart.
MOST_ARMS = 30
EVERYONE, NO_ARM = "All patients", "No arm"
RATES = {
    "response": (Category.CR, Category.PR),
    "disease_control": (Category.CR, Category.PR, Category.SD, Category.NON_CR_NON_PD),
}


def _trajectory(criteria: str, dossier: Dossier) -> Trajectory | None:
    case = dossier.case
    if criteria not in case.trial.criteria:
        return None
    return trajectory(case.review, criteria, in_adjudication=bool(case.read and case.read.in_adjudication))


def _immune(dossier: Dossier) -> Immune | None:
    return immune(dossier.case.review) if PAIR[1] in dossier.case.trial.criteria else None


TRAJECTORIES: dict[str, Digest[Trajectory | None]] = {
    name: Digest(f"trajectory: {name}", Trajectory | None, partial(_trajectory, name)) for name in CRITERIA
}
IMMUNE: Digest[Immune | None] = Digest("immune", Immune | None, _immune)


@dataclass(frozen=True, eq=False)
class Arm:
    """`name` is None for all patients together, and "" for those with no arm."""

    name: str | None
    patients: list[Trajectory]

    @property
    def title(self) -> str:
        return EVERYONE if self.name is None else self.name or NO_ARM

    @property
    def in_adjudication(self) -> int:
        return sum(each.in_adjudication for each in self.patients)


@dataclass(frozen=True)
class Rate:
    share: Proportion
    against_reference: RateDifference | None


@dataclass(frozen=True)
class ArmRates:
    arm: Arm
    counts: Counter[Category]
    # By the keys of RATES.
    rates: dict[str, Rate]


@dataclass(frozen=True)
class ArmSurvival:
    arm: Arm
    curve: Curve
    hazard_ratio: Interval | None


@dataclass(frozen=True)
class Survival:
    endpoint: str
    # The last is all patients together.
    arms: list[ArmSurvival]
    # Of the log-rank test over the named arms.
    p_value: float | None
    recorded: int

    @property
    def title(self) -> str:
        return DURATIONS[self.endpoint]

    @property
    def pooled(self) -> Curve:
        return self.arms[-1].curve


class Efficacy:
    """Every patient of the source who is not `left_out` counts, whether or not they could be evaluated."""

    def __init__(
        self, source: Source, criteria: str, *, reference: str = "", left_out: Collection[int] = ()
    ) -> None:
        self.source, self.criteria, self._asked_reference = source, find_criteria(criteria), reference
        found = source.digests(TRAJECTORIES[self.criteria.name])
        self.patients = {key: each for key, each in found.items() if each and key not in left_out}

    @cached_property
    def has_calls(self) -> bool:
        return any(each.calls for each in self.patients.values())

    @cached_property
    def in_adjudication(self) -> dict[int, Trajectory]:
        return {key: each for key, each in self.patients.items() if each.in_adjudication}

    @cached_property
    def arms(self) -> list[Arm]:
        """Each arm where there are several, then all patients together."""
        found = defaultdict(list)
        for each in self.patients.values():
            found[each.arm].append(each)
        names = sorted(found, key=lambda name: (not name, name.casefold()))
        apart = [Arm(name, found[name]) for name in names] if 1 < len(names) <= MOST_ARMS else []
        return [*apart, Arm(None, list(self.patients.values()))]

    @cached_property
    def reference(self) -> Arm | None:
        named = [arm for arm in self.arms if arm.name]
        return (
            next((arm for arm in named if arm.name == self._asked_reference), named[0]) if named[1:] else None
        )

    def category(self, patient: Trajectory, confirmed: bool) -> Category:
        return self.criteria.responses[patient.response(confirmed)]

    def rates(self, confirmed: bool) -> list[ArmRates]:
        """Empty where nobody has a call, since 0% would then be no finding."""
        if not self.has_calls:
            return []
        counts = {arm: Counter(self.category(each, confirmed) for each in arm.patients) for arm in self.arms}
        shares = {arm: {name: _share(own, name) for name in RATES} for arm, own in counts.items()}

        def rate(arm: Arm, name: str) -> Rate:
            own, reference = shares[arm][name], self._reference_of(arm)
            return Rate(own, rate_difference(own, shares[reference][name]) if reference else None)

        return [ArmRates(arm, counts[arm], {name: rate(arm, name) for name in RATES}) for arm in self.arms]

    @cached_property
    def endpoints(self) -> list[str]:
        """Those worth a curve. Derived TTP and RFS mostly repeat PFS and OS."""
        times: dict[str, list[Time]] = defaultdict(list)
        for each in self.patients.values():
            for name, time in each.times.items():
                times[name].append(time)
        recorded = {name for name, own in times.items() if any(time.recorded for time in own)}
        derived = {
            # With no scans read, a derived PFS holds nothing but early deaths.
            "pfs": self.has_calls and bool(times["pfs"]),
            # With no death at all, deaths were most likely never entered.
            "os": any(time.event for time in times["os"]),
            "rfs": any(each.recurred and "rfs" in each.times for each in self.patients.values()),
        }
        return [name for name in DURATIONS if name in recorded or derived.get(name)]

    def survival(self, endpoint: str) -> Survival:
        observed: dict[Arm, Observed] = {}
        for arm in self.arms:
            if times := [time for each in arm.patients if (time := each.times.get(endpoint))]:
                observed[arm] = [time.days for time in times], [time.event for time in times]

        def ratio(arm: Arm) -> Interval | None:
            reference = self._reference_of(arm)
            return hazard_ratio(observed[arm], observed[reference]) if reference in observed else None

        named = [own for arm, own in observed.items() if arm.name]
        return Survival(
            endpoint,
            [ArmSurvival(arm, kaplan_meier(*own), ratio(arm)) for arm, own in observed.items()],
            log_rank(named) if sum(sum(events) for _, events in named) >= FEWEST_EVENTS else None,
            # The last times are those of all patients.
            recorded=sum(time.recorded for time in times),
        )

    @cached_property
    def immune(self) -> dict[int, Immune]:
        if PAIR[1] not in self.source.trial.criteria:
            return {}
        return {
            key: each for key, each in self.source.digests(IMMUNE).items() if each and key in self.patients
        }

    def _reference_of(self, arm: Arm) -> Arm | None:
        return self.reference if arm.name and arm is not self.reference else None


def steps(curve: Curve) -> list[tuple[float, float, float, float, int, int]]:
    """At each event or censoring: the time, survival and its limits, and patients at risk and censored."""
    censored = Counter(curve.censor_times)
    times = sorted({*curve.times, *censored})
    places = (bisect_right(curve.times, time) - 1 for time in times)
    return [
        (time, curve.survival[at], curve.low[at], curve.high[at], at_risk, censored[time])
        for time, at, at_risk in zip(times, places, curve.at_risk(times), strict=True)
    ]


def _share(counts: Counter[Category], rate: str) -> Proportion:
    share = proportion(sum(counts[each] for each in RATES[rate]), counts.total())
    assert share, "An arm has a patient."
    return share


def check_reference(efficacy: Efficacy, asked: str) -> None:
    """Another arm must not stand in for the one that was asked for."""
    if asked and efficacy.reference and efficacy.reference.name != asked:
        raise InputError(f"None of these patients is in an arm named “{asked}”.")


def chosen_criteria(trial: Trial, asked: str) -> str:
    if asked and asked not in trial.criteria:
        raise InputError(f"This trial has no criteria “{asked}”. Choose from {', '.join(trial.criteria)}.")
    return asked or trial.pfs_criteria
