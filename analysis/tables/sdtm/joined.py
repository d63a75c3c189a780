"""One reader's lesion rows, laid over those that earlier imports stored."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import date

from analysis.patients.records import FindingRecord, PatientRecord, ReadRecord, VisitRecord, When
from analysis.response import Role
from analysis.tables.facts import FindingFact, LesionFact, Source, VisitRef
from analysis.tables.resolving.grouping import NAMED_SPAN_DAYS, NEARBY_DAYS
from analysis.tables.sdtm.visits import visit_key


@dataclass
class JoinedRead:
    """A reader's lesions and findings: those being imported, over those already stored."""

    reader: str
    stored: PatientRecord | None
    lesions: dict[str, LesionFact]
    findings: dict[Hashable, dict[str, FindingFact]] = field(default_factory=dict)
    """Those being imported, by visit and lesion."""
    enlarged: set[tuple[Hashable, str]] = field(default_factory=set)

    def put(self, finding: FindingFact) -> None:
        self.findings.setdefault(visit_key(finding.visit), {})[finding.lesion] = finding

    def lesions_seen(self) -> set[str]:
        return {lesion for lesion, _ in self._stored_findings}.union(*self.findings.values())

    def at(self, visit: VisitRef, source: Source, role: Role) -> list[FindingFact]:
        """The findings on lesions of one role. Stored ones are put down to `source`."""
        found = self.stored_at(visit, source) | self._imported_at(visit)
        return [each for name, each in found.items() if self.lesions[name].role is role]

    def is_first_recorded_after(self, lesion: str, visit: VisitRef, source: Source) -> bool:
        """Whether the dates show every finding on this new lesion to be of a later visit."""
        if visit.imputed or any(each.lesion == lesion for each in self.at(visit, source, Role.NEW)):
            return False
        visits = self.stored.visits if self.stored else {}
        whens = [each[lesion].visit.when for each in self.findings.values() if lesion in each]
        whens += [visits[at].when for name, at in self._stored_findings if name == lesion]
        return all(_days_between(visit.when, when) > NEARBY_DAYS for when in whens)

    def stored_at(self, visit: VisitRef, source: Source) -> dict[str, FindingFact]:
        record = self._stored_visit(visit)
        found = {}
        for name in self.lesions:
            if record and (old := self._stored_findings.get((name, record.name))):
                place = VisitRef(
                    record.name, old.when or record.when, imputed=record.imputed and not old.when
                )
                found[name] = FindingFact(source, self.reader, name, place, old.status, old.size_mm)
        return found

    @property
    def _stored_findings(self) -> dict[tuple[str, str], FindingRecord]:
        return self.stored.reads.get(self.reader, ReadRecord()).findings if self.stored else {}

    def _stored_visit(self, visit: VisitRef) -> VisitRecord | None:
        """The one of that day, or else the one of that name if it is near enough."""
        records = self.stored.visits.values() if self.stored else ()
        of_day = (each for each in records if visit.when is not None and each.when == visit.when)
        named = (each for each in records if each.name.casefold() == visit.name.casefold())
        near = (each for each in named if abs(_days_between(each.when, visit.when)) <= NAMED_SPAN_DAYS)
        return next(of_day, None) or next(near, None)

    def _imported_at(self, visit: VisitRef) -> dict[str, FindingFact]:
        """RS may name a visit otherwise than TR does, so its date serves too."""
        of_day = (
            findings
            for findings in self.findings.values()
            if visit.when is not None and any(each.visit.when == visit.when for each in findings.values())
        )
        return self.findings.get(visit_key(visit)) or next(of_day, {})


def _days_between(first: When | None, second: When | None) -> int:
    return (second - first).days if isinstance(first, date) and isinstance(second, date) else 0
