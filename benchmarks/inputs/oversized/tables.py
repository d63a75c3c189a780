"""Tables, coming in and going out."""

import argparse
import gzip
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from analysis.cdisc.datasets import Dataset, Variable
from analysis.cdisc.xpt import xpt_bytes
from analysis.errors import InputError
from analysis.response.checks import check_subject
from analysis.tables.sheets import read_sheets
from benchmarks.inputs.mutations import zipped
from benchmarks.inputs.oversized.case import Case, Make, bzipped, holding, listing, sparse, value
from tests.analysis.response.patients import patient
from tests.analysis.tables import tables
from tests.analysis.tables.saved_workbooks import write_xlsx
from trialweb.commands import answers


def import_table(text: str, **choices: Any) -> None:
    raise InputError(" ".join(problem.message for problem in tables.imported(text, **choices).problems))


def lesion_row(**cells: object) -> Make:
    row = {"patient": "A", "visit": "Baseline", "lesion": "T1", "role": "target", "size_mm": 20} | cells
    return lambda _: f"{','.join(row)}\n{','.join(map(str, row.values()))}"


def import_columns(field: str) -> Callable[[str], None]:
    """The column after the patient's code is read as this."""

    def read(text: str) -> None:
        import_table(text, answers={tables.sheet(text).header[1]: {"field": field}})

    return read


def saved_mapping(path: Path) -> None:
    answers.add_arguments(parser := argparse.ArgumentParser())
    answers.chosen_mappings([], parser.parse_args(["--mapping", str(path)]))


def export_xpt(text: str) -> None:
    xpt_bytes(Dataset("DM", "Demographics", (Variable("ARM", "Arm"),)), [(text,)], datetime.now(UTC))


CASES = {
    "table size": Case("250 MB", sparse(250_000_001), read_sheets),
    "table unpacked, ZIP": Case("250 MB", listing([250_000_001]), read_sheets),
    "table unpacked, gzip": Case(
        "250 MB", holding(lambda: gzip.compress(bytes(10**6)) * 251), read_sheets, True
    ),
    "table ZIP method": Case("Deflate", bzipped, read_sheets),
    "workbook XML": Case("1,000 MB", listing([10**9 + 1], "xl/workbook.xml"), read_sheets),
    "rows": Case("2,000,000 rows", holding(lambda: b"a,b\n" * 2_000_001), read_sheets, True),
    "cells": Case("40,000,000 cells", holding(lambda: (b"1," * 999 + b"1\n") * 40_001), read_sheets, True),
    "sheets, ZIP": Case(
        "500 sheets", holding(lambda: zipped({f"{n}.csv": b"a" for n in range(501)})), read_sheets
    ),
    "sheets, workbook": Case(
        "500 sheets",
        lambda path: write_xlsx(path, {f"s{n}": [["a"], ["b"]] for n in range(501)}),
        read_sheets,
    ),
    "patient code": Case("64 characters", lesion_row(patient="x" * 65), import_table),
    "site name": Case("80 characters", lesion_row(site="x" * 81), import_table),
    "arm name": Case("80 characters", lesion_row(arm="x" * 81), import_table),
    "organ name": Case("60 characters", lesion_row(organ="x" * 61), import_table),
    "reader name": Case("60 characters", lesion_row(reader="x" * 61), import_table),
    "lesion name": Case("40 characters", lesion_row(lesion="x" * 41), import_table),
    "imported size": Case("10,000 mm", lesion_row(size_mm=10_000), import_table),
    "study day": Case("36,500", lesion_row(study_day=36_501), import_table),
    "lesions": Case(
        "200 lesions",
        lambda _: patient(f"day {' '.join(f'T{n}' for n in range(201))}\n-1{' 20' * 201}"),
        check_subject,
    ),
    "visits": Case(
        "1,000", lambda _: patient("day T1\n" + "\n".join(f"{n} 20" for n in range(1002))), check_subject
    ),
    "visit name": Case("60 characters", lesion_row(visit="x" * 61), import_table),
    "covariate name": Case("200 characters", value(f"patient,{'x' * 201}\nA,1"), import_columns("covariate")),
    "covariate": Case("1,000 characters", value(f"patient,x\nA,{'x' * 1001}"), import_columns("covariate")),
    "feature name": Case("200 characters", value(f"patient,{'x' * 201}\nA,1"), import_columns("feature")),
    "saved mapping": Case("10 MB", sparse(10_000_001), saved_mapping),
    "text in XPT": Case("200 characters", value("x" * 201), export_xpt),
}
