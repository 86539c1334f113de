"""The fields that `keep` names, which go from an event to its prediction and past the model.

A source sends a copy of each among the row's features, under a marked name. A stream takes those
out before any stage sees the row, so a field that is ignored and kept cannot be learned from.
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from math import isfinite
from typing import Any

from driftline.cells import Cells
from driftline.reading.flatten import EXACT_FLOATS, text
from driftline.reading.kinds import MARKED, is_named
from driftline.records import Kept, Value

KEPT = "\ufdd3"
"""Starts the name of such a copy. Like `kinds.MARKS`, no real text has it."""


@lru_cache(16_384)
def is_kept(column: str, keep: tuple[str, ...]) -> bool:
    return any(is_named(column, name) for name in keep)


def copies(leaves: Mapping[str, Any], keep: tuple[str, ...]) -> dict[str, Value]:
    return {KEPT + name: exact(value) for name, value in leaves.items() if is_kept(name, keep)}


def exact(value: Any) -> Value:
    """A number where a float holds it exactly, and otherwise text."""
    if type(value) is int and abs(value) < EXACT_FLOATS:
        return float(value)
    if value is None or isinstance(value, float):
        return value if value == value else None
    return format(value, "f") if isinstance(value, Decimal) else text(value)


def without_copies(cells: Cells) -> Cells:
    marked = {name for at in cells.used_columns() if (name := cells.names[at]).startswith(KEPT)}
    return cells.without(marked) if marked else cells


def split_kept(cells: Cells, keep: Sequence[str]) -> tuple[Cells, list[Kept] | None]:
    """The rows' features, and what each keeps: its copies, and any feature that `keep` names."""
    features, names = without_copies(cells), tuple(keep)
    if features is cells and not names:
        return cells, None
    used = (cells.names[at] for at in cells.used_columns())
    others = {name for name in used if not (name.startswith(KEPT) or is_kept(name, names))}
    return features, [_kept(record, names) for record in cells.without(others).records()]


def _kept(record: dict[str, Value], keep: tuple[str, ...]) -> Kept:
    """In the order of the names, with null for a field that the row lacks."""
    kept = {
        name.removeprefix(KEPT): _plain(value)
        for name, value in record.items()
        if KEPT + name not in record
    }
    for name in keep:
        if name not in kept and not any(is_named(column, name) for column in kept):
            kept[name] = None
    return dict(sorted(kept.items()))


def _plain(value: Value) -> Value:
    if isinstance(value, str):
        return value[1:] if value[:1] in MARKED else value
    if value is None or not isfinite(value):
        return None if value is None or value != value else str(value)
    return int(value) if value % 1 == 0 and abs(value) < EXACT_FLOATS else value
