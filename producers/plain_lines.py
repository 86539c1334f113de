"""Reads a block of delimited lines in C, if there is nothing in it to mend or to skip."""

from collections.abc import Sequence

import numpy as np

from producers.cells import Column, Numbers, Value
from producers.layout import Layout


def plain_rows(
    lines: list[str], first_line: int, layout: Layout, readers: list[Column]
) -> list[Sequence[Value]] | None:
    """The values that the readers would give for the lines' cells, or None if it may differ."""
    numeric = {r.position for r in readers if isinstance(r, Numbers) and r.reads_as_python}
    # A number past the first cell shows that a line is neither blank nor a note.
    if not numeric - {0} or (0 in numeric and layout.has_numbers_for_names):
        return None
    if layout.separator == " " or '"' in "".join(lines) or lines[0].isspace():
        return None
    fields = np.dtype([(str(n), float if n in numeric else object) for n in range(layout.length)])
    only_numbers = len(numeric) == layout.length
    try:
        table = np.loadtxt(
            lines,
            float if only_numbers else fields,
            comments=None,
            delimiter=layout.separator,
            ndmin=2 if only_numbers else 1,
        )
    except ValueError:
        return None
    if only_numbers:
        is_whole = table.shape == (len(lines), layout.length) and not np.isnan(table).any()
        return table.tolist() if is_whole else None
    if len(table) != len(lines) or any(np.isnan(table[str(n)]).any() for n in numeric):
        return None
    if 0 not in numeric and not layout.odd_starts.isdisjoint(c.lstrip(" ") for c in table["0"]):
        return None
    numbers = range(first_line, first_line + len(lines))
    for reader in readers:
        if reader.position not in numeric:
            cells = table[str(reader.position)]
            cells[:] = reader.read(cells.tolist(), numbers)
    return table[[str(reader.position) for reader in readers]].tolist()
