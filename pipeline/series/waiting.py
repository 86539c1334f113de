"""The rows of a forecast that wait for their labels, each in a slot of some arrays."""

from collections.abc import Callable
from math import nan
from typing import Any, Self

import numpy as np

from driftline.examples import NO_EXAMPLES, ExampleQueue, Examples, widen
from driftline.storage.snapshot import MisfitError

MOST_SLOTS = 2**17
MOST_VALUES = 16_000_000


class WaitingRows:
    def __init__(self) -> None:
        self.owners = np.empty(0, np.int64)
        """For each slot, the number of its row plus 1, or 0. The kernels keep it."""
        self._arrays: list[np.ndarray] = []

    def __len__(self) -> int:
        return int(np.count_nonzero(self.owners))

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._arrays)

    def reserve(self, slots: int) -> None:
        self.owners = widen(self.owners, min(slots, MOST_SLOTS), 0)

    def get(self, slots: np.ndarray) -> Examples:
        return Examples(*[array[slots] for array in self._arrays]) if len(slots) else NO_EXAMPLES

    def put(self, slots: np.ndarray, rows: Examples) -> None:
        """Of rows that have the same slot, the last stays."""
        if not len(slots):
            return
        self._arrays = self._arrays or [array[:0] for array in rows.arrays()]
        for at, (kept, new) in enumerate(zip(self._arrays, rows.arrays(), strict=True)):
            blank = 0 if kept.dtype.kind == "i" else nan
            if len(kept) < len(self.owners):
                more = np.zeros((len(self.owners), *kept.shape[1:]), kept.dtype)
                more[: len(kept)], kept = kept, more
            if kept.ndim > 1:
                kept = widen(kept, new.shape[-1], blank)
                new = widen(new, kept.shape[-1], blank)
            kept[slots], self._arrays[at] = new, kept

    def rewrite(self, translate: Callable[[Examples], Examples]) -> None:
        rows, self._arrays = translate(self.get(slots := self.owners.nonzero()[0])), []
        self.put(slots, rows)

    def to_tree(self) -> dict[str, Any]:
        return ExampleQueue(self.get(self.owners.nonzero()[0])).to_tree() | {"owners": self.owners}

    def from_tree(self, tree: dict[str, Any]) -> Self:
        self.owners, rows = tree["owners"], ExampleQueue().from_tree(tree).whole()
        if self.owners.dtype != np.int64 or self.owners.ndim != 1 or len(self) != len(rows):
            raise MisfitError("has series that contradict each other")
        self.put(self.owners.nonzero()[0], rows)
        return self


def most_slots(values: int) -> int:
    """For rows of this many values each."""
    return max(min(MOST_SLOTS, MOST_VALUES // max(values, 1)), 1)
