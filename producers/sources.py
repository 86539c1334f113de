"""Opens a SOURCE as the rows that `evaluate`, `replay` and `produce` all use."""

import csv
import gzip
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from pipeline.records import Row
from pipeline.settings.model import ModelSettings
from pipeline.settings.source import SourceSettings

ONE_STREAM = "default"


@dataclass
class Source:
    name: str
    rows: Iterator[tuple[str, Row]]
    """Each row or late label, with its stream's name."""
    total: int | None
    """About how many rows there are, for the progress bar."""
    read: dict[str, Any]
    """What was read, for the summary. It is complete once `rows` is used up."""


def open_source(name: str, reading: SourceSettings, model: ModelSettings) -> Source:
    def cell(text: str) -> float | str:
        try:
            return float(text)
        except ValueError:
            return text

    def rows() -> Iterator[tuple[str, Row]]:
        with gzip.open(name, "rt") as file:
            for cells in islice(csv.DictReader(file), reading.limit):
                label = cell(cells.pop("label"))
                features = {k: cell(v) for k, v in cells.items() if k not in reading.ignore}
                yield ONE_STREAM, Row(None, dict(features), label)

    return Source(name, rows(), None, {})
