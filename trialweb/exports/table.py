"""The kinds of table.

A module of tables has a tuple `TABLES`, and one line in `trialweb.exports`. A table has a name, a
description, columns and a function that yields rows as dicts, in which a missing key is an empty cell:

    Table("rates", "One row per arm.", {"arm": "The arm.", "n": integer("Patients.")}, rates)

Columns are made by `text`, `integer`, `number`, `boolean` and `day`, which take a meaning and optionally
`unit` and `label`. A bare meaning is a text column.

| Kind           | `build` takes | Its rows are                                                      |
|----------------|---------------|-------------------------------------------------------------------|
| `PatientTable` | a Dossier     | cached per patient as a digest, so `build` may read nothing else  |
| `ReadTable`    | a Case        | the same, of the accepted read or, with `all_reads`, of each read |
| `Table`        | a Selection   | made on each request, from `selection.source.digests(...)`        |

A `Table` that has to read the database keeps only what `selection.has_timepoint(...)` allows, so that it
follows a data cut and the request's filters. Its own query parameters are a subclass of `Options`, given
as `options=` and read with `selection.chosen(ThatClass)`.

    table.rows(Selection.live(user, trial))                      # dicts
    FORMATS["csv"].encode(table.dataset(Selection(any_source)))  # bytes
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Generic, TypeVar

from msgspec import Struct
from pydantic import Field

from analysis.evaluation.confusion import Proportion
from analysis.evaluation.inputs import Interval
from analysis.prediction.results import Estimate
from trialweb.exports.blocks import Block, Packed, Plain, Row, Test, passing, rows_of
from trialweb.exports.columns import Column, Type, boolean, day, integer, number, text
from trialweb.exports.formats import COMMON_FORMATS, Dataset
from trialweb.exports.selection import Options, Selection
from trialweb.predictions.models import Predictor
from trialweb.reads.cases import Case
from trialweb.reads.digests import Digest, Dossier
from trialweb.trials.models import Timepoint, Trial

__all__ = ["Column", "Options", "Row", "Selection", "boolean", "day", "integer", "number", "text"]

Columns = dict[str, Column | str]
Input = TypeVar("Input")

SIMULATED = boolean("True when the trial is simulated.")
PATIENT: Columns = {"patient": "The patient's code."}
READ: Columns = {
    "reader": "Whose read this is.",
    "accepted": boolean("True for the read that endpoints and models use."),
}
PROVISIONAL: Columns = {
    "in_adjudication": boolean("True while an open adjudication may yet put the other read in its place.")
}
CRITERIA: Columns = {"criteria": "The response criteria."}
TIMEPOINT: Columns = {
    "timepoint": "The timepoint's name.",
    "date": day("Its date, where the trial has dates."),
    "study_day": integer("Its study day; treatment starts on day 1."),
}
PREDICTOR: Columns = {
    "model": integer("The model's number in the trial."),
    "recipe": "The prediction recipe.",
    "variant": "The recipe's variant.",
    "stale": boolean(
        "True when data has changed since the model was trained; a worker is training it again."
    ),
    "n_in_adjudication": integer("The patients whose read an open adjudication may yet replace."),
}


def estimate_values(
    name: str, found: Interval | Proportion | Estimate | tuple[float | None, ...] | None
) -> Row:
    """An estimate and its 95% limits."""
    if found is None:
        return {}
    values = (found.value, found.low, found.high) if isinstance(found, Proportion | Estimate) else found
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))


def with_limits(name: str, meaning: str, *, method: str = "", unit: str = "") -> Columns:
    """The columns of `estimate_values`."""
    return {
        name: number(meaning, unit=unit),
        f"{name}_low": number(f"Its lower 95% limit{f', {method}' if method else ''}.", unit=unit),
        f"{name}_high": number("Its upper 95% limit.", unit=unit),
    }


def read_values(case: Case) -> Row:
    read = {"reader": case.read.name, "accepted": case.read.accepted} if case.read else {}
    return {"patient": case.patient.code} | read


def provisional_values(case: Case) -> Row:
    return {"in_adjudication": bool(case.read and case.read.in_adjudication)}


def predictor_values(predictor: Predictor, selection: Selection) -> Row:
    method = predictor.design.model_dump(include={"recipe", "variant"})
    marks = {"stale": predictor.is_stale, "n_in_adjudication": selection.in_adjudication}
    return {"model": predictor.number, **method, **marks}


def timepoint_values(case: Case, timepoint: Timepoint) -> Row:
    return {"timepoint": timepoint.name, "date": timepoint.date, "study_day": case.study_day(timepoint)}


@dataclass(eq=False)
class BaseTable(Generic[Input]):
    name: str
    description: str
    own_columns: Mapping[str, Column | str]
    build: Callable[[Input], Iterable[Row]]
    _: KW_ONLY
    options: type[Options] = Options
    # Keys of FORMATS.
    formats: tuple[str, ...] = COMMON_FORMATS
    # For formats that keep a short title beside the name.
    label: str = ""
    # False where a standard fixes the columns; the table then has to say so in some other way.
    marks_simulated: bool = True

    @cached_property
    def columns(self) -> dict[str, Column]:
        own = {name: text(each) if isinstance(each, str) else each for name, each in self.own_columns.items()}
        return own | ({"simulated": SIMULATED} if self.marks_simulated else {})

    def blocks(self, selection: Selection) -> list[Block]:
        raise NotImplementedError

    def matching(self, selection: Selection, tests: Sequence[Test]) -> list[Block]:
        return passing(self.blocks(selection), tests)

    def place(self, column: str) -> tuple[int, Type]:
        return list(self.columns).index(column), self.columns[column].type

    def dataset(self, selection: Selection, made_at: datetime | None = None) -> Dataset:
        """The whole table, whose rows can be gone through once."""
        rows = rows_of(self.blocks(selection), [*map(self.place, self.columns)])
        return self.holding(rows, selection.trial, made_at)

    def holding(self, rows: Iterable[tuple[Any, ...]], trial: Trial, made_at: datetime | None) -> Dataset:
        return Dataset(self.name, self.description, self.columns, rows, self.label, trial.simulated, made_at)

    def rows(self, selection: Selection) -> list[Row]:
        """Every row has every column, in order."""
        return [dict(zip(self.columns, row, strict=True)) for row in self.dataset(selection).rows]

    def block(self, rows: Iterable[Row], *, simulated: bool) -> Plain:
        block = Plain.of(self.columns, list(rows))
        if self.marks_simulated:
            block.cells[-1] = [simulated] * block.count
        return block


class Table(BaseTable[Selection]):
    def blocks(self, selection: Selection) -> list[Block]:
        return [self.block(self.build(selection), simulated=selection.trial.simulated)]


@dataclass(eq=False)
class PatientTable(BaseTable[Dossier]):
    def __post_init__(self) -> None:
        self.digest = Digest(f"table {self.name}", Packed, self._derive)

    def _derive(self, dossier: Dossier) -> Packed:
        return self.block(self.build(dossier), simulated=dossier.case.trial.simulated).packed()

    def blocks(self, selection: Selection) -> list[Block]:
        return list(selection.source.digests(self.digest).values())


class ReadOptions(Options):
    all_reads: bool = Field(False, description="Every read of each patient, not only the accepted one.")


def cases_to_export(dossier: Dossier) -> list[tuple[Case, bool, bool]]:
    """Each with whether it is exported by default, and whether with `all_reads`."""
    return [
        (case, case.read == dossier.case.read, bool(case.read) or not dossier.reads) for case in dossier.cases
    ]


class _OfRead(Struct, array_like=True, gc=False):
    by_default: bool
    among_all: bool
    block: Packed


@dataclass(eq=False)
class ReadTable(BaseTable[Case]):
    def __post_init__(self) -> None:
        self.options = ReadOptions
        self.digest = Digest(f"table {self.name}", list[_OfRead], self._derive)

    def _derive(self, dossier: Dossier) -> list[_OfRead]:
        return [
            _OfRead(
                by_default, among_all, self.block(self.build(case), simulated=case.trial.simulated).packed()
            )
            for case, by_default, among_all in cases_to_export(dossier)
        ]

    def blocks(self, selection: Selection) -> list[Block]:
        all_reads = selection.chosen(ReadOptions).all_reads
        return [
            each.block
            for reads in selection.source.digests(self.digest).values()
            for each in reads
            if (each.among_all if all_reads else each.by_default)
        ]
