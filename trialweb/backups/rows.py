"""A table as lines of JSON, which mean the same to SQLite and PostgreSQL.

Django's own serialisers round times to the millisecond, and its `save` would stamp rows afresh.
"""

import base64
import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from django.apps.registry import Apps
from django.conf import settings
from django.db import connection
from django.db.models import Field, JSONField, Model, TextField
from django.db.models.functions import Cast

ROWS_AT_ONCE = 100
# Sign-ins in progress, and what is derived again when it is needed.
LEFT_OUT = {"django_session", "reads_storeddigest", settings.CACHES["default"].get("LOCATION")}

Table = type[Model]


def tables_of(apps: Apps) -> dict[str, Table]:
    models = apps.get_models(include_auto_created=True)
    return {each._meta.db_table: each for each in models if each._meta.managed and not each._meta.proxy}


def fields_of(table: Table) -> dict[str, "Field[Any, Any]"]:
    fields = table._meta.local_concrete_fields
    return {field.column: field for field in fields}


def dump(table: Table) -> Iterator[bytes]:
    # As text, JSON keeps its order and its numbers, and its null differs from SQL's.
    columns = [
        Cast(field.attname, TextField()) if isinstance(field, JSONField) else field.attname
        for field in fields_of(table).values()
    ]
    for row in table._base_manager.order_by("pk").values_list(*columns).iterator(ROWS_AT_ONCE):
        yield json.dumps(row, default=_text, separators=(",", ":")).encode() + b"\n"


def load(table: Table, columns: list[str], lines: Iterable[bytes]) -> None:
    quote, fields = connection.ops.quote_name, [fields_of(table)[name] for name in columns]
    names, places = ", ".join(map(quote, columns)), ", ".join(["%s"] * len(columns))
    rows = ([_prepared(*pair) for pair in zip(fields, json.loads(line), strict=True)] for line in lines)
    with connection.cursor() as cursor:
        while batch := list(islice(rows, ROWS_AT_ONCE)):
            cursor.executemany(
                f"INSERT INTO {quote(table._meta.db_table)} ({names}) VALUES ({places})", batch
            )


def last_id(table: Table) -> int | None:
    """It may be a deleted row's, which the audit trail still names and no new row may take."""
    if not (field := table._meta.auto_field):
        return None
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [table._meta.db_table])
        else:
            query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s)::regclass)"
            cursor.execute(query, [connection.ops.quote_name(table._meta.db_table), field.column])
        return cursor.fetchone()[0] or None


def continue_after(table: Table, last: int) -> None:
    name = table._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [name])
            cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [name, last])
        else:
            query = "SELECT setval(pg_get_serial_sequence(%s, %s), %s)"
            cursor.execute(query, [connection.ops.quote_name(name), table._meta.pk.column, last])


def _text(value: Any) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)


def _prepared(field: "Field[Any, Any]", value: Any) -> Any:
    if value is None or isinstance(field, JSONField):
        return value
    return field.get_db_prep_save(field.to_python(value), connection)
