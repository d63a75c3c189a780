"""The values that requests may carry. Nothing is guessed: 1 is not true, and a number is not a date."""

import datetime
from collections.abc import Iterable
from decimal import Decimal
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    Strict,
    StringConstraints,
)
from pydantic_core import core_schema

# Larger numbers are not exact in JavaScript or R.
LARGEST_ID = 2**53


def _iso_date(value: Any) -> datetime.date:
    return datetime.date.fromisoformat(value if isinstance(value, str) else "")


def one_of(choices: Iterable[str]) -> GetPydanticSchema:
    return GetPydanticSchema(lambda *_: core_schema.literal_schema(list(choices)))


IdInQuery = Annotated[int, Field(ge=1, le=LARGEST_ID)]
Id = Annotated[IdInQuery, Strict()]
Date = Annotated[datetime.date, BeforeValidator(_iso_date)]
Number = Annotated[float, Strict()]
Hundredths = Annotated[Decimal, Field(max_digits=8, decimal_places=2)]
Reason = Annotated[
    str, StringConstraints(min_length=1, max_length=500), Field(description="Kept in the audit trail.")
]
Password = Annotated[
    str,
    StringConstraints(strip_whitespace=False),
    Field(repr=False, json_schema_extra={"format": "password"}),
]


class In(BaseModel):
    """A request's body. A misspelt field is refused, where ignoring it would lose its value."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)

    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True, exclude={"replaces"})


class ReasonIn(In):
    reason: Reason


class AmendmentIn(ReasonIn):
    """Fields that are left out stay as they are."""

    replaces: str = Field(description="The `version` that you last read.")


def unchanged() -> Any:
    """The default of an amendment's field that may be left out, and may not be null."""
    return Field(default_factory=lambda: None)
