"""Dates and times of day as people write them."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import lru_cache

ORDERS = ("day-first", "month-first")
MONTHS = [
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
]
YEAR = r"(?P<year>\d{4}|\d\d)"
SPELLINGS = [
    re.compile(spelling, re.IGNORECASE)
    for spelling in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        # With dots and a short year, 1.2.10 is more likely a version.
        rf"(?!\d\.\d\d?\.\d\d\b|\d\d\.\d\.\d\d\b)(?P<a>\d\d?)[-/.](?P<b>\d\d?)[-/.]{YEAR}",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- /]?(?P<name>[a-z]{{3,9}})[.,]?[- /]?{YEAR}",
        rf"(?P<name>[a-z]{{3,9}})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? {YEAR}",
    )
]
BEFORE_CLOCK = re.compile(r"(?<=\d)(?:,? +|[tT])(?=\d\d?[:.]\d\d)")
WEEKDAY = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", re.IGNORECASE)
CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?::|\.(?=\d\d\.\d\d))(?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s?(?P<half>[ap]m)? ?(?:(?P<utc>z|utc|gmt)|(?P<offset>[-+]\d\d(?::?\d\d)?))?",
    re.IGNORECASE,
)
SPREADSHEET_EPOCH = datetime(1899, 12, 30)
SERIALS = range(29_221, 54_789)
"""The spreadsheet's day numbers from 1980 to 2049."""


def is_iso(text: str) -> bool:
    if not text[4:5] == "-" == text[7:8]:
        return False
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return False
    return True


def date_readings(text: str) -> dict[str, str]:
    """The date as ISO text, under each order of day and month that it can be read with."""
    if is_iso(text):
        return dict.fromkeys(ORDERS, text)
    day, *rest = BEFORE_CLOCK.split(text, 1)
    if not (days := _days(day)) or not rest:
        return dict(days)
    if (clock := time_of_day(rest[0])) is None:
        return {}
    return {order: f"{day} {clock}" for order, day in days}


def time_of_day(text: str) -> time | None:
    if not (parts := CLOCK.fullmatch(text)):
        return None
    hour, minute, second, half, utc, offset = parts.groups("")
    if half:
        hour = str(int(hour) % 12 + 12 * (half.lower() == "pm"))
    try:
        return time.fromisoformat(f"{hour:0>2}:{minute}:{second or '00'}{'Z' if utc else offset}")
    except ValueError:
        return None


def from_serial(days: float) -> str:
    moment = SPREADSHEET_EPOCH + timedelta(seconds=round(days * 86_400))
    return str(moment).removesuffix(" 00:00:00")


@lru_cache(4_096)
def _days(text: str) -> tuple[tuple[str, str], ...]:
    """Each order that a day can be read with, and that reading."""
    if weekday := WEEKDAY.match(text):
        text = text[weekday.end() :]
    match = next(filter(None, (spelling.fullmatch(text) for spelling in SPELLINGS)), None)
    if not match:
        return ()
    parts = match.groupdict()
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000
    if "a" in parts:
        days_and_months = [(parts["a"], parts["b"]), (parts["b"], parts["a"])]
    else:
        days_and_months = [(parts["day"], parts.get("month") or _month(parts["name"]))] * 2
    readings = []
    for order, (day, month) in zip(ORDERS, days_and_months, strict=True):
        with suppress(ValueError):
            readings.append((order, str(date(year, int(month), int(day)))))
    return tuple(readings)


def _month(name: str) -> int:
    return next((n for n, month in enumerate(MONTHS, 1) if month.startswith(name.lower())), 0)
