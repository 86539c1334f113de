"""Builds Cells from whole columns, with as little Python for each cell as can be."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from driftline.cells import NULL, NUMBER, Cells, split
from driftline.records import Value


class ColumnCells(NamedTuple):
    """As the fields of `Cells`, but that a NaN is missing."""

    numbers: np.ndarray | float
    words: np.ndarray | int = NUMBER
    texts: Sequence[str] = ()


def distinct[Item: Hashable](items: Sequence[Item]) -> tuple[list[Item], np.ndarray]:
    """So that each is read once: the different items, and each item's index among those."""
    places = dict(zip(dict.fromkeys(items), count()))
    return list(places), np.fromiter(map(places.__getitem__, items), int, len(items))


def picked(values: Sequence[Value], indices: np.ndarray) -> ColumnCells:
    numbers, words = split(values, texts := dict[str, int]())
    return ColumnCells(numbers[indices], words[indices], list(texts))


def side_by_side(columns: Mapping[str, ColumnCells], height: int) -> Cells:
    shape, texts = (height, width := len(columns)), list[str]()
    numbers, words, firsts = np.empty(shape), np.empty(shape, np.int64), np.empty(width, np.int64)
    for at, column in enumerate(columns.values()):
        numbers[:, at], words[:, at], firsts[at] = column.numbers, column.words, len(texts)
        texts += column.texts
    words += firsts * (words >= 0)
    missing = np.isnan(numbers)
    numbers[missing], words[missing] = 0.0, NULL
    starts, owners = np.arange(height + 1) * width, np.tile(np.arange(width), height)
    return Cells(starts, owners, numbers.ravel(), words.ravel(), list(columns), texts)
