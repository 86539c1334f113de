"""Short cuts for the two records of which there is one per row. fastavro takes 4 times as long.

From one record to the next, an Avro map of numbers keeps its names and changes only its doubles.
So one `struct` call reads or writes it. The tests compare all of this with fastavro.
"""

import struct
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from pipeline.records import Label, Prediction, Row

NULL, SECOND, THIRD = b"\0", b"\2", b"\4"
"""Which branch of a union follows."""
SIGN, MOULDS = 4, 64
"""A layout of features is found by this many of its first bytes, among this many layouts."""
RELEARN = 100
"""Once in this many rows that fit no mould, one is made."""

_double = struct.Struct("<d").pack


def _long(number: int) -> bytes:
    """Of a number that is not negative."""
    number, digits = 2 * number, []
    while number > 127:
        digits.append(number & 127 | 128)
        number >>= 7
    return bytes([*digits, number])


def _string(text: str) -> bytes:
    encoded = text.encode()
    return _long(len(encoded)) + encoded


class Mould:
    """A map with these names, in which `branch` comes before each double."""

    def __init__(self, names: tuple[str, ...], branch: bytes, before: bytes = b"") -> None:
        fixed = [_string(name) + branch for name in names] + [NULL]
        fixed[0] = before + (_long(len(names)) if names else b"") + fixed[0]
        self.names, self.fixed = names, tuple(fixed)
        self.layout = struct.Struct("<" + "d".join(f"{len(part)}s" for part in fixed))
        self._parts: list[Any] = [part for text in fixed for part in (text, 0.0)][:-1]

    def write(self, values: Iterable[float]) -> bytes:
        parts = self._parts.copy()
        parts[1::2] = values
        return self.layout.pack(*parts)


class RowReader:
    """Reads rows whose features are all doubles, under names that it has met."""

    def __init__(self, prefix: bytes, read: Callable[[bytes], dict[str, Any]]) -> None:
        """`read` reads any record that starts with `prefix`."""
        self._prefix, self._read, self._misses = prefix, read, 0
        self._moulds: dict[bytes, Mould] = {}
        self._rest = lru_cache(1_000)(lambda rest: [*read(prefix + 2 * NULL + rest).values()][2:])

    def read(self, value: bytes) -> Row:
        at, id = len(self._prefix), None
        try:
            if value[at] == 2 and not value[at + 1] & 0x81:  # An id of under 64 bytes.
                id = value[at + 2 : (at := at + 1 + value[at + 1] // 2) + 1].decode()
            elif value[at]:
                raise LookupError
            at += 1
            mould = self._moulds[value[at : at + SIGN]]
            parts, rest = mould.layout.unpack_from(value, at), value[at + mould.layout.size :]
        except (LookupError, UnicodeDecodeError, struct.error):
            return self._read_slowly(value)
        if parts[::2] != mould.fixed or len(rest) > 100:
            return self._read_slowly(value)
        return Row(id, dict(zip(mould.names, parts[1::2])), *self._rest(rest))  # noqa: B905

    def _read_slowly(self, value: bytes) -> Row:
        row = Row(**self._read(value))
        if row.features:
            if self._misses % RELEARN == 0 and {*map(type, row.features.values())} == {float}:
                if len(self._moulds) >= MOULDS:
                    self._moulds.clear()
                mould = Mould(tuple(row.features), SECOND, before=SECOND)
                self._moulds[mould.fixed[0][:SIGN]] = mould
            self._misses += 1
        return row


def write_row(prefix: bytes, row: Row) -> bytes | None:
    """None unless it is a row with features, of just the schema's types and dated after 1970."""
    if row.command is not None or not row.features or not 0 <= (row.time or 0) < 2**63:
        return None
    parts = [prefix, NULL if row.id is None else SECOND + _string(row.id)]
    parts += SECOND, _long(len(row.features))
    for name, value in row.features.items():
        if type(value) is float:
            parts += _name(name), SECOND, _double(value)
        elif value is None or type(value) is str:
            parts += _name(name), NULL if value is None else THIRD + _string(value)
        else:
            return None
    time = NULL if row.time is None else SECOND + _long(row.time)
    return b"".join([*parts, NULL, _label(row.label), time, NULL])


def write_predictions(prefix: bytes, predictions: list[Prediction]) -> list[bytes]:
    """Of one stream."""
    head, values = prefix + _string(predictions[0].stream), []
    for p in predictions:
        id = NULL if p.id is None else SECOND + _string(p.id)
        chances = _mould(tuple(p.probabilities)).write(p.probabilities.values())
        if isinstance(p.prediction, float):
            bounds = (NULL if x is None else SECOND + _double(x) for x in (p.lower, p.upper))
            end = _long(p.model_version) + b"".join(bounds)
        else:
            end = _end(p.model_version)
        values.append(b"".join((head, _long(p.row), id, _label(p.prediction), chances, end)))
    return values


@lru_cache(256)
def _mould(classes: tuple[str, ...]) -> Mould:
    return Mould(classes, b"")


_name = lru_cache(4_096)(_string)


def _label(label: Label | None) -> bytes:
    if isinstance(label, str):
        return SECOND + _name(label)
    return NULL if label is None else THIRD + _double(label)


@lru_cache(256)
def _end(version: int) -> bytes:
    return _long(version) + 2 * NULL
