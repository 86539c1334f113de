"""Short cuts for the two records of which there is one per row. fastavro takes 4 times as long.

From one record to the next, an Avro map of numbers keeps its names and changes only its doubles.
So one `struct` call reads or writes it. The tests compare all of this with fastavro.
"""

import struct
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import repeat
from typing import Any

from pipeline.records import Label, Numbers, Predictions, Row

NULL, SECOND, THIRD = b"\0", b"\2", b"\4"
"""Which branch of a union follows."""
SIGN, MOULDS = 4, 64
"""A layout of features is found by this many of its first bytes, among this many layouts."""
RELEARN = 100
"""Once in this many rows that fit no mould, one is made."""

_double = struct.Struct("<d").pack


_SMALL = [bytes([2 * number]) for number in range(64)]
_UNFINISHED = [bytes([2 * number | 128]) for number in range(64)]


def _long(number: int) -> bytes:
    """Of a number that is not negative."""
    return _SMALL[number] if number < 64 else _UNFINISHED[number & 63] + _groups(number >> 6)


@lru_cache(1_024)
def _groups(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _groups(number >> 7)


def _string(text: str) -> bytes:
    encoded = text.encode()
    return _long(len(encoded)) + encoded


class Mould:
    """A map with these names, in which `branch` comes before each double."""

    def __init__(self, names: tuple[str, ...], branch: bytes, before: bytes, double: str) -> None:
        """`double` is `struct`'s code for the form that a double has in Python."""
        fixed = [_string(name) + branch for name in names] + [NULL]
        fixed[0] = before + (_long(len(names)) if names else b"") + fixed[0]
        self.names, self.fixed = names, tuple(fixed)
        self.layout = struct.Struct("<" + double.join(f"{len(part)}s" for part in fixed))

    def write(self, columns: Iterable[list[float]]) -> Iterator[bytes]:
        """A map for each row, from each name's values."""
        parts: list[Any] = [repeat(part) for part in self.fixed for _ in range(2)][:-1]
        parts[1::2] = columns
        return map(self.layout.pack, *parts)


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
        return Row(id, Numbers(mould.names, b"".join(parts[1::2])), *self._rest(rest))

    def _read_slowly(self, value: bytes) -> Row:
        row = Row(**self._read(value))
        if row.features:
            if self._misses % RELEARN == 0 and {*map(type, row.features.values())} == {float}:
                if len(self._moulds) >= MOULDS:
                    self._moulds.clear()
                mould = Mould(tuple(row.features), SECOND, before=SECOND, double="8s")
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


def write_predictions(prefix: bytes, block: Predictions) -> list[bytes]:
    ids = [NULL if id is None else SECOND + _string(id) for id in block.ids]
    values = map(_class if block.probabilities else _label, block.values)
    chances = _mould(tuple(block.probabilities)).write(block.probabilities.values())
    bounds: list[Any] = [[SECOND + _double(x) for x in side] for side in block.bounds]
    ends = repeat(_long(block.model_version)), *(bounds or [repeat(2 * NULL)])
    heads = repeat(prefix + _string(block.stream)), map(_long, block.rows), ids
    return list(map(b"".join, zip(*heads, values, chances, *ends, strict=False)))


@lru_cache(256)
def _mould(classes: tuple[str, ...]) -> Mould:
    return Mould(classes, branch=b"", before=b"", double="d")


_name = lru_cache(4_096)(_string)


def _label(label: Label | None) -> bytes:
    if isinstance(label, str):
        return SECOND + _name(label)
    return NULL if label is None else THIRD + _double(label)


_class = lru_cache(4_096)(_label)
