"""Turns a nested record, as Avro, JSON or Parquet readers give it, into features."""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import accumulate
from math import inf
from typing import Any

from driftline.records import Label, is_missing

DEEPEST = 16
"""Levels of nesting. What lies deeper is left out."""
LIST_ITEMS = 64
"""How many of a list's first items are features, beside its length."""
LONGEST_TEXT = 4_000
JSON_STARTS = ("{", "[")
LONGEST_JSON = 64_000
"""Of a string that may hold JSON, which could not be opened if it were cut."""
MOST_OPENED = 500
"""Values in one such string."""
EXACT_FLOATS = 10**15
"""A larger whole number goes as text, which keeps its digits."""
LONGEST_NAME = 1000
"""Every field inside a record repeats its name, so a long one would be multiplied."""

PLAIN = (float, str, int, type(None))

Leaves = dict[str, Any]


def leaves(record: Mapping[Any, Any]) -> Leaves:
    """The record's values as they are, under dotted names.

    >>> leaves({"card": {"id": 7}, "tags": ["new"]})
    {'card.id': 7, 'tags.length': 1, 'tags.0': 'new'}
    """
    found: Leaves = {}
    _gather(record, "", DEEPEST, found)
    return found


def opened(name: str, text: str) -> Leaves | None:
    """The leaves of a JSON object or array that is written inside a string, if it is one."""
    if len(text) > LONGEST_JSON or not text.lstrip().startswith(JSON_STARTS):
        return None
    try:
        found = leaves({name: json.loads(text)})
    except (ValueError, RecursionError):
        return None
    if len(found) > MOST_OPENED:
        return None
    return {_in_utf8(key): _in_utf8(value) for key, value in found.items()}


def open_inside(found: Leaves, outers: Iterable[str]) -> Leaves:
    """With those of these fields opened that hold JSON as text."""
    for outer in outers:
        if isinstance(value := found.get(outer), str) and (inner := opened(outer, value)):
            found = {name: value for name, value in found.items() if name != outer} | inner
    return found


def paths(name: str) -> Iterator[str]:
    """The names of the records that a leaf lies in, and then its own."""
    return accumulate(name.split("."), "{}.{}".format)


def feature(value: Any) -> float | str | None:
    """One leaf as a number or as text."""
    if isinstance(value, str):
        if len(value) <= LONGEST_TEXT:
            return value
        return value[: LONGEST_JSON if value.startswith(JSON_STARTS) else LONGEST_TEXT]
    if isinstance(value, int):
        if value >= EXACT_FLOATS:
            return str(value) if value < EXACT_FLOATS**3 else _large(value)
        return float(value) if value > -EXACT_FLOATS else _large(value)
    if value is None or isinstance(value, float):
        return value
    match value:
        case Decimal():
            return float(value)
        case time():
            return value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6
        case timedelta():
            return value.total_seconds()
    return text(value)[:LONGEST_TEXT]


def label_of(value: Any) -> Label | None:
    """One leaf as a label. A whole number goes as text, which keeps a long's digits."""
    if is_missing(value):
        return None
    return feature(value) if isinstance(value, float | Decimal | timedelta) else text(value)


def text(value: Any) -> str:
    """One leaf as a name, exactly: an id, a stream, a class or a category. 7 and 7.0 are "7"."""
    if type(value) in (str, int):
        return str(value)
    match value:
        case bool():
            return "true" if value else "false"
        case float() if value.is_integer():
            return str(int(value))
        case bytes():
            return value.hex()
        case date():
            return value.isoformat()
    return str(value)


def _large(number: int) -> float:
    try:
        return float(number)
    except OverflowError:
        return inf if number > 0 else -inf


def _in_utf8(value: Any) -> Any:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot hold."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _gather(record: Mapping[Any, Any], prefix: str, depth: int, found: Leaves) -> None:
    for key, value in record.items():
        if len(name := f"{prefix}{key}") > LONGEST_NAME:
            name = name[:LONGEST_NAME]
        if type(value) is float or isinstance(value, PLAIN):
            found[name] = value
        elif isinstance(value, (list, tuple)):
            found[f"{name}.length"] = len(value)
            if depth > 1:
                _gather(dict(enumerate(value[:LIST_ITEMS])), f"{name}.", depth - 1, found)
        elif not isinstance(value, Mapping):
            found[name] = value
        elif depth > 1:
            _gather(value, f"{name}.", depth - 1, found)
