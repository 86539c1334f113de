"""What every dataset, generator and file reader hands over."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

Record = dict[str, Any]
"""A row's values by column, label and id included."""
PACKED = "\0features"
"""Past the sample, a record may hold all its features under this key, as `Numbers`."""
SAMPLE_ROWS = 1_000
"""How many rows are looked at before a run starts, to find the columns and their types."""
LABEL_NAMES = ("label", "class", "target")


@dataclass(frozen=True)
class Roles:
    label: str
    classifying: bool
    id: str | None
    stream_by: str | None
    ignored: list[str]
    categorical: list[str]
    features: list[str]

    @property
    def names(self) -> set[str]:
        """The columns whose values are names, to be kept exactly: 007 must not become 7."""
        return {column for column in (self.id, self.stream_by, *self.categorical) if column}


@dataclass
class Table:
    columns: list[str]
    records: Callable[[Roles], Iterator[Record]]
    """Reads the rows. How a cell is read depends on its column's role."""
    total: int | None
    """About how many rows there are."""
    read: dict[str, Any] = field(default_factory=dict)
    """What the reader found or assumed, for the summary. It may grow as the rows are read."""


def named(names: list[str], rows: Iterable[Iterable[Any]]) -> Iterator[Record]:
    """Rows of values as records, with no Python code run for each."""
    return map(dict, map(zip, repeat(names), rows))


def note(read: dict[str, Any], key: str, remark: str, most: int = 20) -> None:
    """Tell the user of something done to their data, without growing with the file."""
    remarks = read.setdefault(key, [])
    if len(remarks) < most and remark not in remarks:
        remarks.append(remark)
