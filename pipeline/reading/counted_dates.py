"""Dates that are written as numbers: counts since 1970, spreadsheets' days, and 20240131."""

from datetime import datetime, timedelta

from driftline.reading.dates import SERIALS, from_serial

EPOCH = datetime(1970, 1, 1)
PER_SECOND = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
EARLIEST, LATEST = 315_532_800, 4_102_444_800
"""1980 and 2100, in seconds. No count lies between them in two units."""
DAYS, DIGITS = "spreadsheet days", "digits, as in 20240131"
FIRST_DIGITS, LAST_DIGITS = 19_000_101, 21_001_231


def likely_unit(number: float, hint: str) -> str:
    """In which a number is a plausible date, given what its column's name hints at. Or ""."""
    if hint:
        for unit, per_second in PER_SECOND.items():
            if EARLIEST <= number / per_second < LATEST:
                return unit
        if hint == "date" and SERIALS.start <= number < SERIALS.stop:
            return DAYS
    shifts = (1, 10**4, 10**6) if hint else (1,)  # Minutes or seconds may follow the day.
    fits = any(FIRST_DIGITS <= number // shift <= LAST_DIGITS for shift in shifts)
    return DIGITS if fits and counted_date(number, DIGITS) else ""


def counted_date(number: float, unit: str) -> str | None:
    """As ISO text, in UTC."""
    try:
        if unit == DAYS:
            return from_serial(number)
        if unit != DIGITS:
            return (EPOCH + timedelta(0, number / PER_SECOND[unit])).isoformat()
        if number % 1 or len(digits := str(int(number))) not in (8, 12, 14):
            return None
        return datetime.fromisoformat(f"{digits[:8]}T{digits[8:] or '00'}").isoformat()
    except (ValueError, OverflowError):
        return None
