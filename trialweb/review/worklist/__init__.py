"""What needs doing in a trial, for one member. A kind of item is one function in `kinds`."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from importlib import import_module

from django.utils import timezone

from trialweb.review.worklist.desk import KINDS, Desk, Item, Kind
from trialweb.trials.models import Membership

__all__ = ["KINDS", "Item", "Kind", "Worklist", "worklist"]

# In the order in which their kinds are listed.
for module in ("scans", "reads", "queries", "results"):
    import_module(f"{__name__}.kinds.{module}")


@dataclass(frozen=True)
class Worklist:
    # The oldest first.
    items: list[Item]
    # Of every kind with an item, whichever kind was asked for.
    counts: dict[Kind, int]

    @property
    def total(self) -> int:
        return sum(count for kind, count in self.counts.items() if not kind.is_dormant)


def worklist(
    member: Membership,
    *,
    kind: str | None = None,
    site: int | None = None,
    mine: bool = False,
    today: date | None = None,
) -> Worklist:
    desk = Desk(member, today or timezone.localdate())
    found = [
        item
        for each in KINDS.values()
        if each.concerns(member)
        for item in each.items(desk)
        if (item.is_mine or not mine) and (site is None or (item.patient and item.patient.site_id == site))
    ]
    counts = Counter(item.kind for item in found)
    items = [item for item in found if (item.kind.name == kind if kind else not item.kind.is_dormant)]
    items.sort(key=lambda item: item.since or desk.today)
    return Worklist(items, dict(counts))
