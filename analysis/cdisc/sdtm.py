"""TU, TR and RS: only what the readers recorded."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal

from analysis.cdisc.datasets import Row
from analysis.cdisc.study import Study, Timeline, category, evaluator, flag
from analysis.patients.records import CallRecord, FindingRecord, PatientRecord, When
from analysis.patients.review import Review
from analysis.response import Lesion, Role, Status
from analysis.response.lineage import Lineage
from analysis.response.readings import DEFAULT_SIZES
from analysis.tables.sdtm.lesions import IDENTIFIED, MERGED, NODAL, NON_NODAL, SPLIT
from analysis.tables.sdtm.responses import OVERALL
from analysis.tables.sdtm.results import State, Test

_TEST_NAMES = {
    IDENTIFIED: "Tumor Identification",
    SPLIT: "Tumor Split",
    MERGED: "Tumor Merged",
    Test.LONG_AXIS: "Longest Diameter",
    Test.SHORT_AXIS: "Longest Perpendicular",
    Test.STATE: "Tumor State",
    Test.SUM: "Sum of Diameter",
    OVERALL: "Overall Response",
}
_STATES = {
    Status.PRESENT: State.PRESENT.value,
    Status.MEASURED: State.PRESENT.value,
    Status.ABSENT: State.ABSENT.value,
    Status.EQUIVOCAL: State.EQUIVOCAL.value,
    Status.UNEQUIVOCAL_PROGRESSION: State.UNEQUIVOCAL.value,
}
_SIZES_IN_WORDS = {Status.TOO_SMALL: "TOO SMALL TO MEASURE", Status.ABSENT: State.ABSENT.value}
_NOT_DONE = (None, None, None, None, None, "NOT DONE")


@dataclass
class Sources:
    """The sequence numbers of one read's rows, for ADaM to cite."""

    findings: dict[tuple[str, str], int] = field(default_factory=dict)
    """TRSEQ of a lesion's first row, by (lesion, visit)."""
    sums: dict[tuple[str, str], int] = field(default_factory=dict)
    calls: dict[tuple[str, str], int] = field(default_factory=dict)
    """TRSEQ and RSSEQ, by (visit, criteria)."""


class Collected:
    """The rows of one patient, read after read."""

    def __init__(self, study: Study, patient: PatientRecord, timeline: Timeline) -> None:
        self._study, self._code, self._timeline = study, patient.code, timeline
        self.tu: list[Row] = []
        self.tr: list[Row] = []
        self.rs: list[Row] = []
        self._reads = 0
        self._evaluator: Row = ()
        self._endings: dict[tuple[str, When | None], Row] = {}

    def add(self, review: Review) -> Sources:
        self._reads += 1
        self._evaluator, self._endings = evaluator(review), {}
        sources = Sources()
        self._add_findings(review, sources)
        self._add_lesions(review, sources)
        self._add_calls(review, sources)
        return sources

    def _add_findings(self, review: Review, sources: Sources) -> None:
        read, numbers = review.read, self._timeline.numbers
        for name, visit in sorted(read.findings, key=lambda key: (numbers[key[1]], key[0])):
            lesion, finding = read.lesions.get(name) or Lesion(name, Role.TARGET), read.findings[name, visit]
            links = lesion.role.upper(), name, self._link(visit)
            sources.findings[name, visit] = len(self.tr) + 1
            for result in self._results(lesion, finding):
                self._append("TR", self.tr, links + result + self._ending(visit, finding.when))

    def _results(self, lesion: Lesion, finding: FindingRecord) -> Iterator[Row]:
        """TRTESTCD to TRSTAT."""
        yield from _size_and_state(lesion, finding)
        if finding.viable_mm is not None:
            yield self._study.viable_code, "Viable Diameter", None, *_quantity(finding.viable_mm, "mm")
        if finding.mean_hu is not None:
            yield self._study.density_code, "Mean Density", None, *_quantity(finding.mean_hu, "HU")

    def _add_lesions(self, review: Review, sources: Sources) -> None:
        first_seen = dict(reversed(sources.findings))
        lineage = Lineage(review.subject) if any("." in name or "/" in name for name in first_seen) else None
        for name, lesion in sorted(review.read.lesions.items()):
            # In TU a new lesion has been seen, which one without a finding has not.
            if lesion.role == Role.NEW and name not in first_seen:
                continue
            at_baseline = lesion.role != Role.NEW and (name, self._timeline.baseline) in sources.findings
            visit = self._timeline.baseline if at_baseline else first_seen.get(name)
            ending: Row = (None, *self._evaluator, None, None, None, None)
            if visit is not None:
                ending = self._ending(visit, review.read.findings[name, visit].when)
            test, role = _identification(name, lineage), lesion.role.upper()
            kind, site = NODAL if lesion.nodal else NON_NODAL, lesion.organ.upper() or None
            self._append("TU", self.tu, (name, test, _TEST_NAMES[test], kind, role, role, site, *ending))

    def _add_calls(self, review: Review, sources: Sources) -> None:
        signed = {
            (visit, criteria): CallRecord(response)
            for visit, own in review.read.signed.items()
            for criteria, response in own.items()
        }
        calls, numbers = review.read.calls | signed, self._timeline.numbers
        for visit, criteria in sorted(calls, key=lambda key: (numbers[key[0]], key[1])):
            call, link = calls[visit, criteria], self._link(visit)
            ending = self._ending(visit, call.when)
            if call.sum_mm is not None:
                total = *_test(Test.SUM, category(criteria)), *_quantity(call.sum_mm, "mm")
                self._append("TR", self.tr, (Role.TARGET.upper(), None, link, *total, *ending))
                sources.sums[visit, criteria] = len(self.tr)
            if call.response:
                test = _test(OVERALL, category(criteria))
                self._append("RS", self.rs, (link, *test, call.response, call.response, *ending))
                sources.calls[visit, criteria] = len(self.rs)

    def _append(self, domain: str, rows: list[Row], values: Row) -> None:
        rows.append((self._study.identifier, domain, self._code, len(rows) + 1, *values))

    def _link(self, visit: str) -> str:
        return f"R{self._reads}-V{self._timeline.numbers[visit]}"

    def _ending(self, visit: str, own: When | None) -> Row:
        """--LOBXFL to --DY."""
        if (visit, own) not in self._endings:
            timing = self._timeline.collected(visit, own)
            self._endings[visit, own] = flag(visit == self._timeline.baseline), *self._evaluator, *timing
        return self._endings[visit, own]


def _size_and_state(lesion: Lesion, finding: FindingRecord) -> Iterator[Row]:
    status, is_target = finding.status, lesion.role == Role.TARGET
    axis = _test(Test.SHORT_AXIS if lesion.nodal else Test.LONG_AXIS)
    if status == Status.NOT_EVALUATED:
        yield (axis if is_target else _test(Test.STATE)) + _NOT_DONE
    elif status == Status.TOO_SMALL or (is_target and status == Status.ABSENT):
        yield *axis, _SIZES_IN_WORDS[status], *_quantity(DEFAULT_SIZES[status], "mm")[1:]
    elif finding.size_mm is not None:
        yield axis + _quantity(finding.size_mm, "mm")
        if status == Status.PRESENT:
            # Otherwise the size would count: in irRECIST's sum, or to show that a node is normal.
            yield _test(Test.STATE, "NON-MEASURABLE") + _words(_STATES[status])
        elif status != Status.MEASURED:
            yield _state(lesion, status)
    elif not is_target or finding.viable_mm is None:
        yield _state(lesion, status)


def _state(lesion: Lesion, status: Status) -> Row:
    """Of a new lesion, UNEQUIVOCAL alone would say only that it is there."""
    has_grown = lesion.role == Role.NEW and status == Status.UNEQUIVOCAL_PROGRESSION
    return _test(Test.STATE) + _words("UNEQUIVOCAL PROGRESSION" if has_grown else _STATES[status])


def _test(code: str, group: str | None = None) -> Row:
    return str(code), _TEST_NAMES[code], group


def _words(text: str) -> Row:
    return text, None, text, None, None, None


def _quantity(value: Decimal, unit: str) -> Row:
    text = format(value.normalize(), "zf")
    return text, unit, text, float(text), unit, None


def _identification(name: str, lineage: Lineage | None) -> str:
    if lineage is None or name in lineage.targets or name not in lineage.parts:
        return IDENTIFIED
    return MERGED if len(lineage.parts[name]) > 1 else SPLIT
