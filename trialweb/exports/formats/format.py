import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import IO, Any

from trialweb.exports.columns import Column

ROWS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Dataset:
    """What a format writes. `rows` are tuples in the order of `columns`, and may be gone through once."""

    name: str
    description: str
    columns: Mapping[str, Column]
    rows: Iterable[tuple[Any, ...]]
    label: str = ""
    simulated: bool = False
    # The only time that a file may hold. Without one, a format that needs a time uses a fixed one.
    made_at: datetime | None = None

    @property
    def created(self) -> datetime:
        return self.made_at or datetime(1980, 1, 1, tzinfo=UTC)

    def batches(self) -> Iterator[list[tuple[Any, ...]]]:
        rows = iter(self.rows)
        while batch := list(islice(rows, ROWS_AT_ONCE)):
            yield batch


@dataclass(frozen=True)
class Format:
    """`write` gives the same bytes for the same dataset."""

    name: str
    title: str
    extension: str
    content_type: str
    write: Callable[[Dataset, IO[bytes]], None]

    def encode(self, dataset: Dataset) -> bytes:
        file = io.BytesIO()
        self.write(dataset, file)
        return file.getvalue()
