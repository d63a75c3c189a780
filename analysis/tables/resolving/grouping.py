"""Which rows speak of the same visit, and whether it is one that is already known."""

import re
from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from operator import attrgetter

from analysis.patients.calendar import Calendar
from analysis.patients.records import PatientRecord, VisitKind, VisitRecord
from analysis.response import Status
from analysis.tables.facts import FindingFact, PatientFacts, Source, VisitRef
from analysis.tables.resolving.faults import Faults
from analysis.tables.resolving.visit_names import Stage, meaning

# Scans this close are one visit, unless they repeat a lesion and have no name to join them.
NEARBY_DAYS = 7
# Scans that share a visit's name, and repeat no lesion, are one visit up to this far apart.
NAMED_SPAN_DAYS = 60
MONTH_DAYS = 31

Item = tuple[str, ...]
"""Something recorded once per visit, such as one reader's finding for one lesion."""

_REPEAT_SUFFIX = re.compile(r" \(\d+\)$")
_FIRST_DAY = attrgetter("first")


@dataclass(eq=False, slots=True)
class Mention:
    """All the rows that describe their visit in the same words."""

    ref: VisitRef
    name: str
    day: int | None
    items: set[Item] = field(default_factory=set)
    sources: list[Source] = field(default_factory=list)
    unseen: bool = True
    """Nothing was evaluated, so the date need not be that of a scan."""
    has_response: bool = False

    def trust(self) -> tuple[bool, bool, bool, int, str]:
        """Sorts first the mention that should date the visit."""
        return self.day is None, self.unseen, self.ref.imputed, self.day or 0, str(self.ref)


@dataclass(eq=False, slots=True)
class Group:
    """One visit."""

    known: VisitRecord | None = None
    known_days: dict[Item, int | None] = field(default_factory=dict)
    mentions: list[Mention] = field(default_factory=list)
    days: dict[Item, int | None] = field(default_factory=dict)
    orders: set[float] = field(default_factory=set)
    first: int | None = None
    last: int | None = None

    @property
    def anchor(self) -> Mention:
        return min(self.mentions, key=Mention.trust)

    @property
    def written_name(self) -> str:
        names = {mention.name for mention in self.mentions if mention.name}
        return min(names, key=lambda name: (meaning(name).stage != Stage.BASELINE, name), default="")

    @property
    def sources(self) -> list[Source]:
        return [source for mention in self.mentions for source in mention.sources]

    def add(self, *mentions: Mention) -> "Group":
        for mention in mentions:
            self.mentions.append(mention)
            for item in mention.items:
                self.days.setdefault(item, mention.day)
            if mention.ref.order is not None:
                self.orders.add(mention.ref.order)
            if self.first is None or not (mention.unseen or mention.ref.imputed):
                self.cover(mention.day)
        return self

    def cover(self, day: int | None) -> None:
        if day is not None:
            self.first = day if self.first is None else min(self.first, day)
            self.last = day if self.last is None else max(self.last, day)

    def gap(self, day: int | None) -> int:
        if day is None or self.first is None or self.last is None:
            return 0
        return max(self.first - day, day - self.last, 0)

    def repeat_gap(self, mention: Mention) -> int:
        """How far the mention is from this visit's other records of the same things."""
        days = (self.days.get(item, self.known_days.get(item)) for item in mention.items)
        return max((abs(day - (mention.day or 0)) for day in days if day is not None), default=0)


def group_visits(facts: PatientFacts, known: PatientRecord, axis: Calendar, faults: Faults) -> list[Group]:
    """Every visit of the patient, known or new."""
    by_name = defaultdict(list)
    for mention in sorted(_mentions(facts, axis), key=Mention.trust):
        by_name[mention.name.casefold()].append(mention)
    nameless = by_name.pop("", [])
    named = [group for _, mentions in sorted(by_name.items()) for group in _split(mentions, faults)]
    groups = _known_groups(known, axis)
    groups += _join_by_day(_join_by_name(named, groups), groups, axis)
    return groups + _place_nameless(nameless, groups, faults)


def is_unseen(finding: FindingFact) -> bool:
    if finding.status is not None:
        return finding.status == Status.NOT_EVALUATED
    return finding.size_mm is None and finding.viable_mm is None and finding.mean_hu is None


def _statements(facts: PatientFacts) -> Iterator[tuple[VisitRef, Item, Source, bool, bool]]:
    for finding in facts.findings:
        item = finding.reader.casefold(), finding.lesion.casefold()
        yield finding.visit, item, finding.source, is_unseen(finding), False
    for call in facts.calls:
        for part in _call_parts(call.response, call.sum_mm):
            judged = call.response not in ("", "NE")
            yield call.visit, (call.reader.casefold(), call.criteria, part), call.source, False, judged
    for features in facts.features:
        if features.visit:
            yield features.visit, ("features",), features.source, False, False


def _call_parts(response: str, sum_mm: object) -> list[str]:
    return [part for part, given in (("call", response), ("sum", sum_mm is not None)) if given]


def _mentions(facts: PatientFacts, axis: Calendar) -> Iterable[Mention]:
    mentions: dict[VisitRef, Mention] = {}
    for ref, item, source, unseen, judged in _statements(facts):
        mention = mentions.get(ref)
        if mention is None:
            mention = mentions[ref] = _mention(ref, axis, [])
        mention.items.add(item)
        mention.sources.append(source)
        mention.unseen &= unseen
        mention.has_response |= judged
    for call in facts.calls:
        if call.visit not in mentions:  # It says only whether new or non-target disease progressed.
            mentions[call.visit] = _mention(call.visit, axis, [call.source])
    return mentions.values()


def _mention(ref: VisitRef, axis: Calendar, sources: list[Source]) -> Mention:
    name = ref.name or ("" if ref.order is None else f"Visit {ref.order:g}")
    name = name or ("Baseline" if ref.baseline and ref.when is None else "")
    return Mention(ref, name, axis.day_of(ref.when), sources=sources)


def _known_groups(known: PatientRecord, axis: Calendar) -> list[Group]:
    groups = {name: Group(visit) for name, visit in known.visits.items()}
    for name, visit in known.visits.items():
        groups[name].cover(axis.day_of(visit.when))
        if name in known.features:
            groups[name].known_days["features",] = groups[name].first
    for reader, read in known.reads.items():
        for (lesion, name), finding in read.findings.items():
            day = axis.day_of(finding.when or known.visits[name].when)
            groups[name].known_days[reader.casefold(), lesion.casefold()] = day
        for (name, criteria), call in read.calls.items():
            for part in _call_parts(call.response, call.sum_mm):
                day = axis.day_of(call.when or known.visits[name].when)
                groups[name].known_days[reader.casefold(), criteria, part] = day
    return list(groups.values())


def _nearest(groups: list[Group], day: int) -> Group | None:
    """Of dated groups, sorted by their first day."""
    position = bisect(groups, day, key=_FIRST_DAY)
    return min(groups[max(position - 1, 0) : position + 1], key=lambda group: group.gap(day), default=None)


def _split(mentions: list[Mention], faults: Faults) -> list[Group]:
    """The visits that share one name."""
    dated: list[Group] = []
    for mention in mentions:
        if mention.day is not None:
            group = _nearest(dated, mention.day)
            if group and _is_same_named_visit(group, mention):
                group.add(mention)
            else:
                insort(dated, Group().add(mention), key=_FIRST_DAY)
    groups = list(dated)
    by_order = {order: group for group in dated for order in group.orders}
    undated = [mention for mention in mentions if mention.day is None]
    for mention in sorted(undated, key=lambda each: (each.ref.order is None, each.ref.order or 0)):
        order = mention.ref.order
        if order in by_order:
            by_order[order].add(mention)
        elif not groups or (order is not None and by_order):
            groups.append(Group().add(mention))
            by_order |= dict.fromkeys(groups[-1].orders, groups[-1])
        elif len(groups) == 1:
            groups[0].add(mention)
        else:
            faults.add(f"Several visits are named {mention.name}. Give this one's date.", mention.sources)
    return groups


def _is_same_named_visit(group: Group, mention: Mention) -> bool:
    vague = mention.ref.imputed or group.mentions[0].ref.imputed
    gap, order = group.gap(mention.day), mention.ref.order
    if group.repeat_gap(mention) > (MONTH_DAYS if vague else NEARBY_DAYS):
        return False
    if gap and order is not None and group.orders and order not in group.orders:
        return False
    return mention.unseen or gap <= NAMED_SPAN_DAYS


def _join_by_name(named: list[Group], known: list[Group]) -> list[Group]:
    """Add groups to the known visits of their names, nearest first. Returns the others."""
    by_name = defaultdict(list)
    for group in known:
        assert group.known
        name = group.known.name.casefold()
        aliases = {name, _REPEAT_SUFFIX.sub("", name)}
        for alias in aliases | ({"baseline"} if group.known.kind == VisitKind.BASELINE else set()):
            by_name[alias].append((group, group.known))
    pairs = []
    for position, group in enumerate(named if known else ()):
        name, day = group.written_name, group.anchor.day
        is_baseline = meaning(name).stage == Stage.BASELINE
        for other, visit in by_name[name.casefold()] or (by_name["baseline"] if is_baseline else []):
            gap = 0 if day in other.known_days.values() else other.gap(day)
            if gap <= _furthest_correction(visit):
                pairs.append(((gap, position, len(visit.name), visit.name), group, other))
    joined: set[Group] = set()
    for _, group, other in sorted(pairs, key=lambda pair: pair[0]):
        if group not in joined and not other.mentions:
            other.add(*group.mentions)
            joined.add(group)
    return [group for group in named if group not in joined]


def _furthest_correction(visit: VisitRecord) -> float:
    """How far a date may move before it is another visit. There is one Week 8, but many an Unscheduled."""
    sense = meaning(_REPEAT_SUFFIX.sub("", visit.name))
    if sense.stage == Stage.BASELINE:
        return float("inf")
    return NAMED_SPAN_DAYS if sense.numbers else MONTH_DAYS if visit.imputed else NEARBY_DAYS


def _join_by_day(named: list[Group], known: list[Group], axis: Calendar) -> list[Group]:
    """Readers may have different names for one day's visit. Returns the groups that remain new."""
    by_day = {group.anchor.day: group for group in known if group.mentions}
    by_day |= {axis.day_of(group.known.when): group for group in known if group.known}
    new = []
    for group in named:
        day = group.anchor.day
        other = by_day.setdefault(day, group)
        if day is None or other is group or _are_distinct(group, other):
            new.append(group)
        else:
            other.add(*group.mentions)
    return new


def _are_distinct(group: Group, other: Group) -> bool:
    senses = [
        meaning(name)
        for name in (group.written_name, other.written_name, other.known.name if other.known else "")
    ]
    opposed = any(each.stage == Stage.BASELINE for each in senses) and any(
        each.is_follow_up for each in senses
    )
    return opposed or not other.days.keys().isdisjoint(group.days)


def _place_nameless(mentions: list[Mention], groups: list[Group], faults: Faults) -> list[Group]:
    """Add each to the visit of its day, or a nearby one. Returns the visits that had to be made."""
    if not mentions:
        return []
    dated = sorted((group for group in groups if group.first is not None), key=_FIRST_DAY)
    by_day = {day: group for group in dated for day in (*group.known_days.values(), *group.days.values())}
    by_day |= {group.first: group for group in dated}
    new = []
    for mention in sorted(mentions, key=lambda each: (each.ref.imputed, each.day or 0)):
        if mention.day is None:
            faults.add("The row has no visit name, date or study day.", mention.sources)
            continue
        group = by_day.get(mention.day) or _nearest(dated, mention.day)
        if group and (mention.day in by_day or _is_same_nameless_visit(group, mention)):
            group.add(mention)
        else:
            group = Group().add(mention)
            insort(dated, group, key=_FIRST_DAY)
            new.append(group)
        by_day[mention.day] = group
    return new


def _is_same_nameless_visit(group: Group, mention: Mention) -> bool:
    if group.gap(mention.day) > MONTH_DAYS:
        return False
    if mention.ref.imputed and isinstance(when := mention.ref.when, date):
        first_scan = when + timedelta(days=max((group.first or 0) - (mention.day or 0), -MONTH_DAYS))
        return first_scan.replace(day=1) == when.replace(day=1) and mention.items.isdisjoint(group.days)
    across_start = ((group.first or 0) > 0) != ((mention.day or 0) > 0)
    return group.gap(mention.day) <= NEARBY_DAYS and not group.repeat_gap(mention) and not across_start
