"""Opens a file with the reader that suits it."""

import csv
import gzip
from collections.abc import Iterator
from pathlib import Path

from pipeline.errors import DriftlineError
from pipeline.records import Features
from pipeline.settings.source import SourceSettings
from producers.table import Table


def open_file(path: Path, reading: SourceSettings) -> Table:
    if not path.is_file():
        raise DriftlineError(f"There is no dataset or file named {str(path)!r}.")
    return Table(_records(path), None, {"format": "CSV"})


def _records(path: Path) -> Iterator[Features]:
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
        for cells in csv.DictReader(file):
            yield {name: _cell(text) for name, text in cells.items()}


def _cell(text: str) -> float | str | None:
    try:
        return float(text)
    except ValueError:
        return text or None
