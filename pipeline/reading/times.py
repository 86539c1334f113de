"""Reads an event's time from a field, in any spelling that a stream would take for a date."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from driftline.batch import NO_TIME
from driftline.reading.counted_dates import DAYS, DIGITS, PER_SECOND, counted_date, likely_unit
from driftline.reading.forms import DATE, form_of
from driftline.reading.kinds import MARKED, hint

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
LATEST_SECOND = 1e11
"""As seconds this is the year 5138, and as milliseconds 1973, which is how units are told apart."""


@dataclass(frozen=True)
class TimeField:
    name: str
    date_order: str | None = None
    """Without it, a date such as 01/02/2024 is not read."""

    def moment(self, value: Any) -> datetime | None:
        """A timestamp, a date, a date as text, or a count since 1970. With no zone it is in UTC."""
        try:
            time = self._read(value)
        except (ValueError, OverflowError):
            return None
        return time if time is None or time.tzinfo else time.replace(tzinfo=UTC)

    def times(self, values: Sequence[Any]) -> np.ndarray:
        """As `RowBatch.times` has them."""
        moments = {value: self.moment(value) for value in set(values)}
        found = {value: milliseconds(time) if time else NO_TIME for value, time in moments.items()}
        return np.fromiter(map(found.__getitem__, values), np.int64, len(values))

    def _read(self, value: Any) -> datetime | None:
        if isinstance(value, str):
            return self._spelt(value)
        if isinstance(value, datetime):
            return value
        if isinstance(value, date):
            return datetime(value.year, value.month, value.day)
        if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            return self._counted(float(value))
        return None

    def _spelt(self, text: str) -> datetime | None:
        if text[4:5] == "-" or text[8:9] == "T":
            try:
                return datetime.fromisoformat(text)
            except ValueError:
                pass
        text = (text[1:] if text[:1] in MARKED else text).strip()
        if (form := form_of(text)) and form.kind == DATE:
            is_told = self.date_order in form.readings
            return self._read(form.readings[self.date_order or ""] if is_told else form.value)
        return self._counted(float(text))

    def _counted(self, count: float) -> datetime | None:
        if (unit := likely_unit(count, hint(self.name) or "time")) in (DIGITS, DAYS):
            return self._read(counted_date(count, unit))
        for per_second in PER_SECOND.values():
            if abs(count) < LATEST_SECOND * per_second:
                return EPOCH + timedelta(seconds=count / per_second)
        return None


def milliseconds(time: datetime) -> int:
    return (time - EPOCH) // MILLISECOND
