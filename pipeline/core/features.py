"""Turns a row's features into numbers, discovering columns as they come."""

import re
import struct
import zlib
from array import array
from dataclasses import dataclass, field
from datetime import datetime
from math import cos, nan, sin, tau
from operator import itemgetter
from typing import Any

import numpy as np

from pipeline.core.examples import stack
from pipeline.errors import RejectedError
from pipeline.records import Features, Numbers, Value
from pipeline.settings.model import ModelSettings

SIGHTINGS = 3
"""A column or a category gets a slot once it has been seen this often, so that ids, free text and
one-off keys get none."""
FIRST_SLOTS = 256
"""The columns of a stream's first rows need not wait, if they take no more slots than this."""
SLOTS_PER_SIGHTING = 100
"""Many columns that come together must be seen more often, since they cost more."""
DATE_SLOTS = 6
LONGEST_NAME = 1024
CANDIDATES = 256
SLOTS_PER_COLUMN = 64
SHARED_SLOTS = 16
"""Once a column's slots are taken, its other categories are hashed onto this many more."""
CATEGORY_SLOTS = 1024
COMMON_WORDS = 0.15
"""Words among numbers are missing values, until they fill this share of a column's recent rows."""
WORDS_RATE = 0.01
LONGEST_CATEGORY = 64
HUGE = 1e100
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass
class Columns:
    """Gives each number, category and part of a date a slot in a vector, for life."""

    owners: list[str] = field(default_factory=list)
    """The column that each slot belongs to."""
    blank: list[float] = field(default_factory=list)
    """A row with no features: NaN for a number and 0 for a category."""
    numbers: dict[str, int] = field(default_factory=dict)
    dates: dict[str, int] = field(default_factory=dict)
    categories: dict[str, dict[str, int]] = field(default_factory=dict)
    shared: dict[str, int] = field(default_factory=dict)
    candidates: dict[str, dict[str, int]] = field(default_factory=dict)
    category_slots: int = 0
    rows: int = 0
    words: dict[str, list[float]] = field(default_factory=dict)
    """For a numeric column, the share of recent rows with a word in it, and the last such row."""
    newcomers: dict[str, int] = field(default_factory=dict)
    """How often each column that has no slot was seen, by a checksum of its name. Oldest first."""

    def __post_init__(self) -> None:
        self.left_out: str | None = None
        """A column that has earned a slot, and found no room."""
        self._plain: tuple[str, ...] = ()
        """While all slots are numbers, their names. Then one call packs a row that has them all."""
        self._pick: Any = None
        self._pack: Any = None

    def __len__(self) -> int:
        return len(self.owners)

    def layout(self) -> "Columns":
        """A copy of what each slot means."""
        categories = {name: slots.copy() for name, slots in self.categories.items()}
        return Columns(
            self.owners.copy(),
            self.blank.copy(),
            self.numbers.copy(),
            self.dates.copy(),
            categories,
        )

    def check_size(self, features: Features, limit: int) -> None:
        """Refuse a row that would be too large even for a stream of its own."""
        if (longest := max(map(len, features), default=0)) > LONGEST_NAME:
            raise RejectedError(
                f"A column's name has {longest} characters, and the limit is {LONGEST_NAME}."
            )
        if len(features) * DATE_SLOTS > limit:
            new = features.keys() - self.numbers.keys() - self.dates.keys() - self.categories.keys()
            if (size := sum(_width(features[name]) for name in new)) > limit:
                raise RejectedError(
                    f"The row has {size} new columns, where a date counts as {DATE_SLOTS}; "
                    f"max_columns is {limit}."
                )

    def plain(self, features: Features | None) -> bytes | None:
        """The vector of a row that has a number for every slot and nothing else."""
        if type(features) is Numbers and features.names == self._plain:
            return features.packed
        if features and len(features) == len(self._plain):
            try:  # Numbers in another order are slow to look up by name.
                by_name = dict(features.items()) if type(features) is Numbers else features
                return self._pack(*self._pick(by_name))
            except (KeyError, struct.error):
                pass
        return None

    def encode(self, features: Features, limit: int = ModelSettings.max_columns) -> bytes:
        """A column that has no slot yet, or finds no room within `limit`, is left out."""
        self.rows += 1
        if packed := self.plain(features):
            return packed
        vector, numbers = self.blank.copy(), self.numbers
        new: dict[str, float | str] = {}
        for name, value in features.items():
            if isinstance(value, str):
                if not self._encode_text(name, value, vector):
                    new[name] = value
            elif value is not None:
                if name in numbers:
                    vector[numbers[name]] = value
                else:
                    new[name] = value
        if new:
            self._admit(new, limit, vector)
        if len(numbers) == len(vector) > max(len(self._plain), 1):
            self._pick, self._pack = itemgetter(*numbers), struct.Struct(f"{len(vector)}d").pack
            self._plain = tuple(numbers)
        return array("d", vector).tobytes()

    def _admit(self, new: dict[str, float | str], limit: int, vector: list[float]) -> None:
        """Count a sighting of each new column, and add those that have had enough."""
        widths = {name: _width(value) for name, value in new.items()}
        size = sum(widths.values())
        needed = max(SIGHTINGS, size // SLOTS_PER_SIGHTING)
        if self.rows <= SIGHTINGS and len(self) + size <= FIRST_SLOTS:
            needed = 1
        for name, value in new.items():
            key = f"{zlib.crc32(name.encode()):08x}"
            if not _recurs(self.newcomers, key, needed, most=2 * limit):
                continue
            # A column of text counts once: its categories have a limit of their own.
            if len(self) - self.category_slots + len(self.categories) + widths[name] > limit:
                self.left_out = name
            elif isinstance(value, str):
                if widths[name] == DATE_SLOTS:
                    self.dates[name] = self._add_slots(name, DATE_SLOTS, nan, vector)
                else:
                    self.categories[name] = {}
                self._encode_text(name, value, vector)
            else:
                self.numbers[name] = self._add_slots(name, 1, nan, vector)
                vector[-1] = value

    def _encode_text(self, name: str, text: str, vector: list[float]) -> bool:
        """False if the stream has no column of this name and kind."""
        if name in self.numbers and (number := _number(text)) is not None:
            vector[self.numbers[name]] = number
        elif phases := _phases(text):
            if name not in self.dates:
                return False
            vector[self.dates[name] : self.dates[name] + DATE_SLOTS] = phases
        elif name not in self.categories:
            return False
        elif (slot := self._category_slot(name, text, vector)) is not None:
            vector[slot] = 1.0
        return True

    def _category_slot(self, name: str, text: str, vector: list[float]) -> int | None:
        if len(text) > LONGEST_CATEGORY:
            text = f"{text[:LONGEST_CATEGORY]}{zlib.crc32(text.encode()):08x}"
        slots = self.categories[name]
        if text in slots:
            return slots[text]
        if name in self.shared:
            return self.shared[name] + zlib.crc32(text.encode()) % SHARED_SLOTS
        if name in self.numbers and self._share_of_words(name) < COMMON_WORDS:
            return None
        seen = self.candidates.setdefault(name, {})
        if not _recurs(seen, text, SIGHTINGS, CANDIDATES) or self.category_slots >= CATEGORY_SLOTS:
            return None
        slots[text] = self._add_slots(name, 1, 0.0, vector)
        self.category_slots += 1
        if len(slots) == SLOTS_PER_COLUMN:
            self.shared[name] = self._add_slots(name, SHARED_SLOTS, 0.0, vector)
            self.category_slots += SHARED_SLOTS
            self.candidates[name].clear()
        return slots[text]

    def _share_of_words(self, name: str) -> float:
        share, row = self.words.get(name, (0.0, 0))
        share = share * (1 - WORDS_RATE) ** (self.rows - row) + WORDS_RATE
        self.words[name] = [share, self.rows]
        return share

    def _add_slots(self, name: str, count: int, blank: float, vector: list[float]) -> int:
        self._plain = ()
        self.owners += [name] * count
        self.blank += [blank] * count
        vector += [blank] * count
        return len(self.owners) - count


def matrix(vectors: list[bytes]) -> np.ndarray:
    """[rows, slots], with infinities as missing and huge values shrunk enough to square."""
    values = stack(vectors)
    if np.count_nonzero(huge := np.abs(values) > HUGE):
        shrunk = np.copysign(HUGE * (1 + np.log(np.abs(values[huge]) / HUGE)), values[huge])
        values[huge] = np.where(np.isinf(shrunk), nan, shrunk)
    return values


def _recurs(seen: dict[str, int], key: str, needed: int, most: int) -> bool:
    """Count one more sighting. `seen` forgets a key that has had enough, and all but `most`."""
    count = seen.pop(key, 0) + 1
    if count < needed:
        seen[key] = count
        if len(seen) > most:
            del seen[next(iter(seen))]
    return count >= needed


def _width(value: Value) -> int:
    """What a column with this value counts towards max_columns."""
    if value is None:
        return 0
    return DATE_SLOTS if isinstance(value, str) and _phases(value) else 1


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _phases(text: str) -> list[float]:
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
