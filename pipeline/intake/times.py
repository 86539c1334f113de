"""Reads an event's time from a field."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
LATEST_SECOND = 1e11
"""As seconds this is the year 5138, and as milliseconds 1973, which is how units are told apart."""


def moment(value: Any) -> datetime | None:
    """A timestamp, a date, ISO 8601 text, or a count since 1970. With no zone it is in UTC."""
    try:
        match value:
            case datetime():
                return value if value.tzinfo else value.replace(tzinfo=UTC)
            case date():
                return datetime(value.year, value.month, value.day, tzinfo=UTC)
            case str() if value[4:5] == "-" or "T" in value:
                return moment(datetime.fromisoformat(value))
            case str() | int() | float() | Decimal() if not isinstance(value, bool):
                return _since_1970(float(value))
    except (ValueError, OverflowError):
        pass
    return None


def milliseconds(time: datetime) -> int:
    return (time - EPOCH) // MILLISECOND


def _since_1970(count: float) -> datetime | None:
    for per_second in (1, 1e3, 1e6, 1e9):
        if abs(count) < LATEST_SECOND * per_second:
            return EPOCH + timedelta(seconds=count / per_second)
    return None
