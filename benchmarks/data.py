"""A benchmark's data, read by the product and held as arrays, so that all learners get the same."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain
from math import nan
from pathlib import Path

import numpy as np

from driftline.batch import RowBatch
from driftline.labels.classes import class_name, number
from driftline.producers.sources import open_source
from driftline.records import Row, Value, is_missing
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings

CHUNK = 1_000
MOST_CLASSES = 100
"""A file with more labels than this, all numbers, is for regression."""
SUFFIXES = {".arff", ".avro", ".csv", ".jsonl", ".parquet", ".tsv"}
NOISY_SHARE = 0.2
NOISE_VARIANCE = 0.1
RARE = "rare"
"""The generated stream with 1% positives."""


@dataclass(frozen=True)
class Data:
    name: str
    file: Path | None = None
    """Without one, `name` is a dataset that the product generates or downloads."""
    limit: int | None = None
    ignore: tuple[str, ...] = ()
    against_rest: str | None = None
    """The class to tell from all the others."""
    regression: bool = False
    noisy: bool = False
    data_dir: Path | None = field(default=None, repr=False)
    """Where the product finds a dataset's published file, in place of downloading it."""

    def first(self, rows: int) -> "Data":
        return replace(self, limit=min(rows, self.limit or rows))


PREPARED = {
    data.name: data
    for data in (
        Data("occupancy", ignore=("date",)),
        Data("rialto", limit=30_000),
        Data("kddcup", against_rest="normal."),
        Data("bike", ignore=("dteday",), regression=True),
        Data("hepmass", limit=200_000),
        Data("susy", limit=500_000),
    )
}
"""The files that are not used just as they are."""


@dataclass(frozen=True)
class Table:
    names: list[str]
    values: np.ndarray
    """[rows, columns]: numbers, or a category's index. NaN where missing."""
    labels: np.ndarray
    """A class's index, or a number."""
    classes: list[str]
    """Empty for regression."""
    categories: dict[str, list[str]] = field(default_factory=dict)

    def chunks(self) -> Iterator[np.ndarray]:
        return (self.values[start : start + CHUNK] for start in range(0, len(self.values), CHUNK))

    def features(self) -> Iterator[dict[str, Value]]:
        """Each row as it was read, less its missing values."""
        for chunk in self.chunks():
            for cells in chunk.tolist():
                row = {name: x for name, x in zip(self.names, cells, strict=True) if x == x}
                for name, texts in self.categories.items():
                    if name in row:
                        row[name] = texts[int(row[name])]
                yield row

    def forecasting(self, horizon: int) -> "Table":
        """As `--horizon` sees it: the label is the last feature, and a later label the target."""
        values = np.column_stack([self.values, self.labels])[:-horizon]
        names = [*self.names, "label"]
        return replace(self, names=names, values=values, labels=self.labels[horizon:])


def in_folder(folder: Path) -> dict[str, Data]:
    """Each data file in a folder, or in its streams/, by its name up to the first dot."""
    if (folder / "streams").is_dir():
        folder /= "streams"
    files = {
        file.name.split(".")[0]: file
        for file in sorted(folder.iterdir())
        if SUFFIXES.intersection(file.suffixes)
    }
    return {
        name: replace(PREPARED.get(name, Data(name)), file=file) for name, file in files.items()
    }


@lru_cache(16)
def load(data: Data) -> Table:
    if data.noisy:
        return _add_noise(load(replace(data, noisy=False)))
    if data.name == RARE and data.file is None:
        return _rare_positives(data.limit)
    return _tabulate(chain.from_iterable(read(data)), data)


def read(data: Data, delay: int = 0) -> Iterator[RowBatch]:
    folder = str(data.data_dir) if data.data_dir else None
    reading = SourceSettings(
        ignore=list(data.ignore), limit=data.limit, label_delay=delay, data_dir=folder
    )
    model = ModelSettings(task="regression" if data.regression else "classification")
    return open_source(str(data.file or data.name), reading, model).batches


def running_moments(chunks: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each value's distance from its column's mean so far, and the standard deviation so far."""
    origin, carried = None, np.zeros((3, 1, 1))
    for chunk in chunks:
        origin = np.nan_to_num(chunk[0]) if origin is None else origin
        shifted = np.nan_to_num(chunk - origin)
        sums = carried + np.stack([~np.isnan(chunk), shifted, shifted**2]).cumsum(1)
        mean, square = sums[1:] / np.maximum(sums[0], 1)
        carried = sums[:, -1:]
        yield chunk - origin - mean, np.sqrt(np.maximum(square - mean**2, 0))


def _tabulate(rows: Iterable[Row], data: Data) -> Table:
    cells, labels = [], []
    names: dict[str, None] = {}
    for row in rows:
        if row.features is not None and row.label is not None and not is_missing(row.label):
            names |= dict.fromkeys(row.features)
            cells.append(tuple(map(dict(row.features.items()).get, names)))
            labels.append(row.label)
    values, categories = np.full((len(cells), len(names)), nan), {}
    for place, name in enumerate(names):
        column = [row[place] if place < len(row) else None for row in cells]
        if str in set(map(type, column)):
            codes = {
                x: code for code, x in enumerate(x for x in dict.fromkeys(column) if x is not None)
            }
            categories[name] = [str(x) for x in codes]
            column = [None if x is None else codes[x] for x in column]
        values[:, place] = column
    if data.regression:
        return Table(list(names), values, np.array([number(y) for y in labels]), [], categories)
    texts = [class_name(label) for label in labels]
    if data.against_rest:
        texts = [text if text == data.against_rest else "rest" for text in texts]
    classes, indices = np.unique(texts, return_inverse=True)
    return Table(list(names), values, indices, classes.tolist(), categories)


def _add_noise(table: Table) -> Table:
    """AOIL's section 5.8, in standard deviations. A prefix gets the same noise as the whole."""
    choosing, drawing = np.random.default_rng(0).spawn(2)
    spread = np.concatenate([spread for _, spread in running_moments(table.chunks())])
    chosen = choosing.random((len(spread), 1)) < NOISY_SHARE
    numeric = np.array([name not in table.categories for name in table.names])
    noise = drawing.normal(0, NOISE_VARIANCE**0.5, spread.shape) * spread * (chosen & numeric)
    return replace(table, values=table.values + noise)


def _rare_positives(limit: int | None) -> Table:
    """Normal noise in 10 columns. Positives come from three clusters, which move halfway."""
    rows, columns, random = 100_000, 10, np.random.default_rng(0)
    centres = random.normal(size=(6, columns))
    centres *= 3 / np.linalg.norm(centres, axis=1, keepdims=True)
    cluster = random.integers(3, size=rows) + 3 * (np.arange(rows) >= rows // 2)
    positive = random.random(rows) < 0.01
    values = random.normal(size=(rows, columns)) + positive[:, None] * centres[cluster]
    names = [f"f{place + 1}" for place in range(columns)]
    return Table(names, values[:limit], positive.astype(int)[:limit], ["0", "1"])
