"""Two readers' signed reads, over the visits that both have signed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from trialweb.provenance import fingerprint
from trialweb.reads.cases import Case, signed_case
from trialweb.reads.models import Read
from trialweb.review.variables import VARIABLES


def signed_by_all(cases: Sequence[Case]) -> set[int]:
    return set.intersection(*(set(case.signatures) for case in cases))


def over(case: Case, visits: Collection[int]) -> Case:
    """The case as if it had only these timepoints."""
    timepoints = [each for each in case.timepoints if each.pk in visits]
    if len(timepoints) == len(case.timepoints):
        return case
    measurements = {key: each for key, each in case.measurements.items() if key[1] in visits}
    found, names = {lesion for lesion, _ in measurements}, {each.name for each in timepoints}
    return replace(
        case,
        timepoints=timepoints,
        lesions=[each for each in case.lesions if each.pk in found],
        measurements=measurements,
        recorded_calls={key: each for key, each in case.recorded_calls.items() if key[0] in visits},
        signatures={key: each for key, each in case.signatures.items() if key in visits},
        overrides=tuple(each for each in case.overrides if each.visit in names),
    )


@dataclass(frozen=True)
class Comparison:
    # By read id, the first reader's first.
    cases: dict[int, Case]

    @classmethod
    def of(cls, first: Read, second: Read) -> Self:
        cases = {read.pk: signed_case(read) for read in (first, second)}
        visits = signed_by_all(list(cases.values()))
        return cls({pk: over(case, visits) for pk, case in cases.items()})

    def values(self, variable: str) -> list[str]:
        return [VARIABLES[variable].value(case.review) for case in self.cases.values()]

    @cached_property
    def differences(self) -> dict[str, list[str]]:
        case = next(iter(self.cases.values()))
        if not any(each.is_follow_up for each in case.timepoints):
            return {}
        values = {key: self.values(key) for key in VARIABLES if key in case.trial.adjudicated}
        return {key: pair for key, pair in values.items() if pair[0] != pair[1]}

    @property
    def signatures(self) -> list[tuple[int, str]]:
        """The id and hash of each signed visit that is compared."""
        cases = self.cases.values()
        return sorted((each.pk, each.content_hash) for case in cases for each in case.signatures.values())

    @property
    def hash(self) -> str:
        """It changes when either reader signs any of these visits again, or both sign another."""
        return fingerprint(self.signatures)
