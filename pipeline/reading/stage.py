"""The stage that decides what each cell means, for every source alike.

Cells come in as floats and as exact text. They go out as numbers, ISO dates, and names or text.
"""

from copy import copy
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from driftline.cells import NULL, Cells, split
from driftline.reading.column import (
    ANY_WIDTH,
    CODE_WEIGHT,
    DATES_FROM,
    FORMER_MIX,
    FORMER_NAMES,
    FORMER_NUMBERS,
    VERBATIM,
    ColumnReader,
)
from driftline.reading.counted_dates import FIRST_DIGITS, LAST_DIGITS, likely_unit
from driftline.reading.flatten import JSON_STARTS, LONGEST_TEXT, feature, opened
from driftline.reading.forms import plain_number
from driftline.reading.kinds import MARKED, hint, is_named, told_kind, told_names
from driftline.reading.words import PADDING
from driftline.records import Value
from driftline.settings.model import ModelSettings
from driftline.storage.fields import Tree, dump, load

REVIEW_ROWS = 1_000
"""A stream's rows are read ahead of its other stages, but never past a multiple of this."""
MOST_SPELLINGS = 5_000
"""Of all of a stream's columns together."""
FORMER = (FORMER_NAMES, FORMER_NUMBERS, FORMER_MIX)


class Understood(NamedTuple):
    kind: str
    """"number", "date", "name", or "text" where that was set."""
    read_as: str
    """Such as "milliseconds since 1970", "codes" or "set as numeric". Often empty."""
    respelt: int
    unreadable: int


class ValueState:
    """A column that has held only plain numbers, as floats or as text, needs no reader."""

    def __init__(
        self, readers: dict[str, ColumnReader] | None = None, full_names: Tree | None = None
    ) -> None:
        self.readers = {} if readers is None else readers
        self.full_names: dict[str, str] = full_names or {}
        """Of the columns that format 1 learned inside an envelope, by their short names."""

    def understood(self) -> dict[str, Understood]:
        """What is known of each column. Any other holds plain numbers.

        During `consume`, it matches the other stages only at each multiple of REVIEW_ROWS.
        """
        return {
            name: Understood(reader.kind(), reader.read_as(), reader.respelt, reader.unreadable)
            for name, reader in self.readers.items()
        }

    def to_tree(self) -> Tree:
        readers = {name: dump(reader) for name, reader in self.readers.items()}
        return {"readers": readers, "full_names": self.full_names}

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        readers = {name: load(ColumnReader, r).checked() for name, r in tree["readers"].items()}
        return cls(readers, {short: str(full) for short, full in tree["full_names"].items()})


class _Unchanging(dict[str, ColumnReader]):
    """Lends copies of its readers, and takes no new ones."""

    def get(self, name: str) -> ColumnReader | None:  # type: ignore[override]
        return self[name].copy() if name in self else None

    def __setitem__(self, name: str, reader: ColumnReader) -> None:
        pass


class ValueStage:
    def __init__(self, state: ValueState, settings: ModelSettings) -> None:
        self.state, self._settings = state, settings
        self._told = told_names(settings)
        self._present = (settings.label or "label") if settings.horizon else None
        """A forecast's own column, which has been read as a label."""
        for name, reader in state.readers.items():
            reader.told = told_kind(name, self._told) or reader.told
            reader.date_order = settings.date_order or reader.date_order
        self._spellings = self._count_spellings()
        self._is_early = False

    def read(self, cells: Cells, arrivals: int) -> Cells:
        """The next rows, after `arrivals` earlier ones."""
        self._is_early = arrivals < REVIEW_ROWS
        if full_names := self.state.full_names:  # Joining merges the names that become one.
            cells = Cells.join([replace(cells, names=[full_names.get(n, n) for n in cells.names])])
        numbers, is_text = cells.numbers, cells.words >= 0
        if (is_nan := np.isnan(numbers)).any():
            cells = replace(cells, words=np.where(is_nan & ~is_text, NULL, cells.words))
        # Numbers need reading only in columns that have more to them.
        minded = np.zeros(len(cells.names), bool)
        minded[cells.columns[is_text | ((numbers >= FIRST_DIGITS) & (numbers <= LAST_DIGITS))]] = 1
        may_hold = tuple([f"{cells.names[column]}." for column in minded.nonzero()[0].tolist()])
        for column in cells.used_columns():
            if self._minds_numbers(name := cells.names[column]) or name.startswith(may_hold):
                minded[column] = True
        if not minded.any():
            return cells
        return self._read(cells, (minded[cells.columns] & (cells.words != NULL)).nonzero()[0])

    def look(self, cells: Cells, arrivals: int) -> Cells:
        """Each row as if it were the next. Changes nothing."""
        twin = copy(self)
        twin.state = ValueState(_Unchanging(self.state.readers), self.state.full_names)
        return twin.read(cells, arrivals)

    def review(self) -> None:
        """At each multiple of REVIEW_ROWS. Forgets one-off keys, if they have filled the room."""
        readers, limit = self.state.readers, self._settings.max_columns
        for reader in readers.values():
            reader.announced = reader.told
        if len(readers) >= 2 * limit:
            ranks = {
                name: (r.told in FORMER, bool(r.told), r.cells, name) for name, r in readers.items()
            }
            for name in sorted(readers, key=ranks.__getitem__)[:-limit]:
                del readers[name]
            self._spellings = self._count_spellings()

    def told(self, name: str) -> str:
        """The kind that a setting or a source gave a column, or ""."""
        reader = self.state.readers.get(name)
        return told_kind(name, self._told) or (reader.announced if reader else "")

    def unmatched(self) -> list[tuple[str, str]]:
        """Each setting that lists a name which no column has had, with that name."""
        return [
            (kind, name)
            for kind, name in self._told
            if not any(is_named(column, name) for column in self.state.readers)
            if not is_named(self._settings.label or "label", name) and name != self._settings.series
        ]

    def _minds_numbers(self, name: str) -> bool:
        if name in self.state.readers:
            return self.state.readers[name].minds_numbers()
        return bool(hint(name) or (self._told and told_kind(name, self._told)))

    def _read(self, cells: Cells, chosen: np.ndarray) -> Cells:
        names = map(cells.names.__getitem__, cells.columns[chosen].tolist())
        given = cells.values(chosen)
        if (values := list(map(self._value, names, given))) == given:
            return cells
        records = {at: value for at, value in enumerate(values) if type(value) is dict}
        for at in records:
            values[at] = None
        numbers, words, texts = cells.numbers.copy(), cells.words.copy(), dict[str, int]()
        numbers[chosen], words[chosen] = split(values, texts)  # type: ignore[arg-type]
        cells = replace(cells, numbers=numbers, words=words, texts=list(texts))
        if not records:
            return cells
        rows, owners = list(cells.records()), cells.rows()
        for at, record in records.items():
            if len(row := rows[owners[chosen[at]]]) < self._settings.max_columns:
                row |= record
        return Cells.of_records(rows)

    def _value(self, name: str, value: Value, may_open: bool = True) -> Value | dict[str, Value]:
        """What one cell means. JSON gives the cells that it holds."""
        if value is None or name == self._present:
            return value
        reader = self.state.readers.get(name)
        if isinstance(value, str):
            if reader and reader.is_usual(value):
                return value
            if value[:1] in MARKED:
                reader, value = self._as_marked(name, reader, MARKED[value[0]]), value[1:]
        if reader is None and self._minds_numbers(name):
            reader = self._new_reader(name)
        if isinstance(value, str):
            if reader and reader.told in VERBATIM:
                return reader.read_text(value[:LONGEST_TEXT], False)
            if (number := plain_number(text := value.strip(PADDING))) is None:
                if (
                    may_open
                    and text.startswith(JSON_STARTS)
                    and (inner := opened(name, text)) is not None
                ):
                    return {k: self._value(k, feature(v), False) for k, v in inner.items()}  # type: ignore[misc]
                return self._text(name, reader or self._new_reader(name), text[:LONGEST_TEXT])
            value = number
        if reader and reader.minds_numbers():
            return reader.read_number(value)
        if FIRST_DIGITS <= value <= LAST_DIGITS and likely_unit(value, ""):
            return (reader or self._new_reader(name, self._is_early)).read_number(value)
        return value

    def _text(self, name: str, reader: ColumnReader, text: str) -> Value:
        known = len(reader.spellings)
        has_room = self._spellings < MOST_SPELLINGS and name in self.state.readers
        value = reader.read_text(text, has_room)
        self._spellings += len(reader.spellings) - known
        return value

    def _as_marked(self, name: str, reader: ColumnReader | None, kind: str) -> ColumnReader:
        """A source's word counts for less than a setting, or than a column's former slots."""
        if reader is None:
            reader = self._new_reader(name)
            reader.announced = reader.told = reader.told or kind
        elif reader.told != kind and reader.told not in FORMER:
            reader.told = told_kind(name, self._told) or kind
        return reader

    def _new_reader(self, name: str, may_be_dates: bool = False) -> ColumnReader:
        """Where there is no room, it serves for one cell."""
        reader = ColumnReader(told_kind(name, self._told), self._settings.date_order or "")
        if (named := hint(name)) == "id":
            reader.lead, reader.width = CODE_WEIGHT, ANY_WIDTH
        elif named or may_be_dates:
            reader.hint, reader.date_lead = named, DATES_FROM - 1
        if len(self.state.readers) < 2 * self._settings.max_columns:
            self.state.readers[name] = reader
        return reader

    def _count_spellings(self) -> int:
        return sum(len(reader.spellings) for reader in self.state.readers.values())
