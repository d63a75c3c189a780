"""Disease that is seen after a complete response has reappeared, which is progression."""

from decimal import Decimal
from typing import NamedTuple

from analysis.response.burden import Burden
from analysis.response.course import Timepoint
from analysis.response.readings import Reading, State
from analysis.response.records import Status
from analysis.response.results import Category
from analysis.response.verdicts import Verdict, with_size


class Remission(NamedTuple):
    visit: str
    residues: dict[str, Decimal | None]
    """The sizes of what was still recorded there, which a reader who signed CR took for no disease."""

    def returned_targets(self, burden: Burden) -> list[Reading]:
        nodes_count = burden.protocol.node_relapse == "10-mm" or burden.has_grown()
        return [each for each in burden.evaluated if self._is_back(each) and (nodes_count or not each.nodal)]

    def returned_non_targets(self, timepoint: Timepoint) -> list[Reading]:
        """A non-target node has to progress unequivocally."""
        lesions = (each for each in timepoint.non_targets if each.state is not State.WORSE)
        return [each for each in lesions if self._is_back(each) and not each.nodal]

    def signs(self, back: list[Reading]) -> list[Verdict]:
        since = f"after the complete response at {self.visit}"
        return [Verdict(Category.PD, f"{with_size(each)} has reappeared {since}.", each.day) for each in back]

    def _is_back(self, lesion: Reading) -> bool:
        if lesion.name not in self.residues:
            return _is_seen(lesion)
        before = self.residues[lesion.name]
        # The 5 mm that stand for "too small to measure" show no growth.
        is_measured = lesion.finding is not None and lesion.finding.status != Status.TOO_SMALL
        return _is_seen(lesion) and is_measured and before is not None and (lesion.size_mm or 0) > before


def standing_category(timepoint: Timepoint, verdict: Verdict) -> Category:
    if timepoint.signed:
        return timepoint.signed.category
    # A sum may lack a target, or leave non-target disease at 0 mm.
    recorded = timepoint.recorded and timepoint.recorded.category
    if recorded == Category.NE and verdict.category != Category.PD:
        return Category.NE
    return Category.PR if (recorded, verdict.category) == (Category.PR, Category.CR) else verdict.category


def remission_after(earlier: Remission | None, timepoint: Timepoint, verdict: Verdict) -> Remission | None:
    category = standing_category(timepoint, verdict)
    if category == Category.NE:
        return earlier
    if category != Category.CR:
        return None
    lesions = timepoint.targets + timepoint.non_targets
    return Remission(timepoint.name, {each.name: each.size_mm for each in lesions if _is_seen(each)})


def _is_seen(lesion: Reading) -> bool:
    return lesion.state not in (State.GONE, State.MISSING)
