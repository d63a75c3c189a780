"""What the rows of some sheets said, and where, before visits and baselines are worked out.

Readers of a layout only append. Repeats, contradictions and lengths are the resolver's business.
Sizes are in mm, and None or "" always means that the row did not say.
"""

from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Literal, NamedTuple

from analysis.patients.records import Covariate, Duration, When
from analysis.response import Role, Status
from analysis.tables.mapping import Problem

MAX_CODE_LENGTH = 64
INVALID_CODE = f"A patient code must be plain text of at most {MAX_CODE_LENGTH} characters."


def is_valid_code(code: str) -> bool:
    return len(code) <= MAX_CODE_LENGTH and "\0" not in code


class Source(NamedTuple):
    sheet: str
    row: int
    column: int | None = None


class VisitRef(NamedTuple):
    """All that one row says of its visit."""

    name: str = ""
    when: When | None = None
    order: float | None = None
    """A visit number. It orders visits that have no `when`, and tells apart visits of one name."""
    baseline: bool = False
    """The row flags this visit as the baseline."""
    imputed: bool = False
    """`when` came from a year and month."""


class PatientFact(NamedTuple):
    """One value of a PatientRecord. The group says which attribute, and the key which entry of it.

    - "attribute": site, arm, complete_pathology, initial_mm or residual_mm
    - "date": a key of MILESTONES
    - "duration": a key of DURATIONS
    - "covariate": any name
    - "progression": its date, or False for a blank in that column. It is kept only as durations
    """

    source: Source
    group: Literal["attribute", "date", "duration", "covariate", "progression"]
    key: str
    value: Covariate | bool | Decimal | date | Duration
    imputed: bool = False


class LesionFact(NamedTuple):
    """What a lesion is. Several rows may each give a part."""

    source: Source
    reader: str
    lesion: str
    role: Role | None = None
    organ: str = ""
    nodal: bool | None = None


class FindingFact(NamedTuple):
    """One lesion at one visit. Several rows may each give a part, such as the size and the density.

    Without a status, it is measured if it has a size, and otherwise not evaluated.
    """

    source: Source
    reader: str
    lesion: str
    visit: VisitRef
    status: Status | None = None
    size_mm: Decimal | None = None
    viable_mm: Decimal | None = None
    mean_hu: Decimal | None = None
    slice_thickness_mm: Decimal | None = None


class CallFact(NamedTuple):
    """A reader's own call, in the criteria's spelling, or their sum, or both."""

    source: Source
    reader: str
    criteria: str
    visit: VisitRef
    response: str = ""
    sum_mm: Decimal | None = None
    new_lesions: Status | None = None
    non_target: Status | None = None
    """These two speak of all such lesions at once, without naming any."""


class FeatureFact(NamedTuple):
    source: Source
    visit: VisitRef | None
    values: dict[str, float]


class AcceptedFact(NamedTuple):
    """The row flags this reader's read as the accepted one."""

    source: Source
    reader: str


@dataclass(slots=True)
class PatientFacts:
    code: str
    source: Source
    """The first row that named the patient."""
    values: list[PatientFact] = field(default_factory=list)
    lesions: list[LesionFact] = field(default_factory=list)
    findings: list[FindingFact] = field(default_factory=list)
    calls: list[CallFact] = field(default_factory=list)
    features: list[FeatureFact] = field(default_factory=list)
    accepted: list[AcceptedFact] = field(default_factory=list)


@dataclass
class Facts:
    patients: dict[str, PatientFacts] = field(default_factory=dict)
    """By the code as written."""
    problems: list[Problem] = field(default_factory=list)

    def patient(self, code: str, source: Source) -> PatientFacts:
        """The facts of the patient that this row names, to append to."""
        if not is_valid_code(code):
            self.report(INVALID_CODE, source)
        if code not in self.patients:
            self.patients[code] = PatientFacts(code, source)
        return self.patients[code]

    def report(self, message: str, source: Source, *, blocking: bool = True) -> None:
        """A fault in one row. Questions about a whole column go straight into `problems`."""
        self.problems.append(Problem(message, source.sheet, (source.row,), source.column, blocking=blocking))
