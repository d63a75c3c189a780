"""Who a model has and who it lacks, as the preview, the model page and the report show it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from trialweb.predictions.cohort import Cohort
from trialweb.reads.listing import Named

Reasoned = list[tuple[Named, str]]
DAYS = re.compile(r"(\d+(?:\.\d+)?) days?\b")


@dataclass(frozen=True)
class Inclusion:
    # By the outcome's two classes.
    classes: dict[str, list[Named]]
    unknown: Reasoned
    left_out: Reasoned

    @classmethod
    def of(cls, cohort: Cohort, classes: tuple[str, str]) -> "Inclusion":
        rows = [(Named.of(row.case.patient), row.label, row.why) for row in cohort.rows]
        return cls.among(rows, [(Named.of(case.patient), why) for case, why in cohort.left_out], classes)

    @classmethod
    def among(
        cls, rows: list[tuple[Named, bool | None, str]], left_out: Reasoned, classes: tuple[str, str]
    ) -> "Inclusion":
        by_class = {
            name: [patient for patient, label, _ in rows if label is wanted]
            for name, wanted in zip(classes, (True, False), strict=True)
        }
        return cls(by_class, [(patient, why) for patient, label, why in rows if label is None], left_out)

    @property
    def known(self) -> int:
        return sum(map(len, self.classes.values()))

    @property
    def total(self) -> int:
        return self.known + len(self.unknown) + len(self.left_out)

    @property
    def unknown_by_reason(self) -> list[tuple[str, Reasoned]]:
        return _by_reason(self.unknown)

    @property
    def left_out_by_reason(self) -> list[tuple[str, Reasoned]]:
        return _by_reason(self.left_out)


def _by_reason(patients: Iterable[tuple[Named, str]]) -> list[tuple[str, Reasoned]]:
    """Commonest first. Reasons that differ only in a number of days are one reason."""
    groups: dict[str, Reasoned] = defaultdict(list)
    for patient, reason in patients:
        groups[DAYS.sub("… days", reason, count=1)].append((patient, reason))
    titled = [(_spanning([why for _, why in group]), group) for group in groups.values()]
    return sorted(titled, key=lambda each: -len(each[1]))


def _spanning(reasons: list[str]) -> str:
    days = sorted({found[1] for each in reasons if (found := DAYS.search(each))}, key=float)
    return DAYS.sub(f"{days[0]} to {days[-1]} days", reasons[0], count=1) if days[1:] else reasons[0]
