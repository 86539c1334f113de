"""The values of many rows, in flat arrays.

Only the cells that a row has are stored, as in a compressed sparse row matrix. So a row with a
thousand keys of its own costs the other rows nothing.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import Self

import numpy as np

from driftline.records import Features, Value

NUMBER, NULL = -1, -2
"""In `Cells.words`, the marks of the cells that are not text."""

Values = Sequence[Value] | np.ndarray
"""An array must hold float64s."""


@dataclass(frozen=True, slots=True)
class Cells:
    starts: np.ndarray
    """Row r has the cells from starts[r] up to starts[r + 1]."""
    columns: np.ndarray
    """Each cell's index in `names`."""
    numbers: np.ndarray
    """Each cell's value, if it is a number."""
    words: np.ndarray
    """Each cell's index in `texts`, or NUMBER or NULL."""
    names: list[str]
    texts: list[str]

    @classmethod
    def of_records(cls, records: Sequence[Features]) -> Self:
        texts: dict[str, int] = {}
        keys = list(chain.from_iterable(records))
        names = {name: index for index, name in enumerate(dict.fromkeys(keys))}
        numbers, words = split([*chain.from_iterable([r.values() for r in records])], texts)
        columns = np.fromiter(map(names.__getitem__, keys), np.int64, len(keys))
        starts = offsets(np.fromiter(map(len, records), np.int64, len(records)))
        return cls(starts, columns, numbers, words, list(names), list(texts))

    @classmethod
    def of_columns(cls, table: Mapping[str, Values]) -> Self:
        """There must be at least one column, and all must have the same length."""
        texts: dict[str, int] = {}
        parts = zip(*(split(values, texts) for values in table.values()), strict=True)
        numbers, words = (np.array(part).T.ravel() for part in parts)
        rows, width = len(numbers) // len(table), len(table)
        starts, columns = np.arange(rows + 1) * width, np.tile(np.arange(width), rows)
        return cls(starts, columns, numbers, words, list(table), list(texts))

    @classmethod
    def join(cls, parts: Sequence["Cells"]) -> Self:
        """The rows of each part in turn."""
        names: dict[str, int] = {}
        texts: list[str] = []
        columns, words = [], []
        for part in parts:
            renamed = [names.setdefault(name, len(names)) for name in part.names]
            columns.append(np.array(renamed, np.int64)[part.columns])
            words.append(np.where(part.words >= 0, part.words + len(texts), part.words))
            texts += part.texts
        starts = offsets(np.concatenate([part.counts() for part in parts]))
        numbers = np.concatenate([part.numbers for part in parts])
        return cls(
            starts, np.concatenate(columns), numbers, np.concatenate(words), list(names), texts
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: slice | np.ndarray) -> "Cells":
        """A run of rows, or the rows at some indices."""
        cells: slice | np.ndarray
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(len(self))
            cells = slice(self.starts[start], self.starts[stop])
            starts = self.starts[start : stop + 1] - cells.start
        else:
            counts = self.starts[rows + 1] - self.starts[rows]
            starts = offsets(counts)
            cells = np.repeat(self.starts[rows] - starts[:-1], counts) + np.arange(starts[-1])
        return self._only(cells, starts)

    def counts(self) -> np.ndarray:
        """How many cells each row has."""
        return self.starts[1:] - self.starts[:-1]

    def rows(self) -> np.ndarray:
        """Each cell's row."""
        return np.arange(len(self)).repeat(self.counts())

    def used_columns(self) -> list[int]:
        """The indices in `names` that these cells use. A selection keeps all of its source's."""
        used = np.zeros(len(self.names), bool)
        used[self.columns] = True
        return used.nonzero()[0].tolist()

    def values(self, cells: slice | np.ndarray = slice(None)) -> list[Value]:
        values: list[Value] = self.numbers[cells].tolist()
        others = ((words := self.words[cells]) != NUMBER).nonzero()[0]
        for at, word in zip(others.tolist(), words[others].tolist(), strict=True):
            values[at] = None if word == NULL else self.texts[word]
        return values

    def records(self) -> Iterator[dict[str, Value]]:
        pairs = zip(map(self.names.__getitem__, self.columns.tolist()), self.values(), strict=True)
        return (dict(islice(pairs, stop - start)) for start, stop in pairwise(self.starts.tolist()))

    def column(self, name: str) -> list[Value]:
        """Each row's value, or None."""
        cells, values = self._named([name]).nonzero()[0], np.full(len(self), None)
        values[self.starts.searchsorted(cells, "right") - 1] = objects(self.values(cells))
        return values.tolist()

    def first_values(self) -> dict[str, Value]:
        """Of each column that has a value other than None."""
        filled = (self.words != NULL).nonzero()[0]
        columns, firsts = np.unique(self.columns[filled], return_index=True)
        names = [self.names[column] for column in columns]
        return dict(zip(names, self.values(filled[firsts]), strict=True))

    def without(self, names: Collection[str | None]) -> "Cells":
        kept = (~self._named(names)).nonzero()[0]
        return self._only(kept, kept.searchsorted(self.starts))

    def with_column(self, name: str, values: Sequence[Value]) -> "Cells":
        """Give each row this value, unless it is None. A new cell goes last in its row."""
        names = self.names if name in self.names else [*self.names, name]
        texts: dict[str, int] = {}
        all_numbers, all_words = self.numbers.copy(), self.words.copy()
        is_text = all_words >= 0  # A selection's list of texts can be far longer than it needs.
        all_words[is_text] = split(self.values(is_text), texts)[1]
        numbers, words = split(values, texts)
        cells = self._named([name]).nonzero()[0]
        rows, adding = self.rows()[cells], words != NULL
        cells, rows = cells[adding[rows]], rows[adding[rows]]
        adding[rows] = False
        all_numbers[cells], all_words[cells] = numbers[rows], words[rows]
        ends = self.starts[1:][adding]
        return Cells(
            self.starts + offsets(adding),
            np.insert(self.columns, ends, names.index(name)),
            np.insert(all_numbers, ends, numbers[adding]),
            np.insert(all_words, ends, words[adding]),
            names,
            list(texts),
        )

    def _named(self, names: Collection[str | None]) -> np.ndarray:
        """Which cells are of these columns."""
        marks, used = np.zeros(len(self.names), bool), self.used_columns()
        marks[used] = [self.names[column] in names for column in used]
        return marks[self.columns]

    def _only(self, cells: slice | np.ndarray, starts: np.ndarray) -> "Cells":
        columns, numbers, words = self.columns[cells], self.numbers[cells], self.words[cells]
        return Cells(starts, columns, numbers, words, self.names, self.texts)


def offsets(counts: np.ndarray) -> np.ndarray:
    """Where each of some consecutive runs starts, and then where the last ends."""
    starts = np.zeros(len(counts) + 1, np.int64)
    counts.cumsum(out=starts[1:])
    return starts


def objects(items: Sequence[object]) -> np.ndarray:
    return np.fromiter(items, object, len(items))


def is_given(items: np.ndarray) -> np.ndarray:
    """Which of some objects are not None."""
    return items != None  # noqa: E711


def split(values: Values, texts: dict[str, int]) -> tuple[np.ndarray, np.ndarray]:
    """The values as `Cells.numbers` and `Cells.words`. New texts are added to `texts`."""
    if isinstance(values, np.ndarray):
        return values, np.full(len(values), NUMBER)
    numbers, words = list(values), np.full(len(values), NUMBER)
    for at in [at for at, value in enumerate(values) if type(value) is not float]:
        if isinstance(value := values[at], str):
            numbers[at], words[at] = 0.0, texts.setdefault(value, len(texts))
        elif value is None:
            numbers[at], words[at] = 0.0, NULL
    return np.fromiter(numbers, float, len(numbers)), words
