"""What is timed: a file, how its rows are shared among streams, and the learner's settings."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.data import Data
from driftline.batch import RowBatch
from driftline.cells import objects
from driftline.producers.sources import Source, open_source
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings


@dataclass(frozen=True)
class Workload:
    data: Data
    streams: int = 1
    """They take turns, row by row."""
    delay: int = 0
    settings: dict[str, Any] = field(default_factory=dict)
    copied: bool = False
    """Whether each stream gets every row, and not its share of them."""

    def model(self, **more: Any) -> ModelSettings:
        task: Any = "regression" if self.data.regression else "classification"
        return ModelSettings(task=task, device="cpu", **self.settings | more)

    def source(self) -> Source:
        data = self.data
        reading = SourceSettings(ignore=list(data.ignore), limit=data.limit, label_delay=self.delay)
        source = open_source(str(data.file), reading, self.model())
        return replace(source, batches=self._shared(source.batches)) if self.streams > 1 else source

    def _shared(self, batches: Iterator[RowBatch]) -> Iterator[RowBatch]:
        names, done = objects([f"s{number}" for number in range(self.streams)]), 0
        for batch in batches:
            if self.copied:
                batch = batch[np.arange(len(batch)).repeat(self.streams)]
            yield replace(batch, streams=names[np.arange(done, done + len(batch)) % self.streams])
            done += len(batch)


def generated(folder: Path, rows: int, columns: int, regression: bool = False) -> Data:
    """Normal columns, and a noisy, curved rule on the first three."""
    file = folder / f"{rows}-{columns}-{regression}.csv"
    if not file.exists():
        random = np.random.default_rng(0)
        values = random.normal(size=(rows, columns))
        score = values[:, 0] + values[:, 1] * values[:, 2] + random.normal(0, 0.3, rows)
        table = np.column_stack([values, score if regression else score > 0])
        header = ",".join([*(f"f{n}" for n in range(columns)), "label"])
        np.savetxt(file, table, "%.6g", ",", header=header, comments="")
    return Data(f"{columns} columns", file, regression=regression)
