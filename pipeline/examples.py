"""What a stream keeps of its rows once they have arrived, as arrays."""

from collections import deque
from collections.abc import Sequence
from math import nan
from typing import Any, NamedTuple, Self

import numpy as np

BLOCK = 100
"""Metrics, alarms and scaling move on once in this many arrivals."""
MOST_HELD_VALUES = 2_000_000
"""No stage gathers rows whose columns come to much more than this many values. A short record of
a wide stream is as large as a full one."""

NOTHING = np.empty(0)


class Examples:
    """Some rows. Their arrays are never changed in place, so they can be shared."""

    __slots__ = ("baselines", "flags", "issued", "keys", "labels", "rows", "values", "votes")

    def __init__(
        self,
        rows: np.ndarray,
        labels: np.ndarray,
        baselines: np.ndarray,
        values: np.ndarray,
        issued: np.ndarray,
        keys: np.ndarray | None = None,
        votes: np.ndarray | None = None,
        flags: np.ndarray | None = None,
    ) -> None:
        self.rows = rows
        """Their numbers in their stream."""
        self.labels = labels
        """A class's index or a number. NaN until it is known."""
        self.baselines = baselines
        """[rows, 2]: what the majority (or the mean) and the last label would have predicted.
        A forecast of numbers has the seasonal naive forecast as a third."""
        self.values = values
        """[rows, views, slots], unscaled. NaN in the slots that were added after a row came."""
        self.issued = issued
        """[rows, outputs]: probabilities, or a number and its bounds. NaN if there was no model."""
        self.keys = np.empty((len(rows), 0), np.int64) if keys is None else keys
        """[rows, any], int64: hashes of a row's ids and words, and then zeros."""
        self.votes = np.empty((len(rows), 0), np.float32) if votes is None else votes
        """[rows, outputs * voters], float32: what `issued` was mixed from. NaN for none."""
        self.flags = np.empty((len(rows), 0), np.float32) if flags is None else flags
        """[rows, 1], float32: the class that a row was flagged for, or -1. NaN if undecided."""

    @classmethod
    def join(cls, parts: Sequence["Examples"]) -> "Examples":
        if len(parts := [part for part in parts if len(part.rows)]) < 2:
            return parts[0] if parts else NO_EXAMPLES
        return cls(*map(_concatenate, zip(*(part.arrays() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, at: slice | np.ndarray) -> "Examples":
        return Examples(*[array[at] for array in self.arrays()])

    def split(self, count: int) -> tuple["Examples", "Examples"]:
        """The first rows, up to this many, and the rest."""
        return (self, NO_EXAMPLES) if count >= len(self.rows) else (self[:count], self[count:])

    def arrays(self) -> tuple[np.ndarray, ...]:
        known = self.rows, self.labels, self.baselines
        return *known, self.values, self.issued, self.keys, self.votes, self.flags

    def width(self) -> int:
        """About how many values each row holds, its context apart."""
        return self.values.shape[2] + self.keys.shape[1] + self.votes.shape[1] // 2

    def with_labels(self, labels: np.ndarray) -> "Examples":
        return Examples(self.rows, labels, *self.arrays()[2:])

    def with_issued(
        self, issued: np.ndarray, votes: np.ndarray | None = None, flags: np.ndarray | None = None
    ) -> "Examples":
        known = self.rows, self.labels, self.baselines
        return Examples(*known, self.values, issued, self.keys, votes, flags)


NO_EXAMPLES = Examples(
    np.empty(0, np.int64), NOTHING, np.empty((0, 2)), np.empty((0, 1, 0)), np.empty((0, 0))
)


class Lessons(NamedTuple):
    """The labels that come during one step of a stream, in the order in which they come.

    A step's arrivals are handled together, yet each may know only the labels that came before it.
    """

    labels: np.ndarray
    after: np.ndarray
    """How many of the step's arrivals came before each label. Its own row is always among them, or
    among the earlier rows."""
    places: np.ndarray
    """Each label's row, as an index into `earlier` followed by the arrivals."""
    earlier: Examples

    def rows(self, arrivals: Examples) -> Examples:
        """Each label's row, with that label."""
        rows = Examples.join([self.earlier, arrivals])
        in_order = np.array_equal(self.places, np.arange(len(rows)))
        return (rows if in_order else rows[self.places]).with_labels(self.labels)

    def pick(self, earlier: np.ndarray, arrivals: np.ndarray) -> np.ndarray:
        """One array of those rows, as in `lessons.pick(lessons.earlier.keys, keys)`."""
        parts = [part for part in (earlier, arrivals) if len(part)] or [arrivals]
        return _concatenate(parts)[self.places]


NO_LESSONS = Lessons(NOTHING, NO_EXAMPLES.rows, NO_EXAMPLES.rows, NO_EXAMPLES)


class ExampleQueue:
    """Examples in order. They stay in the parts in which they came until they are needed as one."""

    STORED = ("rows", "labels", "baselines", "values", "issued", "keys", "votes", "flags")

    def __init__(self, examples: Examples = NO_EXAMPLES) -> None:
        self._parts, self._count = deque[Examples](), 0
        self.append(examples)

    def __len__(self) -> int:
        return self._count

    def append(self, examples: Examples) -> None:
        if count := len(examples.rows):
            self._parts.append(examples)
            self._count += count

    def whole(self) -> Examples:
        whole = Examples.join(self._parts)
        if len(self._parts) > 1:
            self._parts = deque([whole])
        return whole

    def latest(self, count: int) -> Examples:
        """Up to this many."""
        parts = []
        for part in reversed(self._parts):
            if count <= 0:
                break
            parts.append(part if len(part) <= count else part[-count:])
            count -= len(part)
        return Examples.join(parts[::-1])

    def take(self, count: int) -> list[Examples]:
        """Remove the oldest, up to this many, and give them in parts."""
        parts = []
        while count > 0 and self._parts:
            if len(part := self._parts.popleft()) > count:
                self._parts.appendleft(part[count:])
                part = part[:count]
            parts.append(part)
            count, self._count = count - len(part), self._count - len(part)
        return parts

    def take_all(self) -> Examples:
        return Examples.join(self.take(self._count))

    def to_tree(self) -> dict[str, Any]:
        return dict(zip(self.STORED, self.whole().arrays(), strict=True))

    def from_tree(self, tree: dict[str, Any]) -> Self:
        self.append(Examples(*(tree[name] for name in self.STORED)))
        return self


def widen(array: np.ndarray, width: int, fill: float = nan) -> np.ndarray:
    """Pad the last axis to at least `width`."""
    if array.shape[-1] >= width:
        return array
    wide = np.full((*array.shape[:-1], width), fill, array.dtype)
    wide[..., : array.shape[-1]] = array
    return wide


def _concatenate(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """They differ in width if columns or classes appeared among their rows."""
    if arrays[0].ndim > 1:
        width = max([array.shape[-1] for array in arrays])
        arrays = [widen(array, width, 0 if array.dtype.kind == "i" else nan) for array in arrays]
    return np.concatenate(arrays)
