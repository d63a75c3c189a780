"""Triggers by which the database itself refuses to rewrite the trail."""

from typing import Any

from django.db import connections

ENTRIES, CHAINS = "audit_auditentry", "audit_chain"
REFUSAL = "The audit trail is append-only."
NOT_LONGER = "NEW.length <= OLD.length OR NEW.id <> OLD.id"
# An INSERT OR REPLACE would delete the row in its way without firing the trigger on deletes.
IN_THE_WAY = (
    f"EXISTS (SELECT 1 FROM {ENTRIES} WHERE id = NEW.id) OR "
    f"EXISTS (SELECT 1 FROM {ENTRIES} WHERE chain_id = NEW.chain_id AND number = NEW.number)"
)
# The table, the statement, and when it is refused.
EVERYWHERE = [
    (ENTRIES, "UPDATE", "TRUE"),
    (ENTRIES, "DELETE", "TRUE"),
    (CHAINS, "UPDATE", NOT_LONGER),
    (CHAINS, "DELETE", "TRUE"),
]
GUARDS = {
    "sqlite": [*EVERYWHERE, (ENTRIES, "INSERT", IN_THE_WAY)],
    "postgresql": [*EVERYWHERE, (ENTRIES, "TRUNCATE", "TRUE"), (CHAINS, "TRUNCATE", "TRUE")],
}
PRESENT = {
    "sqlite": "SELECT name FROM sqlite_master WHERE type = 'trigger'",
    "postgresql": "SELECT tgname FROM pg_trigger WHERE tgenabled IN ('O', 'A')",
}
FUNCTION = (
    "CREATE OR REPLACE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS "
    f"$$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{REFUSAL}'; END $$"
)


def missing(using: str = "default") -> dict[str, tuple[str, str, str]]:
    connection = connections[using]
    with connection.cursor() as cursor:
        cursor.execute(PRESENT[connection.vendor])
        present = {name for (name,) in cursor.fetchall()}
    return {name: guard for name, guard in _guards(using).items() if name not in present}


def install(using: str = "default", **_: Any) -> None:
    """After every migration, since SQLite loses a table's triggers whenever the table is altered."""
    connection = connections[using]
    if not {ENTRIES, CHAINS} <= set(connection.introspection.table_names()):
        return
    with connection.cursor() as cursor:
        for name, (table, statement, when) in missing(using).items():
            trigger = f"TRIGGER {name} BEFORE {statement} ON {table}"
            if connection.vendor == "sqlite":
                cursor.execute(f"CREATE {trigger} WHEN {when} BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END")
            else:
                each = "STATEMENT" if statement == "TRUNCATE" else "ROW"
                cursor.execute(FUNCTION)
                cursor.execute(f"DROP TRIGGER IF EXISTS {name} ON {table}")
                cursor.execute(
                    f"CREATE {trigger} FOR EACH {each} WHEN ({when}) EXECUTE FUNCTION audit_refuse()"
                )


def remove(using: str = "default") -> None:
    connection = connections[using]
    with connection.cursor() as cursor:
        for name, (table, *_) in _guards(using).items():
            place = "" if connection.vendor == "sqlite" else f" ON {table}"
            cursor.execute(f"DROP TRIGGER IF EXISTS {name}{place}")


def _guards(using: str) -> dict[str, tuple[str, str, str]]:
    return {f"{each[0]}_no_{each[1].lower()}": each for each in GUARDS[connections[using].vendor]}
