"""Gives a column or a category a slot once it has recurred, so that one-off keys cost nothing."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from math import nan
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from driftline.cells import Cells
from driftline.errors import RejectedError
from driftline.features.columns import DATE_SLOTS, YEAR_SLOTS, Columns
from driftline.features.encoding import category_name, read_date
from driftline.features.words import count_words
from driftline.reading.kinds import CATEGORICAL, TEXT
from driftline.records import Features, Value
from driftline.storage.fields import stored

SIGHTINGS = 3
FIRST_SLOTS = 256
"""The columns of a stream's first rows need not wait, if they take no more slots than this."""
SLOTS_PER_SIGHTING = 100
"""Many columns that come together must be seen more often, since they cost more."""
LASTING = 100
"""A column must still be there this many rows after it first came, or half the stream's life if
that is less. The keys of one session, or of a record that is sent again and again, are not."""
LONGEST_NAME = 1024
CANDIDATES = 256
FEW = 12
"""A column of text with more values than this is an id or free text, and gets no more slots."""
REPEATS = 3
"""A column gets its first slot once its values have come this often on average."""
PHRASE, SENTENCE = 1.5, 4
"""From the first of these mean counts of words, a column is read word by word. From the second,
its whole values are no longer ids."""
DATE_WIDTH = DATE_SLOTS + YEAR_SLOTS
CATEGORY_SLOTS = 1024
COMMON_WORDS = 0.15
"""Words among numbers are missing values, until they fill this share of a column's recent rows."""
WORDS_RATE = 0.01


@dataclass
class Sightings:
    rows: int = stored("rows", 0)
    """How many rows these counts are of."""
    columns: dict[str, list[int]] = stored("columns", dict)
    """For each column that has no slot, by a checksum of its name: how often it was seen, and in
    which row first. The one that was last seen longest ago comes first."""
    categories: dict[str, dict[str, int]] = stored("categories", dict)
    """How often each of a column's categories was seen, in that order too."""
    words: dict[str, list[float]] = stored("words", dict)
    """For a numeric column, the share of recent rows with a word in it, and the last such row."""
    full_at: int = stored("full_at", 0)
    """The max_columns at which a column was last reported as left out."""


class Growth(NamedTuple):
    row: int
    """The first of the rows looked at to which the new columns apply."""
    columns: Columns
    left_out: str | None
    """A column that has earned a slot and found no room, if that is news."""


class Discovery:
    """One look at some rows, which ends with the first that changes the columns."""

    def __init__(
        self, columns: Columns, sightings: Sightings, limit: int, told: Callable[[str], str]
    ) -> None:
        """`told` gives the kind that a column is said to be of, if any."""
        self._columns = self._before = columns
        self._seen, self._limit = sightings, limit
        self._told = told
        self._left_out: str | None = None

    def count(self, cells: Cells, unplaced: np.ndarray, arrivals: np.ndarray) -> Growth | None:
        """Count a sighting of each cell that has no slot.

        `arrivals` has, for each row, how many rows to count up to and including it.
        """
        start = self._seen.rows
        names = map(cells.names.__getitem__, cells.columns[unplaced].tolist())
        rows = (cells.starts.searchsorted(unplaced, "right") - 1).tolist()
        sighted = zip(rows, names, cells.values(unplaced), strict=True)
        for row, its_cells in groupby(sighted, itemgetter(0)):
            self._seen.rows = start + int(arrivals[row])
            self._count_row({name: value for _, name, value in its_cells})
            if self._columns is not self._before or self._left_out is not None:
                return Growth(row, self._columns, self._left_out)
        self._seen.rows = start + int(arrivals[-1])
        return None

    def _count_row(self, cells: dict[str, Value]) -> None:
        widths = {}
        for name, value in sorted(cells.items()):  # So the order of columns changes nothing.
            width = _width(value)
            if isinstance(value, str) and width == 1 and name in self._columns.categories:
                self._count_category(name, value)
            else:
                widths[name] = width
        size = sum(widths.values())
        needed = max(SIGHTINGS, size // SLOTS_PER_SIGHTING)
        if self._seen.rows <= SIGHTINGS and len(self._columns) + size <= FIRST_SLOTS:
            needed = 1
        for name, width in widths.items():
            if self._has_lasted(name, needed):
                self._add_column(name, cells[name], width)

    def _has_lasted(self, name: str, needed: int) -> bool:
        """Count one more sighting of a column, and forget it if that earns it a slot."""
        seen, now, key = self._seen.columns, self._seen.rows, f"{zlib.crc32(name.encode()):08x}"
        count, first = seen.pop(key, (0, now))
        if count + 1 >= needed and (needed == 1 or now - first >= min(LASTING, now // 2)):
            return True
        _remember(seen, key, [count + 1, first], most=2 * self._limit)
        return False

    def _add_column(self, name: str, value: Value, width: int) -> None:
        columns = self._columns
        # A column of text counts once: its categories and derived slots have limits of their own.
        used = len(columns.numbers) + DATE_WIDTH * len(columns.dates) + len(columns.categories)
        if used + width > self._limit:
            if self._seen.full_at != self._limit:
                self._seen.full_at, self._left_out = self._limit, name
        elif not isinstance(value, str):
            self._own().numbers[name] = self._add_slots(name, 1, nan)
        elif width == DATE_WIDTH:
            self._own().dates[name] = self._add_slots(name, DATE_SLOTS, nan)
        else:
            self._own().categories[name] = {}
            self._count_category(name, value)

    def _count_category(self, name: str, text: str) -> None:
        if name in self._columns.numbers and self._share_of_words(name) < COMMON_WORDS:
            return
        seen, text = self._seen.categories.setdefault(name, {}), category_name(text)
        _remember(seen, text, count := seen.pop(text, 0) + 1, CANDIDATES)
        slots = self._columns.categories[name]
        is_many = len(slots) + len(seen) > FEW
        if (is_many or self._told(name) == TEXT) and name in self._columns.keyed():
            self._stop_one_hot(name, [*slots, *self._seen.categories.pop(name)])
        elif (
            count >= SIGHTINGS
            and (slots or sum(seen.values()) >= REPEATS * len(seen))
            and self._columns.category_slots < CATEGORY_SLOTS
        ):
            del seen[text]
            self._own().categories[name][text] = self._add_slots(name, 1, 0.0)
            self._columns.category_slots += 1

    def _stop_one_hot(self, name: str, values: list[str]) -> None:
        words = sum(map(count_words, values)) / len(values)
        if self._told(name) == TEXT:
            words = SENTENCE
        elif self._told(name) == CATEGORICAL:
            words = 1
        if words >= PHRASE:
            self._own().texts.append(name)
        if words < SENTENCE:
            self._own().ids.append(name)

    def _share_of_words(self, name: str) -> float:
        share, row = self._seen.words.get(name, (0.0, 0))
        share = share * (1 - WORDS_RATE) ** (self._seen.rows - row) + WORDS_RATE
        self._seen.words[name] = [share, self._seen.rows]
        return share

    def _add_slots(self, name: str, count: int, blank: float) -> int:
        return self._own().add_slots(name, count, blank)

    def _own(self) -> Columns:
        """The columns, as a copy that may be changed."""
        if self._columns is self._before:
            self._columns = self._before.copy()
        return self._columns


def may_be_too_large(cells: Cells, limit: int) -> np.ndarray:
    """Which rows `check_size` might refuse, whatever their stream's columns."""
    long = [column for column in cells.used_columns() if len(cells.names[column]) > LONGEST_NAME]
    suspect = cells.counts() * DATE_WIDTH > limit
    if suspect.any():  # Only text can be a date.
        texts = np.bincount(cells.rows()[cells.words >= 0], minlength=len(cells))
        suspect = cells.counts() + (DATE_WIDTH - 1) * texts > limit
    if long:
        suspect[cells.rows()[np.isin(cells.columns, long)]] = True
    return suspect


def check_size(features: Features, columns: Columns, limit: int) -> None:
    """Refuse a row that would be too large even for a stream of its own."""
    if (longest := max(map(len, features), default=0)) > LONGEST_NAME:
        raise RejectedError(
            f"A column's name has {longest} characters, and the limit is {LONGEST_NAME}."
        )
    if (size := sum(_width(v) for name, v in features.items() if name not in columns)) > limit:
        raise RejectedError(
            f"The row has {size} new columns, where a date counts as {DATE_WIDTH}; "
            f"max_columns is {limit}."
        )


def _remember(seen: dict[str, Any], key: str, value: Any, most: int) -> None:
    seen[key] = value
    if len(seen) > most:
        del seen[next(iter(seen))]


def _width(value: Value) -> int:
    """What a column with this value counts towards max_columns."""
    if value is None:
        return 0
    return DATE_WIDTH if isinstance(value, str) and read_date(value) else 1
