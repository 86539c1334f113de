"""What is kept of a row once it has arrived."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import nan
from typing import Any

import numpy as np

BLOCK = 100
"""Metrics, alarms and scaling move on once in this many arrivals."""

NOTHING = np.empty(0)


@dataclass(slots=True)
class Example:
    row: int
    id: str | None
    time: int | None
    label: float = nan
    """A class's index or a number. NaN until it is known."""
    values: np.ndarray = field(default_factory=lambda: NOTHING)
    """[views, columns], unscaled, as wide as the stream was when the row came."""
    issued: np.ndarray = field(default_factory=lambda: NOTHING)
    """The probabilities, or the prediction and its bounds. Empty or NaN before any training."""
    baselines: Sequence[float] = (nan, nan)
    """What the majority (or the mean) and the last label would have predicted."""


class Examples(list[Example]):
    """A list of examples that gives its fields as arrays, padded with NaN."""

    def values(self, width: int = 0) -> np.ndarray:
        return stack([example.values for example in self], width)

    def issued(self) -> np.ndarray:
        return stack([example.issued for example in self])

    def labels(self) -> np.ndarray:
        return np.array([example.label for example in self])

    def baselines(self) -> np.ndarray:
        return np.array([example.baselines for example in self])

    def pack(self) -> list[Any]:
        """One column for each field of `Example`, in its order."""
        if not self:
            return []
        heads = [[getattr(example, name) for example in self] for name in ("row", "id", "time")]
        return [*heads, self.labels(), self.values(), self.issued(), self.baselines()]

    @classmethod
    def unpack(cls, columns: list[Any]) -> "Examples":
        return cls(Example(*fields) for fields in zip(*columns, strict=True))


def widen(array: np.ndarray, width: int, fill: float = nan) -> np.ndarray:
    """Pad the last axis to at least `width`."""
    if array.shape[-1] >= width:
        return array
    wide = np.full((*array.shape[:-1], width), fill, array.dtype)
    wide[..., : array.shape[-1]] = array
    return wide


def stack(arrays: list[np.ndarray], width: int = 0) -> np.ndarray:
    """Stack arrays whose last axes differ, because columns or classes appeared between them."""
    widths = {array.shape[-1] for array in arrays}
    if len(widths) > 1:
        arrays = [widen(array, max(widths)) for array in arrays]
    return widen(np.array(arrays), width)
