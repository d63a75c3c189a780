"""A patient's records laid out visit by visit, as every criteria reads them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal

from analysis.response.lineage import Lineage
from analysis.response.readings import Reading, State, read, total_mm, unread
from analysis.response.records import Finding, Lesion, Recorded, Role, Status, Subject, Visit

Reread = Callable[[Reading], Reading]
"""How criteria change what a finding means."""


@dataclass(frozen=True, slots=True)
class Timepoint:
    name: str
    day: int
    """The latest scan."""
    targets: list[Reading]
    non_targets: list[Reading]
    new: list[Reading]
    """New lesions that are definite by now, after back-dating."""
    equivocal: list[Reading]
    """New lesions that are in doubt, and so ignored."""
    recorded: Recorded | None
    began_disease_free: bool = False
    signed: Recorded | None = None
    """The reader's override, from which later visits go on."""


@dataclass(frozen=True, slots=True)
class Course:
    lesions: dict[str, Lesion]
    baseline: Timepoint | None
    """None until some baseline lesion has been evaluated."""
    follow_ups: list[Timepoint]
    has_targets: bool
    baseline_sum_mm: Decimal | None
    """None while the baseline is incomplete, and 0 where it has no targets."""
    dated: bool


def read_course(subject: Subject, reread: Reread = lambda reading: reading) -> Course:
    lineage = Lineage(subject)
    timepoints = list(_timepoints(subject, lineage, reread))
    baseline = timepoints.pop(0) if subject.baseline else None
    at_baseline = baseline.targets + baseline.non_targets if baseline else []
    if not subject.disease_free and all(each.state is State.MISSING for each in at_baseline):
        baseline = None
    lesions = {lesion.name: lesion for lesion in subject.lesions}
    return Course(lesions, baseline, timepoints, bool(lineage.targets), _whole_sum(baseline), subject.dated)


def _whole_sum(timepoint: Timepoint | None) -> Decimal | None:
    if timepoint is None or any(target.size_mm is None for target in timepoint.targets):
        return None
    return total_mm(timepoint.targets)


def _timepoints(subject: Subject, lineage: Lineage, reread: Reread) -> Iterator[Timepoint]:
    visits = [*filter(None, [subject.baseline]), *subject.follow_ups_in_order()]
    non_targets = _histories(subject, Role.NON_TARGET, visits, reread)
    new = [_back_dated(history, visits) for history in _histories(subject, Role.NEW, visits, reread)]
    established: set[str] = set()
    for index, (visit, targets) in enumerate(zip(visits, _targets(lineage, visits), strict=True)):
        sightings = [history[index] for history in new]
        established.update(each.name for each in sightings if each.definite)
        yield Timepoint(
            visit.name,
            visit.span()[1],
            [reread(target) if target.finding else target for target in targets],
            [history[index] for history in non_targets],
            [each for each in sightings if each.name in established],
            [each for each in sightings if each.state is State.EQUIVOCAL and each.name not in established],
            visit.recorded,
            subject.disease_free,
        )


def _targets(lineage: Lineage, visits: list[Visit]) -> Iterator[list[Reading]]:
    known = {part for name in lineage.targets for part in lineage.parts[name]}
    for visit in visits:
        counted = lineage.counted(visit)
        known, unrecorded = lineage.follow(known, counted)
        readings = [read(finding, visit, nodal=lineage.is_nodal(finding.lesion)) for finding in counted]
        yield sorted(readings + [unread(name, visit) for name in unrecorded], key=lambda each: each.name)


def _histories(subject: Subject, role: Role, visits: list[Visit], reread: Reread) -> list[list[Reading]]:
    """For each lesion of the role, its reading at every visit."""
    lesions = sorted((each for each in subject.lesions if each.role == role), key=lambda each: each.name)
    histories = {lesion.name: [unread(lesion.name, visit) for visit in visits] for lesion in lesions}
    nodes = {lesion.name for lesion in lesions if lesion.nodal}
    for index, visit in enumerate(visits):
        for finding in visit.findings:
            if finding.lesion in histories:
                histories[finding.lesion][index] = reread(read(finding, visit, nodal=finding.lesion in nodes))
    return list(histories.values())


def _back_dated(history: list[Reading], visits: list[Visit]) -> list[Reading]:
    """Equivocal sightings count as present once the lesion is definite, unless it was absent in between."""
    result = []
    proved_at = ""
    for reading, visit in zip(reversed(history), reversed(visits), strict=True):
        if reading.definite:
            proved_at = visit.name
        elif reading.finding and _is_absent(reading.finding):
            proved_at = ""
        elif reading.state is State.EQUIVOCAL and proved_at:
            reading = reading._replace(state=State.PRESENT, proved_at=proved_at)
        result.append(reading)
    return result[::-1]


def _is_absent(finding: Finding) -> bool:
    return finding.status == Status.ABSENT or (finding.status == Status.MEASURED and finding.size_mm == 0)
