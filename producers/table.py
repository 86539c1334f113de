"""What every dataset, generator and file reader hands over."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from math import inf
from typing import Any

from driftline.cells import Cells
from driftline.reading.kinds import NUMERIC
from driftline.records import Features

Record = dict[str, Any]
"""A row's values by column, label and id included."""
SAMPLE_ROWS = 1_000
"""How many rows are looked at before a run starts, to find the columns and their types."""
CHUNK_ROWS = 1_000
LABEL_NAMES = ("label", "class", "target")


@dataclass(frozen=True)
class Roles:
    label: str
    """Empty where the rows have none."""
    classifying: bool
    id: str | None
    stream_by: str | None
    ignored: list[str]
    categorical: list[str]
    features: list[str]
    told: dict[str, str] = field(default_factory=dict)
    """The kind of each column that `categorical`, `text` or `numeric` lists."""
    time: str | None = None
    """The column that `event_time` names. It is read even if it is no feature."""
    kept: tuple[str, ...] = ()
    """The columns that `keep` names. A reader adds a marked copy of each."""

    @property
    def names(self) -> set[str]:
        """The columns whose values are names, to be kept exactly: 007 must not become 7."""
        told = (column for column, kind in self.told.items() if kind != NUMERIC)
        return {column for column in (self.id, self.stream_by, *self.categorical, *told) if column}


@dataclass
class Table:
    columns: list[str]
    chunks: Callable[[Roles], Iterator[Cells]]
    """Reads the rows, label and id included. How a cell is read depends on its column's role."""
    total: int | None
    """About how many rows there are."""
    read: dict[str, Any] = field(default_factory=dict)
    """What the reader found or assumed, for the summary. It may grow as the rows are read."""
    records: Callable[[], Iterator[Record]] | None = None
    """The rows still nested, in place of `chunks`. The first SAMPLE_ROWS can be read twice."""


def in_chunks(records: Iterable[Features]) -> Iterator[Cells]:
    records = iter(records)
    while chunk := list(islice(records, CHUNK_ROWS)):
        yield Cells.of_records(chunk)


def first_rows(chunks: Iterable[Cells], most: int | None) -> Iterator[Cells]:
    """Up to `most` rows, or all. No chunk is read once there are that many."""
    left = inf if most is None else most
    for chunk in chunks:
        yield chunk if len(chunk) <= left else chunk[: int(left)]
        if (left := left - len(chunk)) <= 0:
            return


def count(read: dict[str, Any], key: str) -> None:
    read[key] = read.get(key, 0) + 1


def note(read: dict[str, Any], key: str, remark: str, most: int = 20) -> None:
    """Tell the user of something done to their data, without growing with the file."""
    remarks = read.setdefault(key, [])
    if len(remarks) < most and remark not in remarks:
        remarks.append(remark)
