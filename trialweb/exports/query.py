"""A request's choice of a table's rows and columns. Whatever is not understood is refused."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any, Self

from django.http import QueryDict
from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter, ValidationError

from analysis.errors import InputError
from analysis.patients.subgroups import Condition
from trialweb.exports.blocks import Test, rows_of, sliced
from trialweb.exports.columns import Type
from trialweb.exports.formats import Dataset
from trialweb.exports.selection import Selection
from trialweb.exports.table import BaseTable
from trialweb.reads.subgroups import GROUPS, PARTS, asked_conditions, checked_conditions, traits

JSON_ROWS, MOST_JSON_ROWS = 1_000, 10_000
PATIENT_FILTERS = ("patient", *GROUPS, "where")
_READERS: dict[Type, TypeAdapter[Any]] = {
    Type.TEXT: TypeAdapter(str),
    Type.INTEGER: TypeAdapter(int),
    Type.NUMBER: TypeAdapter(FiniteFloat),
    Type.BOOLEAN: TypeAdapter(bool),
    Type.DATE: TypeAdapter(date),
}


class Layout(BaseModel):
    format: str = Field("json", description="Any but `json` is a file to download.")
    limit: int | None = Field(
        None,
        ge=1,
        le=2**31,
        description=f"The most rows to give. JSON gives {JSON_ROWS:,} unless asked, and at most "
        f"{MOST_JSON_ROWS:,}; a file holds them all unless asked.",
    )
    offset: int = Field(0, ge=0, le=2**31, description="How many rows to pass over.")
    columns: str = Field("", description="Only these columns, in this order, separated by commas.")


def filter_columns(table: BaseTable[Any]) -> list[str]:
    """Those whose name means no more than "equal to"."""
    taken = {*Layout.model_fields, *PATIENT_FILTERS, *table.options.model_fields}
    return [name for name in table.columns if name not in taken]


@dataclass(frozen=True)
class Query:
    table: BaseTable[Any]
    selection: Selection
    format: str
    columns: list[str]
    tests: list[Test]
    offset: int
    limit: int | None

    @classmethod
    def read(cls, table: BaseTable[Any], selection: Selection, parameters: QueryDict) -> Self:
        """A blank parameter is one that was not set, as in a form."""
        rest = parameters.copy()
        selection = selection.among(_conditions(rest, selection), set(filter(None, rest.pop("patient", []))))
        layout, options = _take(Layout, rest), _take(table.options, rest)
        if layout.format not in table.formats:
            raise InputError(
                f"{table.name} is not given in that format. Choose from {', '.join(table.formats)}."
            )
        limit = layout.limit
        if layout.format == "json":
            limit = min(limit or JSON_ROWS, MOST_JSON_ROWS)
        columns, tests = _columns(table, layout.columns), _tests(table, rest)
        return cls(table, selection.choosing(options), layout.format, columns, tests, layout.offset, limit)

    def run(self, made_at: datetime | None = None) -> tuple[int, Dataset]:
        """The number of rows that pass the filters, and the page of them."""
        blocks = self.table.matching(self.selection, self.tests)
        rows = rows_of(sliced(blocks, self.offset, self.limit), [*map(self.table.place, self.columns)])
        whole = self.table.holding(rows, self.selection.trial, made_at)
        chosen = {name: self.table.columns[name] for name in self.columns}
        return sum(block.count for block in blocks), replace(whole, columns=chosen)


def _take(model: type[Any], parameters: QueryDict) -> Any:
    given = {name: values for name in model.model_fields if any(values := parameters.pop(name, []))}
    if repeated := [name for name, values in given.items() if len(set(values)) > 1]:
        raise InputError(f"Give {repeated[0]} only once.")
    try:
        return model(**{name: values[0] for name, values in given.items()})
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(": ".join([*map(str, fault["loc"]), fault["msg"]]) + ".") from error


def _columns(table: BaseTable[Any], asked: str) -> list[str]:
    names = list(dict.fromkeys(name.strip() for name in asked.split(","))) if asked else list(table.columns)
    if unknown := [name for name in names if name not in table.columns]:
        raise InputError(f"{table.name} has no column “{unknown[0]}”. It has {', '.join(table.columns)}.")
    return names


def _tests(table: BaseTable[Any], parameters: QueryDict) -> list[Test]:
    tests = []
    for name, given in parameters.lists():
        if name not in filter_columns(table):
            known = [*Layout.model_fields, *PATIENT_FILTERS, *table.options.model_fields]
            raise InputError(
                f"{table.name} has no filter “{name}”. It takes {', '.join(known)}, "
                f"and the columns {', '.join(filter_columns(table))}."
            )
        position, kind = table.place(name)
        try:
            values = {_READERS[kind].validate_python(each) for each in given if each}
        except ValidationError as error:
            raise InputError(f"{name}: {error.errors()[0]['msg']}.") from error
        if values:
            tests.append(Test(position, kind, values))
    return tests


def _conditions(parameters: QueryDict, selection: Selection) -> tuple[Condition, ...]:
    asked = QueryDict(mutable=True)
    # Without `is`, `value` is the name of a column.
    for name in (*GROUPS, *(PARTS if "is" in parameters else ["where"])):
        asked.setlist(name, parameters.pop(name, []))
    known = traits(selection.trial, selection.patients) if any(asked.getlist("where")) else {}
    return checked_conditions(asked_conditions(asked, known), known)
