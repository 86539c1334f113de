"""What is kept of a row once it has arrived.

A row's numbers are the bytes of float64s. Those join into an array ten times faster than small
arrays do, and keep no larger array alive.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from math import nan
from typing import Any, NamedTuple

import numpy as np

BLOCK = 100
"""Metrics, alarms and scaling move on once in this many arrivals."""

NOTHING = np.empty(0)
MISSING = np.float64(nan).tobytes()


@dataclass(slots=True)
class Example:
    row: int
    id: str | None
    time: int | None
    label: float = nan
    """A class's index or a number. NaN until it is known."""
    baselines: Sequence[float] = (nan, nan)
    """What the majority (or the mean) and the last label would have predicted."""
    values: bytes = b""
    """[columns, views], unscaled, as wide as the stream was when the row came."""
    issued: bytes = b""
    """The probabilities, or the prediction and its bounds. Empty or NaN before any training."""


class Labelled(NamedTuple):
    """The rows whose labels came in some consecutive windows."""

    window: np.ndarray
    """Each row's window, counted from the first of these."""
    row: np.ndarray
    label: np.ndarray
    baselines: np.ndarray
    values: np.ndarray
    """[rows, columns], without context."""
    issued: np.ndarray


class Examples(list[Example]):
    """A list of examples that gives its fields as arrays, padded with NaN."""

    def values(self, views: int, columns: int) -> np.ndarray:
        """[rows, views, columns]"""
        flat = stack([example.values for example in self], views * columns)
        by_column = flat.reshape(len(self), flat.shape[1] // views, views)
        return np.ascontiguousarray(by_column.swapaxes(1, 2))

    def issued(self) -> np.ndarray:
        return stack([example.issued for example in self])

    def labels(self) -> np.ndarray:
        return np.array([example.label for example in self], float)

    def baselines(self) -> np.ndarray:
        pairs = chain.from_iterable([example.baselines for example in self])
        return np.fromiter(pairs, float, 2 * len(self)).reshape(-1, 2)

    def pack(self) -> list[Any]:
        """One column for each field of `Example`, in its order."""
        if not self:
            return []
        heads = [[getattr(example, name) for example in self] for name in ("row", "id", "time")]
        values = stack([example.values for example in self])
        return [*heads, self.labels(), self.baselines(), values, self.issued()]

    @classmethod
    def unpack(cls, columns: list[Any]) -> "Examples":
        if not columns:
            return cls()
        *heads, labels, baselines, values, issued = columns
        numbers = labels.tolist(), baselines.tolist(), unstack(values), unstack(issued)
        return cls(map(Example, *heads, *numbers))


def widen(array: np.ndarray, width: int, fill: float = nan) -> np.ndarray:
    """Pad the last axis to at least `width`."""
    if array.shape[-1] >= width:
        return array
    wide = np.full((*array.shape[:-1], width), fill, array.dtype)
    wide[..., : array.shape[-1]] = array
    return wide


def stack(rows: list[bytes], width: int = 0) -> np.ndarray:
    """[rows, at least `width`]. Rows differ in length if columns or classes appeared among them."""
    lengths = set(map(len, rows))
    size = max([8 * width, *lengths])
    if lengths != {size}:
        rows = [row + MISSING * ((size - len(row)) // 8) for row in rows]
    return np.frombuffer(bytearray().join(rows)).reshape(len(rows), size // 8)


def unstack(array: np.ndarray) -> list[bytes]:
    """Each item of the first axis, flattened."""
    if len(array) == 1 or not array.size:
        return [array.tobytes()] * len(array)
    return np.ascontiguousarray(array).reshape(-1).view(f"V{array[0].nbytes}").tolist()
