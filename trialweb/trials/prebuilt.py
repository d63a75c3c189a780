"""Filters whose SQL is written once. The database answers them anew in every query."""

import re
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any

from django.db.models import BooleanField, Func, QuerySet

Build = Callable[..., QuerySet[Any]]


class Among(Func):
    """Whether a row is among `build(*arguments)`, which filters the same model without a join.

    Django copies a filter's subqueries each time it is nested, which takes longer than running them.
    `build` may depend on nothing but its arguments, and those have to be plain values.
    """

    def __init__(self, build: Build, *arguments: Hashable) -> None:
        super().__init__("pk", output_field=BooleanField())
        self.build, self.arguments = build, arguments

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **options: Any) -> tuple[str, list[Any]]:
        (key,) = self.get_source_expressions()
        parts, values = _written(self.build, self.arguments, connection.alias)
        table = compiler.quote_name_unless_alias(key.alias)
        return f"({f'{table}.'.join(parts)})", list(values)


@lru_cache(maxsize=4096)
def _written(build: Build, arguments: tuple[Hashable, ...], database: str) -> tuple[list[str], list[Any]]:
    """The condition's SQL, split where it names the row's table, and its parameters."""
    query = build(*arguments).query
    assert query.count_active_tables() == 1, "A join would be lost."
    compiler = query.get_compiler(database)
    sql, values = compiler.compile(query.where)
    # Django calls the tables of subqueries U0, V0 and so on, and may later call the row's table the same.
    sql = re.sub(r"\b[T-Z]\d+\b", rf"{build.__name__}_\g<0>", sql)
    return sql.split(f"{compiler.quote_name_unless_alias(query.base_table)}."), list(values)
