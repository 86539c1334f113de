"""Decides each text column's type by what its first rows hold."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import filterfalse, repeat
from typing import Any

from driftline.producers.files.ambiguity import Convention
from driftline.producers.files.column_readers import (
    PADDING,
    BooleanClasses,
    Booleans,
    Column,
    Dates,
    File,
    Numbers,
    Serials,
    Times,
    Undecided,
    Words,
    serial,
    spread,
)
from driftline.producers.table import Roles
from driftline.reading.dates import SERIALS, date_readings, time_of_day
from driftline.reading.numerals import numeral
from driftline.reading.words import BOOLEANS, MISSING, MISSING_NUMBER
from driftline.settings.source import SourceSettings

Lines = Callable[[], Iterator[tuple[int, list[str]]]]

PARSERS: dict[str, Callable[[str], Any]] = {
    "number": numeral,
    "date": date_readings,
    "time": time_of_day,
    "boolean": lambda text: text.lower() in BOOLEANS,
}
DATE_NAME = re.compile(
    r"(\b|_)(date|datetime|datum|timestamp)(\b|_)|^(day|when)$|ed_(at|on)$", re.IGNORECASE
)
PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
CODE = re.compile(r"0\d+|\d{16,}|\d+[eE]\d+")
"""Digits that a float would not keep apart: 007 and 7."""


@lru_cache(1_000)
def kind_of(text: str) -> str | None:
    if PLAIN_NUMBER.fullmatch(text):
        return "number"
    if text.lower() in MISSING_NUMBER:
        return None
    return next((kind for kind, parse in PARSERS.items() if parse(text)), "text")


def column_readers(
    positions: dict[str, int],
    sample: list[tuple[int, list[str]]],
    lines: Lines,
    roles: Roles,
    reading: SourceSettings,
    read: dict[str, Any],
) -> list[Column]:
    """`lines` reads the whole file again, for a value that the sample leaves ambiguous."""
    columns: list[Column] = []

    def cells_of(kind: type[Column]) -> Iterator[str]:
        wanted = [column.position for column in columns if isinstance(column, kind)]
        return (cells[position].strip() for _, cells in lines() for position in wanted)

    def marks() -> Iterator[dict[str, float]]:
        return (n.readings for c in cells_of(Numbers) if not c.isdigit() and (n := numeral(c)))

    file = File(
        Convention("decimal", marks, reading.decimal),
        Convention("date_order", lambda: map(date_readings, cells_of(Dates)), reading.date_order),
        {"", *reading.missing},
        read,
    )
    by_column = list(zip(*(cells for _, cells in sample), strict=True))
    for name, position in positions.items():
        stripped = map(str.strip, by_column[position] if sample else (), repeat(PADDING))
        texts = list(filterfalse(file.missing.__contains__, stripped))
        columns.append(_column_type(name, texts, roles)(name, position, file))
        columns[-1].learn(texts)
    shown = {column.mark for column in columns if isinstance(column, Numbers) and column.mark}
    file.decimal.settle(shown)
    if "comma" in ({reading.decimal} if reading.decimal else shown):
        read["decimal"] = "comma"
    return columns


def _column_type(name: str, sample: list[str], roles: Roles) -> type[Column]:
    if name in roles.names:
        return Column
    texts = [text for text in spread(sample) if text.lower() not in MISSING_NUMBER]
    if not texts:
        return Words if any(text.lower() not in MISSING for text in sample) else Undecided
    kind = "number" if all(map(PLAIN_NUMBER.fullmatch, texts)) else _kind_of_most(texts)
    if name == roles.label and roles.classifying:
        if kind == "number" and all(not CODE.fullmatch(t) and not _has_unit(t) for t in texts):
            return Numbers
        return BooleanClasses if kind == "boolean" else Words
    if name != roles.label and DATE_NAME.search(name) and all(serial(t, SERIALS) for t in texts):
        return Serials
    return {"number": Numbers, "date": Dates, "time": Times, "boolean": Booleans}.get(kind, Words)


def _kind_of_most(texts: list[str]) -> str:
    kinds = {kind_of(text) or "text" for text in texts}
    kinds |= {"time"} if "date" in kinds else set()  # 10.11.12 is both.
    fits = {k: sum(bool(PARSERS[k](text)) for text in texts) for k in PARSERS if k in kinds}
    return max(fits, key=fits.__getitem__) if max(fits.values(), default=0) > len(texts) / 2 else ""


def _has_unit(text: str) -> bool:
    return bool((found := numeral(text)) and found.unit)
