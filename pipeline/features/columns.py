"""What each slot of a stream's vectors means, and so where each cell of a row goes."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from math import cos, inf, isnan, log, nan, sin, tau

import numpy as np

from driftline.cells import NULL, NUMBER, Cells
from driftline.kernels import DoubleMatrix, Doubles, Indices, checked_kernel
from driftline.storage.fields import stored

DATE_SLOTS = 6
SHARED_SLOTS = 16
"""Once a column's slots are taken, its other categories are hashed onto this many more."""
LONGEST_CATEGORY = 64
HUGE = 1e100
"""Larger values are shrunk, so that they can be squared."""
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
NO_SLOT = -1

Meaning = tuple[str, str, str | int]
"""A slot's kind, its column, and its category or its place among that column's slots."""


@dataclass
class Columns:
    """Each number, category and part of a date keeps its slot for life.

    A stream's columns are never changed in place: `Discovery` gives it a larger copy.
    """

    owners: list[str] = stored("owners", list)
    """The column that each slot belongs to."""
    blank: list[float] = stored("blank", list)
    """A row with no features: NaN for a number and 0 for a category."""
    numbers: dict[str, int] = stored("numbers", dict)
    dates: dict[str, int] = stored("dates", dict)
    categories: dict[str, dict[str, int]] = stored("categories", dict)
    shared: dict[str, int] = stored("shared", dict)
    category_slots: int = stored("category_slots", 0)

    def __len__(self) -> int:
        return len(self.owners)

    def __contains__(self, name: str) -> bool:
        return name in self.numbers or name in self.dates or name in self.categories

    def copy(self) -> "Columns":
        return Columns(
            self.owners.copy(),
            self.blank.copy(),
            self.numbers.copy(),
            self.dates.copy(),
            {name: slots.copy() for name, slots in self.categories.items()},
            self.shared.copy(),
            self.category_slots,
        )

    def meanings(self) -> Iterator[tuple[Meaning, int]]:
        """What each slot means, and its number."""
        blocks = (self.numbers, 1), (self.dates, DATE_SLOTS), (self.shared, SHARED_SLOTS)
        for kind, (firsts, size) in zip(("number", "date", "shared"), blocks, strict=True):
            for name, first in firsts.items():
                yield from (((kind, name, part), first + part) for part in range(size))
        for name, slots in self.categories.items():
            yield from ((("category", name, text), slot) for text, slot in slots.items())

    def encode(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """The rows as [rows, slots], and the indices of the cells for which there is no slot."""
        by_column, used = np.empty(len(cells.names), np.int64), cells.used_columns()
        by_column[used] = [self.numbers.get(cells.names[column], NO_SLOT) for column in used]
        slots = by_column[cells.columns]
        values = np.empty((len(cells), len(self)))
        values[:] = self.blank
        _fill_numbers(cells.starts, slots, cells.numbers, cells.words, values)
        if len(of_text := (cells.words >= 0).nonzero()[0]):
            slots[of_text] = self._fill_texts(cells, of_text, values)
        return values, ((slots == NO_SLOT) & (cells.words != NULL)).nonzero()[0]

    def _fill_texts(self, cells: Cells, of_text: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Gives each of these cells' first slot. A column's text is looked up only once."""
        count = len(cells.texts)
        pairs = cells.columns[of_text] * count + cells.words[of_text]
        distinct, inverse = np.unique(pairs, return_inverse=True)
        places = [
            self._place(cells.names[pair // count], cells.texts[pair % count])
            for pair in distinct.tolist()
        ]
        slots, rows = np.array([slot for slot, _ in places])[inverse], cells.rows()[of_text]
        sizes = np.array([len(numbers) for _, numbers in places])
        numbers = np.array([number for _, numbers in places for number in numbers])
        firsts, sizes = (sizes.cumsum() - sizes)[inverse], sizes[inverse]
        for part in range(sizes.max()):
            has = sizes > part
            values[rows[has], slots[has] + part] = numbers[firsts[has] + part]
        return slots

    def _place(self, name: str, text: str) -> tuple[int, list[float]]:
        """The first slot of a text, and what goes there and in the following ones."""
        if name in self.numbers and (number := _number(text)) is not None:
            return self.numbers[name], [_tamed(number)]
        if phases := date_phases(text):
            return (self.dates[name], phases) if name in self.dates else (NO_SLOT, [])
        if name in self.categories:
            if (slot := self.categories[name].get(text := category_name(text))) is not None:
                return slot, [1.0]
            if name in self.shared:
                return self.shared[name] + zlib.crc32(text.encode()) % SHARED_SLOTS, [1.0]
        return NO_SLOT, []


def category_name(text: str) -> str:
    if len(text) <= LONGEST_CATEGORY:
        return text
    return f"{text[:LONGEST_CATEGORY]}{zlib.crc32(text.encode()):08x}"


def date_phases(text: str) -> list[float]:
    """Where an ISO date falls in its day, week and year, as points on circles. Else nothing."""
    if not ISO_DATE.match(text):
        return []
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return []
    day = (moment.hour + moment.minute / 60) / 24
    turns = day, (moment.weekday() + day) / 7, (moment.timetuple().tm_yday + day) / 366
    return [wave(tau * turn) for turn in turns for wave in (sin, cos)]


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


@checked_kernel
def _tamed(number: float) -> float:
    """Infinity is missing."""
    if isnan(number) or abs(number) <= HUGE:
        return number
    if abs(number) == inf:
        return nan
    shrunk = HUGE * (1 + log(abs(number) / HUGE))
    return shrunk if number > 0 else -shrunk


@checked_kernel
def _fill_numbers(
    starts: Indices, slots: Indices, numbers: Doubles, words: Indices, values: DoubleMatrix
) -> None:
    for row in range(len(values)):
        for cell in range(starts[row], starts[row + 1]):
            if words[cell] == NUMBER and slots[cell] != NO_SLOT:
                values[row, slots[cell]] = _tamed(numbers[cell])
