"""How far readers agree: with each other, and a site with the central read."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from analysis.errors import InputError
from analysis.evaluation.confusion import Proportion, proportion
from analysis.evaluation.inputs import Numbers
from analysis.evaluation.roc import Z_95


@dataclass(frozen=True)
class Kappa:
    """Its 95% limits are None where the sample shows no variation to estimate them from."""

    value: float
    low: float | None
    high: float | None
    n: int


def cohen_kappa(
    pairs: Iterable[tuple[Hashable, Hashable]], order: Sequence[Hashable] | None = None
) -> Kappa | None:
    """Plain or, given the `order` of the scale, with linear weights and without pairs that are off it.

    The limits are large-sample ones. None when chance alone gives full agreement.
    """
    from statsmodels.stats.inter_rater import cohens_kappa

    counts = Counter(pair for pair in pairs if order is None or all(each in order for each in pair))
    used = list(dict.fromkeys(each for pair in counts for each in pair))
    if len(used) < 2:
        return None
    scale = order or used
    table = np.array([[counts[one, other] for other in scale] for one in scale], dtype=float)
    with np.errstate(invalid="ignore", divide="ignore"):
        found = cohens_kappa(table, wt="linear" if order else None)
    return _with_limits(found.kappa, found.var_kappa, counts.total())


def fleiss_kappa(ratings: Sequence[Sequence[Hashable]]) -> Kappa | None:
    """A row holds one patient's calls, by any readers. The limits are from a jackknife over patients."""
    if len({len(row) for row in ratings}) > 1 or any(len(row) < 2 for row in ratings):
        raise InputError("Fleiss' kappa needs the same number of readers, two or more, for every patient.")
    used = list(dict.fromkeys(each for row in ratings for each in row))
    if len(used) < 2:
        return None
    n, readers = len(ratings), len(ratings[0])
    counts = np.array([[row.count(each) for each in used] for row in ratings], dtype=float)
    agreeing = (counts * (counts - 1)).sum(axis=1) / (readers * (readers - 1))

    def kappa(observed: Numbers, totals: Numbers) -> Numbers:
        chance = ((totals / totals.sum(axis=-1, keepdims=True)) ** 2).sum(axis=-1)
        return np.asarray((observed - chance) / (1 - chance))

    with np.errstate(invalid="ignore", divide="ignore"):
        less_one = kappa((agreeing.sum() - agreeing) / (n - 1), counts.sum(axis=0) - counts)
        variance = (n - 1) * less_one.var()
    return _with_limits(float(kappa(agreeing.mean(), counts.sum(axis=0))), variance, n)


def _with_limits(value: float, variance: float, n: int) -> Kappa:
    if not 1e-12 < variance < np.inf:
        return Kappa(float(value), None, None, n)
    margin = Z_95 * variance**0.5
    return Kappa(float(value), float(max(value - margin, -1)), float(min(value + margin, 1)), n)


@dataclass(frozen=True)
class Discordance:
    """Patients, by who found progression and when."""

    neither: int = 0
    same_visit: int = 0
    site_earlier: int = 0
    site_later: int = 0
    site_only: int = 0
    central_only: int = 0

    @property
    def differing(self) -> int:
        return self.site_earlier + self.site_later + self.site_only + self.central_only

    @property
    def rate(self) -> Proportion | None:
        return proportion(self.differing, self.differing + self.neither + self.same_visit)

    @property
    def early(self) -> Proportion | None:
        """Of the site's progressions, those that the central read has later or not at all."""
        early = self.site_earlier + self.site_only
        return proportion(early, early + self.same_visit + self.site_later)

    @property
    def late(self) -> Proportion | None:
        """Of the disagreements, those where the site has progression later or not at all."""
        return proportion(self.site_later + self.central_only, self.differing)


def discordance(progressions: Iterable[tuple[int | None, int | None]]) -> Discordance:
    """Each pair is the place in order of the site's and the central visit of progression, if any."""
    return Discordance(**Counter(_kind(site, central) for site, central in progressions))


def _kind(site: int | None, central: int | None) -> str:
    if site is None:
        return "neither" if central is None else "central_only"
    if central is None:
        return "site_only"
    return "same_visit" if site == central else "site_earlier" if site < central else "site_later"
