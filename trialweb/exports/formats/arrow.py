"""CSV and Parquet."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
from pyarrow import csv, parquet

from analysis.tables.writing import kept_as_text
from trialweb.exports.columns import Type
from trialweb.exports.formats.format import Dataset, Format

_TYPES = {
    Type.TEXT: pa.string(),
    Type.INTEGER: pa.int64(),
    Type.NUMBER: pa.float64(),
    Type.BOOLEAN: pa.bool_(),
    Type.DATE: pa.date32(),
}


def _schema(dataset: Dataset) -> pa.Schema:
    fields = [
        pa.field(name, _TYPES[column.type], metadata={"meaning": column.meaning, "unit": column.unit})
        for name, column in dataset.columns.items()
    ]
    return pa.schema(fields, metadata={"table": dataset.name, "description": dataset.description})


def _batches(dataset: Dataset, schema: pa.Schema) -> Iterator[list[pa.Array]]:
    for batch in dataset.batches():
        columns = zip(*batch, strict=True)
        yield [pa.array(cells, kind) for cells, kind in zip(columns, schema.types, strict=True)]


def _kept_as_text(cells: pa.Array) -> pa.Array:
    coded = cells.dictionary_encode()
    return pa.array(map(kept_as_text, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)


def _write_csv(dataset: Dataset, file: IO[bytes]) -> None:
    typed = _schema(dataset)
    # A lone empty cell has to be quoted, since readers pass over blank lines.
    is_lone = len(typed) == 1
    schema = pa.schema([(typed.names[0], pa.string())]) if is_lone else typed
    with csv.CSVWriter(file, schema, write_options=csv.WriteOptions(quoting_header="none")) as writer:
        for columns in _batches(dataset, typed):
            safe = [_kept_as_text(each) if each.type == pa.string() else each for each in columns]
            if is_lone:
                safe = [safe[0].cast(pa.string()).fill_null("")]
            writer.write(pa.record_batch(safe, schema=schema))


def _write_parquet(dataset: Dataset, file: IO[bytes]) -> None:
    schema = _schema(dataset)
    with parquet.ParquetWriter(file, schema) as writer:
        for columns in _batches(dataset, schema):
            writer.write(pa.record_batch(columns, schema=schema))


CSV = Format("csv", "CSV", "csv", "text/csv; charset=utf-8", _write_csv)
PARQUET = Format("parquet", "Parquet", "parquet", "application/vnd.apache.parquet", _write_parquet)
