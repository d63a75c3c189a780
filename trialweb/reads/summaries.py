"""Endpoints and fragile calls counted over a trial, for its Endpoints page and its tables."""

from collections.abc import Collection
from dataclasses import dataclass, field

from msgspec import Struct

from analysis import response
from analysis.patients.records import DURATIONS
from trialweb.reads.digests import Digest, Dossier
from trialweb.reads.listing import Chip, Named
from trialweb.trials.models import Trial

ENDPOINTS = DURATIONS | {"dor": "Duration of response", "confirmed_dor": "Duration of confirmed response"}
# These follow from the calls, so each set of criteria has its own. The others follow from dates.
BY_CRITERIA = ("pfs", "ttp", "dor", "confirmed_dor")
BY_DATES = ("os", "rfs")


class Ending(Struct, array_like=True, gc=False):
    event: bool
    recorded: bool
    censored_by: str


class Judgement(Struct, array_like=True, gc=False):
    best: str
    confirmed_best: str
    progression_free: bool | None
    calls: int
    # Timepoint ids.
    fragile: list[int]


class Endings(Struct, array_like=True, gc=False):
    patient: Named
    has_outcome: bool
    # In the order of the trial's tallies.
    endpoints: list[Ending | None]
    by_criteria: dict[str, Judgement]


class FragileCall(Struct, array_like=True, gc=False):
    timepoint: str
    call: Chip
    fragility: response.Fragility


@dataclass
class Tally:
    """One endpoint over the patients who have it."""

    endpoint: str
    criteria: str | None
    patients: int = 0
    events: int = 0
    recorded: int = 0
    # By rule, the patients whose event it censored. A rule in force is listed even with none.
    set_aside: dict[str, list[Named]] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return ENDPOINTS[self.endpoint]

    @property
    def censored(self) -> int:
        return self.patients - self.events


def rules_in_force(trial: Trial) -> list[str]:
    """As `Endpoint.censored_by` names them."""
    protocol = trial.protocol
    rules = {"new therapy": protocol.censor_new_therapy, "missed visits": protocol.max_gap_days is not None}
    return [rule for rule, is_on in rules.items() if is_on]


def tally_endpoints(trial: Trial, patients: Collection[Endings]) -> list[Tally]:
    tallies = [
        Tally(name, criteria, set_aside={rule: [] for rule in rules_in_force(trial)} if criteria else {})
        for name, criteria in _endpoints_of(trial)
    ]
    for each in patients:
        for tally, ending in zip(tallies, each.endpoints, strict=True):
            if ending:
                tally.patients += 1
                tally.events += ending.event
                tally.recorded += ending.recorded
                if ending.censored_by:
                    tally.set_aside.setdefault(ending.censored_by, []).append(each.patient)
    return tallies


def _endpoints_of(trial: Trial) -> list[tuple[str, str | None]]:
    by_criteria = [(name, criteria) for criteria in trial.criteria for name in BY_CRITERIA]
    return [*by_criteria, *((name, None) for name in BY_DATES)]


def _endings(dossier: Dossier) -> Endings:
    case, review = dossier.case, dossier.case.review
    endpoints = (review.endpoint(*each) for each in _endpoints_of(case.trial))
    return Endings(
        Named.of(case.patient),
        case.has_outcome,
        [Ending(each.event, each.recorded, str(each.censored_by)) if each else None for each in endpoints],
        {
            criteria: Judgement(
                assessment.best_response.response,
                assessment.confirmed_best_response.response,
                response.progression_free_at(review.endpoint("pfs", criteria), review.protocol.landmark_days),
                len(assessment.visits),
                [each.pk for each in case.timepoints if each.name in review.fragility(criteria)],
            )
            for criteria, assessment in case.assessments.items()
        },
    )


def _fragile_calls(dossier: Dossier) -> dict[tuple[str, int], FragileCall]:
    case = dossier.case
    return {
        (criteria, timepoint.pk): FragileCall(timepoint.name, Chip.of(call), fragility)
        for criteria in case.trial.criteria
        for timepoint in case.timepoints
        if (fragility := case.review.fragility(criteria).get(timepoint.name))
        and (call := case.call(timepoint, criteria))
    }


ENDINGS = Digest("endings", Endings, _endings)
# By criteria and timepoint id.
FRAGILE_CALLS = Digest("fragile calls", dict[tuple[str, int], FragileCall], _fragile_calls)
