"""The decimals and times that Avro, Kafka Connect and Debezium write as bytes, counts or text."""

import struct
from base64 import b64decode
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

from driftline.reading.times import EPOCH

MILLI, MICRO, NANO = 10**3, 10**6, 10**9
DAY = timedelta(days=1)
DECIMALS = ("decimal", "org.apache.kafka.connect.data.Decimal")
LONGEST_DECIMAL = 1000
"""In bytes. The time to convert one grows with the square of its length."""
UNREADABLE = (
    ArithmeticError,
    AttributeError,
    LookupError,
    OSError,
    TypeError,
    ValueError,
    struct.error,
)
"""What a value raises that is out of range, or not what its schema says."""

Converter = Callable[[Any], Any]


def converter(name: Any, scale: Any = 0) -> Converter | None:
    """For the type of this name, if it is known. It makes an unreadable value a missing one."""
    convert = partial(decimal, scale=scale) if name in DECIMALS else CONVERTERS.get(str(name))
    return convert and or_missing(convert)


def or_missing(convert: Converter) -> Converter:
    def read(value: Any) -> Any:
        try:
            return None if value is None else convert(value)
        except UNREADABLE:
            return None

    return read


def decimal(unscaled: bytes | str | float, scale: int | str) -> Decimal | float | None:
    """From two's complement, which JSON has in base64 unless `decimal.format` is NUMERIC."""
    if isinstance(unscaled, int | float):
        return unscaled
    digits = b64decode(unscaled, validate=True) if isinstance(unscaled, str) else unscaled
    if not 0 < len(digits) <= LONGEST_DECIMAL:
        return None
    return Decimal(f"{int.from_bytes(digits, signed=True)}e{-int(scale)}")


def _duration(per_second: int, count: int) -> timedelta:
    return timedelta(microseconds=count * MICRO // per_second)


def _timestamp(per_second: int, count: int) -> datetime:
    return EPOCH + _duration(per_second, count)


def _local_timestamp(per_second: int, count: int) -> datetime:
    return _timestamp(per_second, count).replace(tzinfo=None)


def _time(per_second: int, count: int) -> time | None:
    since = _duration(per_second, count)
    return (EPOCH + since).time() if since.days == 0 else None


def _sql_time(per_second: int, count: int) -> time | timedelta:
    """MySQL's TIME also holds spans of hundreds of hours, and PostgreSQL's holds 24:00."""
    return _time(per_second, count) or _duration(per_second, count)


def _date(days: int) -> date:
    return EPOCH.date() + days * DAY


def _avro_duration(fixed: bytes) -> timedelta:
    months, days, milliseconds = struct.unpack("<III", fixed)
    return timedelta(days=30 * months + days, milliseconds=milliseconds)


CONVERTERS: dict[str, Converter] = {
    "date": _date,
    "duration": _avro_duration,
    "uuid": lambda value: UUID(bytes=value) if isinstance(value, bytes) else UUID(value),
    "time-millis": partial(_time, MILLI),
    "time-micros": partial(_time, MICRO),
    "timestamp-millis": partial(_timestamp, MILLI),
    "timestamp-micros": partial(_timestamp, MICRO),
    "timestamp-nanos": partial(_timestamp, NANO),
    "local-timestamp-millis": partial(_local_timestamp, MILLI),
    "local-timestamp-micros": partial(_local_timestamp, MICRO),
    "local-timestamp-nanos": partial(_local_timestamp, NANO),
    "org.apache.kafka.connect.data.Date": _date,
    "org.apache.kafka.connect.data.Time": partial(_time, MILLI),
    "org.apache.kafka.connect.data.Timestamp": partial(_timestamp, MILLI),
    "io.debezium.data.VariableScaleDecimal": lambda pair: decimal(pair["value"], pair["scale"]),
    "io.debezium.time.Date": _date,
    "io.debezium.time.Time": partial(_sql_time, MILLI),
    "io.debezium.time.MicroTime": partial(_sql_time, MICRO),
    "io.debezium.time.NanoTime": partial(_sql_time, NANO),
    "io.debezium.time.Timestamp": partial(_timestamp, MILLI),
    "io.debezium.time.MicroTimestamp": partial(_timestamp, MICRO),
    "io.debezium.time.NanoTimestamp": partial(_timestamp, NANO),
    "io.debezium.time.MicroDuration": partial(_duration, MICRO),
    "io.debezium.time.NanoDuration": partial(_duration, NANO),
    "io.debezium.time.ZonedTime": time.fromisoformat,
    "io.debezium.time.ZonedTimestamp": datetime.fromisoformat,
    "io.debezium.time.IsoDate": lambda text: date.fromisoformat(text[:10]),  # It ends in a zone.
    "io.debezium.time.IsoTime": time.fromisoformat,
    "io.debezium.time.IsoTimestamp": datetime.fromisoformat,
}
