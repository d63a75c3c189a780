"""Agreement between a trial's readers, and between its sites and the central read."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from msgspec import Struct

from analysis.evaluation.confusion import Proportion, proportion
from analysis.evaluation.readers import Discordance, Kappa, cohen_kappa, discordance, fleiss_kappa
from analysis.response import Category
from trialweb.reads.cases import Case
from trialweb.reads.digests import Digest, Dossier, Source
from trialweb.review.comparing import over, signed_by_all
from trialweb.review.variables import progression_of

SITE_NAMES = re.compile(r"(?<![a-z])(investigator|site|local)(?![a-z])", re.IGNORECASE)
SCALE = (Category.CR.value, Category.PR.value, Category.SD.value, Category.PD.value)


class Verdict(Struct, array_like=True, gc=False):
    """One read by one set of criteria. Visits are given by their place in the patient's order."""

    reader: str
    is_site: bool
    accepted: bool
    best: str
    progression: int | None
    last: int


def _verdicts(dossier: Dossier) -> dict[str, list[Verdict]]:
    cases = [case for case in dossier.reads if case.read and not case.read.replaced]
    if len(cases) < 2:
        return {}
    # Else the faster of two readers would seem to disagree with the slower.
    signing = [case for case in cases if case.needs_signing and case.signatures]
    compared = [over(case, signed_by_all(signing)) if signing else case for case in cases]
    recorded = sorted({criteria for case in cases for _, criteria in case.recorded_calls})
    order = {each.name: place for place, each in enumerate(dossier.case.timepoints)}
    imported = sum(case.read.reader_id is None for case in cases if case.read)
    return {
        criteria: [each for case in compared if (each := _verdict(case, criteria, order, imported == 1))]
        for criteria in dict.fromkeys([*dossier.case.trial.criteria, *recorded])
    }


def _verdict(case: Case, criteria: str, order: dict[str, int], has_one_import: bool) -> Verdict | None:
    assessment, read = case.review.assessment(criteria), case.read
    if not (read and assessment.visits):
        return None
    is_site = read.reader_id is None and bool(
        SITE_NAMES.search(read.name) or (has_one_import and case.trial.central_review)
    )
    # Whether SD lasted long enough is no judgement of the reader's, and without dates it never has.
    called = {call.category for call in case.review.window(criteria).calls}
    best = next((each for each in Category if each in called), Category.NE)
    progression = progression_of(case.review, criteria)
    return Verdict(
        read.name,
        is_site,
        read.accepted,
        (Category.SD if best == Category.NON_CR_NON_PD else best).value,
        order[progression.opening.visit] if progression else None,
        order[assessment.visits[-1].visit],
    )


VERDICTS: Digest[dict[str, list[Verdict]]] = Digest("verdicts", dict[str, list[Verdict]], _verdicts)


@dataclass(frozen=True)
class Pair:
    """Two reads of each of some patients, on best response."""

    one: str
    other: str
    calls: list[tuple[str, str]]

    @property
    def agreed(self) -> Proportion | None:
        return proportion(sum(one == other for one, other in self.calls), len(self.calls))

    @property
    def kappa(self) -> Kappa | None:
        return cohen_kappa(self.calls)

    @property
    def weighted(self) -> Kappa | None:
        return cohen_kappa(self.calls, SCALE)


@dataclass(frozen=True)
class Agreement:
    criteria: str
    patients: list[list[Verdict]]

    @cached_property
    def panels(self) -> list[list[Verdict]]:
        """Each patient's reads but the site's, where there are several."""
        panels = ([each for each in reads if not each.is_site] for reads in self.patients)
        return [sorted(panel, key=lambda each: each.reader) for panel in panels if len(panel) > 1]

    @cached_property
    def panel_size(self) -> int:
        """The commonest number of readers."""
        sizes = Counter(map(len, self.panels))
        return max(sizes, key=lambda size: (sizes[size], size), default=0)

    @cached_property
    def _full_panels(self) -> list[list[Verdict]]:
        return [panel for panel in self.panels if len(panel) == self.panel_size]

    @cached_property
    def _ratings(self) -> list[list[str]]:
        return [[each.best for each in panel] for panel in self._full_panels]

    @property
    def split(self) -> Proportion | None:
        return proportion(sum(len(set(row)) > 1 for row in self._ratings), len(self._ratings))

    @property
    def fleiss(self) -> Kappa | None:
        return fleiss_kappa(self._ratings)

    @cached_property
    def pairs(self) -> list[Pair]:
        """In the patients of Fleiss' kappa, so that all of the figures can be compared."""
        return _pairs(self._full_panels)

    @cached_property
    def wider_pairs(self) -> list[Pair]:
        """In every patient that both read, for the pairs who read others too."""
        return [each for each in _pairs(self.panels) if each not in self.pairs]

    @cached_property
    def site(self) -> Pair | None:
        calls = [(site.best, central.best) for site, central in self._against_site()]
        return Pair("Site", "Central", calls) if calls else None

    @cached_property
    def discordance(self) -> Discordance:
        return discordance(_progressions(*pair) for pair in self._against_site())

    def _against_site(self) -> Iterator[tuple[Verdict, Verdict]]:
        for reads in self.patients:
            site = next((each for each in reads if each.is_site), None)
            central = next((each for each in reads if each.accepted and not each.is_site), None)
            if site and central:
                yield site, central


def _pairs(panels: list[list[Verdict]]) -> list[Pair]:
    calls = defaultdict(list)
    for panel in panels:
        for one, other in combinations(panel, 2):
            calls[one.reader, other.reader].append((one.best, other.best))
    return [Pair(*names, calls[names]) for names in sorted(calls)]


def _progressions(site: Verdict, central: Verdict) -> tuple[int | None, int | None]:
    """Progression at a visit that the other side has yet to read is no disagreement."""

    def known(own: Verdict, other: Verdict) -> int | None:
        is_ahead = other.progression is None and (own.progression or 0) > other.last
        return None if is_ahead else own.progression

    return known(site, central), known(central, site)


def agreements(source: Source) -> list[Agreement]:
    """For each set of criteria under which some patient has several reads, the trial's own first."""
    by_criteria: dict[str, list[list[Verdict]]] = {source.trial.pfs_criteria: []}
    for patient in source.digests(VERDICTS).values():
        for criteria, reads in patient.items():
            by_criteria.setdefault(criteria, []).append(reads)
    found = (Agreement(*each) for each in by_criteria.items())
    return [each for each in found if each.panels or each.site]
