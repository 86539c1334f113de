"""What every dataset, generator and file reader hands over."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pipeline.records import Features

SAMPLE_ROWS = 1_000
"""How many rows are looked at before a run starts, to find the columns and their types."""


@dataclass
class Table:
    records: Iterator[Features]
    """Every column of each row, the label and the id among them."""
    total: int | None
    """About how many rows there are."""
    read: dict[str, Any] = field(default_factory=dict)
    """What the reader found or assumed, for the summary. It may grow as `records` is used."""
