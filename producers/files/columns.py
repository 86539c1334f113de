"""Turns rows of text into Cells, by the conventions of their file.

What a cell means is decided later, for every source alike. Only what needs the whole file or a
setting is done here: the decimal mark, the order of day and month, and the `missing` setting.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import filterfalse, repeat
from typing import Any

import msgspec
import numpy as np

from driftline.cells import NULL, Cells
from driftline.errors import DriftlineError
from driftline.producers.files.assembly import ColumnCells, distinct, picked, side_by_side
from driftline.producers.files.conventions import Convention, evidence
from driftline.reading.dates import date_readings, time_of_day
from driftline.reading.flatten import EXACT_FLOATS
from driftline.reading.forms import plain_number
from driftline.reading.kept import KEPT
from driftline.reading.numerals import numeral
from driftline.reading.words import BOOLEANS, MISSING_NUMBER, PADDING
from driftline.records import Value
from driftline.settings.source import SourceSettings

Line = tuple[int, list[str]]
"""The number of the line that a row ends on, and its cells."""

JUDGED_CELLS = 100
PARSERS: dict[str, Callable[[str], Any]] = {
    "number": numeral,
    "date": date_readings,
    "time": time_of_day,
    "boolean": lambda text: text.lower() in BOOLEANS,
}
DAY_OR_MONTH = re.compile(r"([a-zA-Z]+,? )?\d\d?[-/.]\d\d?[-/.]\d")


@lru_cache(1_000)
def kind_of(text: str) -> str | None:
    """What a cell looks like, or None if it is missing."""
    if text.replace(".", "", 1).isdecimal():
        return "number"
    if text.lower() in MISSING_NUMBER:
        return None
    return next((kind for kind, parse in PARSERS.items() if parse(text)), "text")


@dataclass
class Column:
    """What its first rows show of how it is written."""

    name: str
    position: int
    has_numbers: bool = False
    has_dates: bool = False
    mark: str | None = None
    order: str | None = None

    def learn(self, sample: list[str]) -> None:
        spread = sample[:: len(sample) // JUDGED_CELLS + 1]
        texts = [text for text in spread if text.lower() not in MISSING_NUMBER]
        numerals = list(filter(None, map(numeral, texts)))
        self.has_numbers = len(numerals) > len(texts) / 2 or not texts
        self.mark = evidence(found.readings for found in numerals if self.has_numbers)
        if self.has_numbers and not self.mark and _counts_past_999(sample):
            self.mark = "point"
        self.has_dates = not texts
        if not self.has_numbers:
            dates, times = (sum(map(bool, map(f, texts))) for f in (date_readings, time_of_day))
            self.has_dates = dates > len(texts) / 2 and dates >= times  # 10.11.12 is both.
        if self.has_dates:
            self.order = evidence(map(date_readings, filter(DAY_OR_MONTH.match, sample)))


class Columns:
    def __init__(
        self,
        positions: dict[str, int],
        exact: set[str],
        sample: list[Line],
        lines: Callable[[], Iterator[Line]],
        reading: SourceSettings,
    ) -> None:
        """`lines` reads the whole file again, for a value that the sample leaves ambiguous."""
        self._missing = dict.fromkeys(["", *reading.missing], "nan")
        self._columns = columns = [Column(name, at) for name, at in positions.items()]
        table = list(zip(*(cells for _, cells in sample), strict=True))
        for column in columns:
            if table and column.name not in exact:
                texts = map(str.strip, table[column.position], repeat(PADDING))
                column.learn(list(filterfalse(self._missing.__contains__, texts)))
                column.has_dates &= not column.name.startswith(KEPT)  # A copy keeps its form.

        def all_cells(wanted: list[Column]) -> Iterator[str]:
            for _, cells in lines():
                yield from (cells[column.position].strip() for column in wanted)

        numbers = all_cells([column for column in columns if column.has_numbers])
        marks = (n.readings for cell in numbers if not cell.isdigit() and (n := numeral(cell)))
        dates = all_cells([column for column in columns if column.has_dates])
        self._date_order = Convention("date_order", map(date_readings, dates), reading.date_order)
        self._decimal = Convention("decimal", marks, reading.decimal)
        self._decimal.settle(shown := {column.mark for column in columns if column.mark})
        self.has_decimal_commas = "comma" in ({reading.decimal} if reading.decimal else shown)
        # Only semicolons hint that the point in 1.234 may not be a decimal one.
        self._usual_mark = None if reading.separator == ";" else "point"
        numerals = filter(None, map(numeral, reading.missing))
        self._missing_numbers = [n.readings["point"] for n in numerals if "point" in n.readings]

    def cells(self, rows: list[Line]) -> Cells:
        """A column at a time, so that the loops over its cells run in C."""
        lines, table = zip(*rows, strict=True)
        cells = list(zip(*table, strict=True))
        columns = {c.name: self._read(c, cells[c.position], lines) for c in self._columns}
        return side_by_side(columns, len(rows))

    def _read(self, column: Column, cells: Sequence[str], lines: Sequence[int]) -> ColumnCells:
        if column.has_numbers and (numbers := self._plain_numbers(column, cells)) is not None:
            for number in self._missing_numbers:
                numbers[numbers == number] = np.nan
            return ColumnCells(numbers)
        padded, indices = distinct(cells)
        texts = list(map(str.strip, padded, repeat(PADDING)))
        if not column.has_numbers and not (
            column.has_dates and any(map(DAY_OR_MONTH.match, texts))
        ):
            is_missing = np.fromiter(map(self._missing.__contains__, texts), bool)
            return ColumnCells(0.0, np.where(is_missing[indices], NULL, indices), texts)
        values = list[Value]()
        try:
            values.extend(self._value(column, text) for text in texts)
        except DriftlineError as error:
            line = lines[indices.tolist().index(len(values))]
            raise DriftlineError(f"Line {line}, column {column.name!r}: {error}") from None
        return picked(values, indices)

    def _mark(self, column: Column) -> str | None:
        return self._decimal.given or column.mark or self._decimal.shown or self._usual_mark

    def _plain_numbers(self, column: Column, cells: Sequence[str]) -> np.ndarray | None:
        """If all are missing, or numbers as JSON writes them. A code such as 02134 is not."""
        if any(marker in cells for marker in self._missing):
            cells = list(map(self._missing.get, cells, cells, strict=True))
        if (mark := self._mark(column)) != "point" and "." in "".join(cells):
            return None
        if mark == "comma":
            cells = [cell.replace(",", ".") for cell in cells]
        try:
            numbers = np.fromiter(msgspec.convert(cells, list[float], strict=False), float)
        except msgspec.ValidationError:
            return None
        return None if (abs(numbers) >= EXACT_FLOATS).any() else numbers

    def _value(self, column: Column, text: str) -> Value:
        if text in self._missing:
            return None
        if column.has_dates and DAY_OR_MONTH.match(text) and (dates := date_readings(text)):
            return self._date(column, text, dates)
        if not column.has_numbers or not (found := numeral(text)):
            return text
        mark = self._mark(column) if "." in text else column.mark or self._decimal.shown
        if (number := self._decimal.choose(text, found.readings, mark)) in self._missing_numbers:
            return None
        if "," not in text and "." not in text and plain_number(text) is None:
            return text  # It may be a code.
        return f"{number} {found.unit}" if found.unit else number

    def _date(self, column: Column, text: str, readings: dict[str, str]) -> str:
        convention = self._date_order
        if len(readings) == 1:
            order = convention.given or column.order or convention.shown or next(iter(readings))
            if order not in readings:
                raise DriftlineError(
                    f"{text!r:.50} is not {order}, as the column's other dates are taken to be. "
                    "Write them all one way, such as 2024-01-31, or leave it out with --ignore."
                )
            column.order = order
        dotted = "day-first" if "." in text[:3] else None  # No country puts dots after the month.
        return convention.choose(text, readings, column.order or dotted)


def _counts_past_999(sample: list[str]) -> bool:
    """Whether 955 stands among many such as 1,360, whose commas must then group thousands."""
    has_commas = "," in "".join(sample) and sum("," in text for text in sample) >= 10
    return has_commas and any(len(text) == 3 and text.isdigit() for text in sample)
