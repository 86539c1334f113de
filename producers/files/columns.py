"""Turns rows of text into Cells, by the conventions of their file.

What a cell means is decided later, for every source alike. Only what needs the whole file or a
setting is done here: the decimal mark, the order of day and month, and the `missing` setting.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, repeat
from typing import Any

import msgspec
import numpy as np

from driftline.cells import NULL, NUMBER, Cells, split
from driftline.errors import DriftlineError
from driftline.producers.files.conventions import Convention, evidence
from driftline.reading.dates import date_readings, time_of_day
from driftline.reading.flatten import EXACT_FLOATS
from driftline.reading.forms import plain_number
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
        for column in columns:
            if column.name not in exact:
                texts = (cells[column.position].strip(PADDING) for _, cells in sample)
                column.learn([text for text in texts if text not in self._missing])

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
        by_position, texts = list(zip(*table, strict=True)), list[str]()
        shape = height, width = len(rows), len(self._columns)
        numbers, words = np.zeros(shape), np.full(shape, NUMBER)
        for at, column in enumerate(self._columns):
            cells = by_position[column.position]
            if column.has_numbers and (plain := self._plain_numbers(column, cells)) is not None:
                numbers[:, at] = plain
                continue
            places = dict(zip(dict.fromkeys(cells), count()))  # Each is read once.
            chosen = np.fromiter(map(places.__getitem__, cells), int, height)
            distinct = list(map(str.strip, places, repeat(PADDING)))
            if column.has_numbers or (column.has_dates and any(map(DAY_OR_MONTH.match, distinct))):
                values, kept = list[Value](), dict[str, int]()
                try:
                    values.extend(self._value(column, text) for text in distinct)
                except DriftlineError as error:
                    line = lines[chosen.tolist().index(len(values))]
                    raise DriftlineError(f"Line {line}, column {column.name!r}: {error}") from None
                found, indices = split(values, kept)
                numbers[:, at], distinct = found[chosen], list(kept)
            else:
                indices = np.arange(len(distinct))
                indices[list(map(self._missing.__contains__, distinct))] = NULL
            words[:, at] = np.where(indices < 0, indices, indices + len(texts))[chosen]
            texts += distinct
        missing = np.isnan(numbers) | (np.isin(numbers, self._missing_numbers) & (words == NUMBER))
        numbers[missing], words[missing] = 0.0, NULL
        starts, columns = np.arange(height + 1) * width, np.tile(np.arange(width), height)
        names = [column.name for column in self._columns]
        return Cells(starts, columns, numbers.ravel(), words.ravel(), names, texts)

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
        if "," not in text and "." not in text:
            return text if (number := plain_number(text)) is None else number
        mark = self._mark(column) if "." in text else column.mark or self._decimal.shown
        number = self._decimal.choose(text, found.readings, mark)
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
