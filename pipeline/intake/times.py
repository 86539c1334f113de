"""Reads an event's time from a field."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from driftline.reading.counted_dates import DIGITS, PER_SECOND, counted_date, likely_unit
from driftline.reading.dates import is_iso
from driftline.reading.forms import DATE, form_of

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
LATEST_SECOND = 1e11
"""As seconds this is the year 5138, and as milliseconds 1973, which is how units are told apart."""


def moment(value: Any) -> datetime | None:
    """A timestamp, a date, a date as text, or a count since 1970. With no zone it is in UTC."""
    try:
        match value:
            case datetime():
                return value if value.tzinfo else value.replace(tzinfo=UTC)
            case date():
                return datetime(value.year, value.month, value.day, tzinfo=UTC)
            case str() if is_iso(value) or value[8:9] == "T" or "-W" in value:
                return moment(datetime.fromisoformat(value))
            case str() if (form := form_of(value.strip())) and form.kind == DATE:
                return moment(form.value)
            case str() | int() | float() | Decimal() if not isinstance(value, bool):
                return _counted(float(value))
    except (ValueError, OverflowError):
        pass
    return None


def milliseconds(time: datetime) -> int:
    return (time - EPOCH) // MILLISECOND


def _counted(count: float) -> datetime | None:
    if likely_unit(count, "time") == DIGITS:
        return moment(counted_date(count, DIGITS))
    for per_second in PER_SECOND.values():
        if abs(count) < LATEST_SECOND * per_second:
            return EPOCH + timedelta(seconds=count / per_second)
    return None
