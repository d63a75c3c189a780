"""The tables that a trial exports. See table.py for how to add one."""

from importlib import import_module
from typing import Any

from trialweb.exports.dictionary import dictionary_of
from trialweb.exports.table import BaseTable, PatientTable, ReadTable, Selection

# Each module of tables, with the heading that it has on the Export page.
MODULES = {
    "clinical": "Patients",
    "schedule": "Patients",
    "queries": "Patients",
    "lesions": "Lesions",
    "features": "Lesions",
    "agreement": "Lesions",
    "ultrasound": "Ultrasound",
    "outcomes": "Calls and endpoints",
    "signatures": "Central review",
    "readers": "Readers and adjudication",
    "response": "Response by arm",
    "predictions": "Models",
    "performance": "Models",
    "landmarks": "Models",
    "weekly": "Models",
    "cdisc": "CDISC SDTM and ADaM",
}
GROUPS: dict[str, list[BaseTable[Any]]] = {}
for module, heading in MODULES.items():
    GROUPS.setdefault(heading, []).extend(import_module(f"{__name__}.{module}").TABLES)
TABLES = {table.name: table for tables in GROUPS.values() for table in tables}
TABLES["dictionary"] = dictionary_of(TABLES)
GROUPS["Data dictionary"] = [TABLES["dictionary"]]
# For whoever writes every table to `prepare`.
TABLE_DIGESTS = [table.digest for table in TABLES.values() if isinstance(table, PatientTable | ReadTable)]

__all__ = ["GROUPS", "TABLES", "TABLE_DIGESTS", "Selection"]
