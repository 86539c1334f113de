"""Reads a block of delimited lines in C, if there is nothing in it to mend or to skip."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np

from pipeline import records
from producers.cells import Column, Numbers
from producers.layout import Layout
from producers.table import PACKED, Record, named


def plain_columns(
    lines: list[str], first_line: int, layout: Layout, readers: list[Column]
) -> list[Any] | None:
    """What each reader would give for the lines' cells, or None if it may differ.

    Numbers come as an array, and other values as a list.
    """
    numeric = {r.position for r in readers if isinstance(r, Numbers) and r.reads_as_python}
    # A number past the first cell shows that a line is neither blank nor a note.
    if not numeric - {0} or (0 in numeric and layout.has_numbers_for_names):
        return None
    if layout.separator == " " or '"' in "".join(lines) or lines[0].isspace():
        return None
    fields = np.dtype([(str(n), float if n in numeric else object) for n in range(layout.length)])
    try:
        table = np.loadtxt(lines, fields, comments=None, delimiter=layout.separator, ndmin=1)
    except ValueError:
        return None
    if len(table) != len(lines) or any(np.isnan(table[str(n)]).any() for n in numeric):
        return None
    if 0 not in numeric and not layout.odd_starts.isdisjoint(c.lstrip(" ") for c in table["0"]):
        return None
    numbers, columns = range(first_line, first_line + len(lines)), []
    for reader in readers:
        cells = table[str(reader.position)]
        columns.append(
            cells if reader.position in numeric else reader.read(cells.tolist(), numbers)
        )
    return columns


def plain_records(names: list[str], columns: list[Any], packable: list[str]) -> Iterator[Record]:
    """If the `packable` columns are all numbers, they stay together as one value, under PACKED."""
    by_name = dict(zip(names, columns, strict=True))
    if packable and all(isinstance(by_name[name], np.ndarray) for name in packable):
        block = np.stack([by_name.pop(name) for name in packable], 1)
        packed = block.view(f"V{block[0].nbytes}").ravel().tolist()
        by_name[PACKED] = map(records.Numbers, repeat(tuple(packable)), packed)
    lists = (c.tolist() if isinstance(c, np.ndarray) else c for c in by_name.values())
    return named(list(by_name), zip(*lists, strict=True))
