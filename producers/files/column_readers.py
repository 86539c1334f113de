"""Turns a column of text cells into numbers, dates or names, one class for each type."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import isnan
from typing import Any

import numpy as np

from driftline.cells import Values
from driftline.errors import DriftlineError
from driftline.producers.files.ambiguity import Convention, evidence
from driftline.producers.table import note
from driftline.reading.dates import date_readings, from_serial, time_of_day
from driftline.reading.flatten import feature
from driftline.reading.numerals import numeral
from driftline.reading.words import BOOLEANS, MISSING, MISSING_NUMBER, Spellings
from driftline.records import Value

JUDGED_CELLS = 100
REMEMBERED_CELLS = 1_000
PADDING = " \t\r\n\0\xa0\u200b\ufeff\u3000"


@dataclass
class File:
    """What the columns of one file share."""

    decimal: Convention
    date_order: Convention
    missing: set[str]
    read: dict[str, Any]


@dataclass
class Column:
    """Keeps each cell as it is, but for its padding."""

    name: str
    position: int
    file: File
    known: dict[str, Value] = field(default_factory=dict)
    line: int = 0

    def read(self, cells: Sequence[str], lines: Sequence[int]) -> Values:
        known = self.known
        with suppress(KeyError):
            return list(map(known.__getitem__, cells))
        if len(known) > REMEMBERED_CELLS:
            known.clear()
        for cell, self.line in zip(cells, lines, strict=True):
            if cell not in known:
                text = cell.strip(PADDING)
                try:
                    known[cell] = None if text in self.file.missing else self.value(text)
                except DriftlineError as error:
                    where = f"Line {self.line}, column {self.name!r}"
                    raise DriftlineError(f"{where}: {error}") from None
        return list(map(known.__getitem__, cells))

    def learn(self, sample: list[str]) -> None:
        pass

    def value(self, text: str) -> Value:
        return text

    def stray(self, text: str) -> Value:
        """A cell that is not of its column's type."""
        if text.lower() in MISSING_NUMBER:
            return None
        note(self.file.read, "kept_as_text", f"{text!r:.30} in {self.name}, line {self.line}", 5)
        return text


class Words(Column):
    def learn(self, sample: list[str]) -> None:
        self.spellings = Spellings(sample)
        others = {text for text in sample if text != "NA" and text.lower() not in MISSING}
        is_codes = len(others) > 1 and all(re.fullmatch("[A-Z]{2}", text) for text in others)
        self.missing = MISSING - {"na"} if is_codes else MISSING  # NA is also Namibia.

    def value(self, text: str) -> Value:
        if text.lower() in self.missing:
            return None
        if (usual := self.spellings.usual(text)) != text:
            note(self.file.read, "respelled", f"{text!r:.30} as {usual!r:.30}")
        return usual


class Booleans(Column):
    def value(self, text: str) -> Value:
        return BOOLEANS[text.lower()] if text.lower() in BOOLEANS else self.stray(text)


class BooleanClasses(Column):
    def value(self, text: str) -> Value:
        return text.lower() if text.lower() in BOOLEANS else self.stray(text)


class Times(Column):
    def learn(self, sample: list[str]) -> None:
        note(self.file.read, "as_seconds_of_the_day", self.name)

    def value(self, text: str) -> Value:
        return feature(clock) if (clock := time_of_day(text)) else self.stray(text)


class Dates(Column):
    def learn(self, sample: list[str]) -> None:
        self.order = evidence(map(date_readings, set(sample)))

    def value(self, text: str) -> Value:
        if not (readings := date_readings(text)):
            return self.stray(text)
        convention = self.file.date_order
        if len(readings) == 1:
            order = convention.given or self.order or convention.shown or next(iter(readings))
            if order not in readings:
                raise DriftlineError(
                    f"{text!r:.50} is not {order}, as the column's other dates are taken to be. "
                    "Write them all one way, such as 2024-01-31, or leave it out with --ignore."
                )
            self.order = order
        dotted = "day-first" if "." in text[:3] else None  # No country puts dots after the month.
        return convention.choose(text, readings, self.order or dotted)


class Serials(Column):
    def learn(self, sample: list[str]) -> None:
        note(self.file.read, "as_spreadsheet_dates", self.name)

    def value(self, text: str) -> Value:
        return from_serial(days) if (days := serial(text, range(2**20))) else self.stray(text)


class Numbers(Column):
    def learn(self, sample: list[str]) -> None:
        numerals = [found for text in spread(sample) if (found := numeral(text))]
        self.unit = (
            Counter(found.unit for found in numerals).most_common(1)[0][0] if numerals else ""
        )
        self.mark = evidence(found.readings for found in numerals)
        self.mark = self.mark or ("point" if _counts_past_999(sample) else None)
        self.missing = {n.readings.get("point") for m in self.file.missing if (n := numeral(m))}
        if self.unit:
            note(self.file.read, "units", f"{self.unit} in {self.name}")

    def read(self, cells: Sequence[str], lines: Sequence[int]) -> Values:
        if self._mark() == "point" and not self.missing:
            with suppress(ValueError):
                if not np.isnan(values := np.fromiter(map(float, cells), float, len(cells))).any():
                    return values
        return super().read(cells, lines)

    def value(self, text: str) -> Value:
        number = self._number(text)
        if number is None or isnan(number):
            return self.stray(text)
        return None if number in self.missing else number

    def _number(self, text: str) -> float | None:
        if self._mark() == "point" or "." not in text:
            with suppress(ValueError):
                return float(text.replace(",", ".") if self._mark() == "comma" else text)
        found = numeral(text)
        if not found or found.unit not in ("", self.unit):
            return None
        # Only semicolons hint that the point in 1.234 may not be a decimal one.
        shown = self.mark or (self._mark() if "." in text else None)
        return self.file.decimal.choose(text, found.readings, shown)

    def _mark(self) -> str | None:
        decimal = self.file.decimal
        usual = None if self.file.read["separator"] == ";" else "point"
        return decimal.given or self.mark or decimal.shown or usual


class Undecided(Numbers):
    """A column with no value in the sample: each cell is what it looks like."""

    def stray(self, text: str) -> Value:
        if readings := date_readings(text):
            return self.file.date_order.choose(text, readings, None)
        return None if text.lower() in MISSING else BOOLEANS.get(text.lower(), text)


def _counts_past_999(sample: list[str]) -> bool:
    """Whether 955 stands among many such as 1,360, whose commas must then group thousands."""
    has_commas = "," in "".join(sample) and sum("," in text for text in sample) >= 10
    return has_commas and any(len(text) == 3 and text.isdigit() for text in sample)


def spread(sample: list[str]) -> list[str]:
    """Enough cells to judge a column by, from all over its sample."""
    return sample[:: len(sample) // JUDGED_CELLS + 1]


def serial(text: str, days: range) -> float | None:
    found = numeral(text)
    number = min(found.readings.values()) if found else -1
    return number if days.start <= number < days.stop else None
