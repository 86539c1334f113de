"""What a piece of text looks like, whatever its column."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from driftline.reading.dates import date_readings, is_iso, time_of_day
from driftline.reading.durations import duration
from driftline.reading.flatten import feature
from driftline.reading.numerals import numeral
from driftline.reading.words import BOOLEANS
from driftline.records import Value

NUMBER, DATE = "number", "date"
SECONDS = "times or durations, in seconds"
PLAIN = re.compile(
    r"[-+]?(?:0|[1-9][0-9]{0,14}|(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
    r"|[0-9]+[eE][-+][0-9]+)|(true|false)",
    re.IGNORECASE | re.ASCII,
)
HAS_NUMBER = re.compile(r"\d|inf", re.IGNORECASE)
LONGEST_FORM = 64


class Form(NamedTuple):
    kind: str
    value: Value
    """Its likeliest reading. None for a date such as 01/02/2024."""
    unit: str = ""
    readings: Mapping[str, float | str] = {}
    """If it depends on a convention, its value under each that it can be read with."""


def plain_number(text: str) -> float | None:
    """Text that means just what a float does, such as 71.51 or true. 007 does not."""
    if (found := PLAIN.fullmatch(text)) is None:
        return None
    return BOOLEANS[text.lower()] if found[1] else float(text)


def measure(text: str) -> float | None:
    """A number or a duration that stands alone, with no column to show its conventions."""
    if (number := plain_number(text)) is not None:
        return number
    form = form_of(text)
    return form.value if form and isinstance(form.value, float) else None


def form_of(text: str) -> Form | None:
    """Of a date, a duration, or a number that is not plain. None for a word."""
    if is_iso(text):
        return Form(DATE, text)
    return _form(text) if len(text) <= LONGEST_FORM and HAS_NUMBER.search(text) else None


@lru_cache(4_096)
def _form(text: str) -> Form | None:
    if ":" not in text and (found := numeral(text)):
        unit = found.unit.lower().removesuffix("s") if len(found.unit) > 3 else found.unit
        if unit != "day":  # As pandas writes a duration of whole days.
            return _either(NUMBER, found.readings, "point", unit)
    if (seconds := duration(text)) is not None:
        return Form(SECONDS, seconds)
    if dates := date_readings(text):  # No country puts dots after the month.
        return _either(DATE, dates, "day-first" if "." in text[:3] else "")
    clock = time_of_day(text)
    return None if clock is None else Form(SECONDS, feature(clock))


def _either(kind: str, readings: Mapping[str, float | str], likely: str, unit: str = "") -> Form:
    value, *others = readings.values()
    if others == [value]:
        return Form(kind, value, unit)
    return Form(kind, readings.get(likely) if others else value, unit, readings)
