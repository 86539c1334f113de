"""Puts each cell of a row where its stream's columns say: in slots, among its keys, or both."""

import re
import zlib
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise, starmap
from math import cos, inf, isnan, log, nan, sin, tau

import numpy as np

from driftline.cells import NULL, NUMBER, Cells
from driftline.features.columns import DATE_SLOTS, HUGE, SHARED_SLOTS, Columns
from driftline.features.histories import MOST_IDS
from driftline.features.keys import CATEGORY, ID, UNPROVEN_ID, hashes, salt
from driftline.features.words import word_keys
from driftline.kernels import DoubleMatrix, Doubles, Indices, checked_kernel

LONGEST_CATEGORY = 64
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
NO_SLOT = -1


@dataclass(frozen=True, slots=True)
class EncodedRows:
    values: np.ndarray
    """[rows, slots]. The derived slots are still blank."""
    keys: np.ndarray
    """[rows, any]: one for each of `Columns.keyed`, or 0, and then those of the words."""
    times: np.ndarray
    """[rows, dates], in seconds since 1970."""
    is_repeat: np.ndarray
    """Such a row has come before, and adds nothing to the histories."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | np.ndarray) -> "EncodedRows":
        """A copy, since the few rows that are kept must not keep a whole batch alive."""
        return EncodedRows(
            *[part[rows].copy() for part in (self.values, self.keys, self.times, self.is_repeat)]
        )


def encode(columns: Columns, cells: Cells) -> tuple[EncodedRows, np.ndarray]:
    """The rows, and the indices of the cells for which there is no place."""
    by_column, used = np.empty(len(cells.names), np.int64), cells.used_columns()
    by_column[used] = [columns.numbers.get(cells.names[column], NO_SLOT) for column in used]
    slots, values = by_column[cells.columns], np.empty((len(cells), len(columns)))
    values[:] = columns.blank
    _fill_numbers(cells.starts, slots, cells.numbers, cells.words, values)
    keys = np.zeros((len(cells), len(columns.keyed())), np.int64)
    times = np.full((len(cells), len(columns.dates)), nan)
    rows = EncodedRows(values, keys, times, np.zeros(len(cells), bool))
    placed = (slots != NO_SLOT) | (cells.words == NULL)
    if len(of_text := (cells.words >= 0).nonzero()[0]):
        texts = _Texts(columns, cells, of_text)
        placed[of_text] = texts.fill_slots(rows)
        rows = EncodedRows(values, texts.fill_keys(keys), times, rows.is_repeat)
    return rows, (~placed).nonzero()[0]


class _Texts:
    """The cells that hold text. Each of a column's distinct texts is looked at only once."""

    def __init__(self, columns: Columns, cells: Cells, of_text: np.ndarray) -> None:
        pairs = cells.columns[of_text] * len(cells.texts) + cells.words[of_text]
        distinct, self._which = np.unique(pairs, return_inverse=True)
        owners, words = np.divmod(distinct, len(cells.texts))
        self._columns, self._rows = columns, cells.rows()[of_text]
        self._texts = [cells.texts[word] for word in words.tolist()]
        used = np.bincount(owners).nonzero()[0]
        self._owners = used.searchsorted(owners)
        self._names = [cells.names[column] for column in used.tolist()]
        self._runs = list(
            starmap(slice, pairwise([0, *owners.searchsorted(used, "right").tolist()]))
        )
        """For each of those columns, where its texts are."""
        self._is_date = np.zeros(len(distinct), bool)

    def fill_slots(self, rows: EncodedRows) -> np.ndarray:
        """Says which cells have a place."""
        columns, slots = self._columns, np.full(len(self._texts), NO_SLOT)
        placed = np.zeros(len(self._texts), bool)
        for name, run in zip(self._names, self._runs, strict=True):
            if name in columns.dates:
                self._fill_dates(name, run, rows)
            if columns.categories.get(name):
                slots[run] = [_slot(columns, name, text) for text in self._texts[run]]
            placed[run] = not columns.is_one_hot(name)
        slots[self._is_date] = NO_SLOT
        hot = (by_cell := slots[self._which]) != NO_SLOT
        rows.values[self._rows[hot], by_cell[hot]] = 1.0
        return (placed | self._is_date | (slots != NO_SLOT))[self._which]

    def fill_keys(self, keys: np.ndarray) -> np.ndarray:
        """Gives them with the words' keys added."""
        columns, owners = self._columns, self._owners[self._which]
        if not keys.size:
            return keys
        places = {name: place for place, name in enumerate(columns.keyed())}
        found, at = np.zeros(len(self._texts), np.int64), np.zeros(len(self._names), int)
        for owner, (name, run) in enumerate(zip(self._names, self._runs, strict=True)):
            if name in places and (kind := _kind(columns, name)):
                found[run], at[owner] = hashes(self._texts[run]) ^ salt(name) | kind, places[name]
        has_key = (by_cell := found[self._which]) != 0
        keys[self._rows[has_key], at[owners[has_key]]] = by_cell[has_key]
        if not (wordy := [name for name in columns.texts if name in self._names]):
            return keys
        parts = [(owners == self._names.index(name)).nonzero()[0] for name in wordy]
        cells, salts = np.concatenate(parts), np.repeat([*map(salt, wordy)], [*map(len, parts)])
        texts = [self._texts[which] for which in self._which[cells].tolist()]
        return np.hstack([keys, word_keys(texts, self._rows[cells], salts, len(keys))])

    def _fill_dates(self, name: str, run: slice, rows: EncodedRows) -> None:
        columns, moments = self._columns, [read_date(text) for text in self._texts[run]]
        self._is_date[run] = [moment is not None for moment in moments]
        parts = np.array([_date_parts(moment) if moment else (nan,) * 7 for moment in moments])
        cells = ((run.start <= self._which) & (self._which < run.stop)).nonzero()[0]
        at, parts = self._rows[cells], parts[self._which[cells] - run.start]
        rows.times[at, list(columns.dates).index(name)] = parts[:, -1]
        rows.values[at, (first := columns.dates[name]) : first + DATE_SLOTS] = parts[:, :DATE_SLOTS]
        if (year := columns.years.get(name)) is not None:
            rows.values[at, year : year + 2] = parts[:, DATE_SLOTS:-1]


def _slot(columns: Columns, name: str, text: str) -> int:
    slot = columns.categories[name].get(text := category_name(text), NO_SLOT)
    if slot == NO_SLOT and name in columns.shared:
        return columns.shared[name] + zlib.crc32(text.encode()) % SHARED_SLOTS
    return slot


def _kind(columns: Columns, name: str) -> int:
    """Of the keys of a column's whole values, or 0 if it has none."""
    if name in columns.ids[:MOST_IDS]:
        return ID if columns.is_name(name) else UNPROVEN_ID
    return CATEGORY if columns.is_name(name) else 0


def category_name(text: str) -> str:
    if len(text) <= LONGEST_CATEGORY:
        return text
    return f"{text[:LONGEST_CATEGORY]}{zlib.crc32(text.encode()):08x}"


def read_date(text: str) -> datetime | None:
    if not ISO_DATE.match(text):
        return None
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


def _date_parts(moment: datetime) -> tuple[float, ...]:
    """Where it falls in its day, week and year, as points on circles. Then its time."""
    day = (moment.hour + moment.minute / 60) / 24
    days = moment.toordinal() - datetime(moment.year, 1, 1).toordinal() + 1
    daily, weekly, yearly = (
        tau * day,
        tau * ((moment.weekday() + day) / 7),
        tau * ((days + day) / 366),
    )
    time = ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - EPOCH).total_seconds()
    return sin(daily), cos(daily), sin(weekly), cos(weekly), sin(yearly), cos(yearly), time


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
