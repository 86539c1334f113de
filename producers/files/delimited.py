"""CSV, TSV and their kin, as people and spreadsheets save them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from driftline.cells import Cells
from driftline.errors import DriftlineError
from driftline.producers.files.columns import Columns, Line
from driftline.producers.files.compressed import File, about_how_many_lines
from driftline.producers.files.layout import (
    HEAD_LINES,
    SPELLED,
    TOTALS,
    Layout,
    find_layout,
    split,
    width,
)
from driftline.producers.files.text_lines import open_lines
from driftline.producers.table import CHUNK_ROWS, SAMPLE_ROWS, Roles, Table, note
from driftline.reading.kept import KEPT
from driftline.settings.source import SourceSettings

MOST_FOOTER_ROWS = 20


def read_delimited(path: File, reading: SourceSettings) -> Table:
    with open_lines(path, reading.encoding) as file:
        layout = find_layout(list(islice(file, 5 * HEAD_LINES)), reading)
    spelled = {character: word for word, character in SPELLED.items()}
    read: dict[str, Any] = {
        "format": "TSV" if layout.separator == "\t" else "CSV",
        "separator": spelled.get(layout.separator, layout.separator),
    }
    if layout.header is None:
        read["header"] = f"none, so the columns are column_1 to {layout.names[-1]}"
    if "" in layout.names:
        read["row_names"] = "the first column, which has no name, is left out"
    for line in layout.skipped:
        _note_skipped(read, line)

    def lines() -> Iterator[Line]:
        with open_lines(path, reading.encoding) as file:
            yield from _table_rows(split(file, layout.separator), layout, read)

    def chunks(roles: Roles) -> Iterator[Cells]:
        rows = lines()
        chunk = list(islice(rows, SAMPLE_ROWS))
        kept = {name: n for n, name in enumerate(layout.names) if name not in ("", *roles.ignored)}
        kept |= {KEPT + name: n for n, name in enumerate(layout.names) if name in roles.kept}
        exact = roles.names | {KEPT + name for name in roles.names}
        found = replace(reading, separator=layout.separator)
        columns = Columns(kept, exact, chunk, lines, found)
        if columns.has_decimal_commas:
            read["decimal"] = "comma"
        while chunk:
            yield columns.cells(chunk)
            chunk = list(islice(rows, CHUNK_ROWS))

    total = about_how_many_lines(path) - layout.first_line + 1
    return Table([name for name in layout.names if name], chunks, max(total, 1), read)


def _table_rows(lines: Iterator[Line], layout: Layout, read: dict[str, Any]) -> Iterator[Line]:
    """The rows of the table, all of one length, without the blanks, comments and footer."""
    length, odd_starts = layout.length, layout.odd_starts
    footer: list[Line] = []
    for line in lines:
        number, cells = line
        if number < layout.first_line:
            continue
        if len(cells) != length or cells[0] in odd_starts or not cells[-1] or footer:
            if not (filled := width(cells)):
                continue
            first = next(cell for cell in cells if cell.strip()).strip()
            is_note = filled == 1 < length and (len(cells) == 1 or " " in first)
            if (is_note and first.startswith("#")) or _repeats(cells, layout.header):
                _note_skipped(read, line)
                continue
            is_total = first in TOTALS and not footer
            if (is_total or is_note) and len(footer) < MOST_FOOTER_ROWS:
                footer.append(line)  # It is a footer only if no row follows.
                continue
            yield from (_fitted(held, length) for held in (*footer, line))
            footer.clear()
        else:
            yield line
    for line in footer:
        _note_skipped(read, line)


def _repeats(cells: list[str], header: list[str] | None) -> bool:
    """Whether this is the header again, as where files were joined."""
    return [cells[0].removeprefix("\ufeff"), *cells[1:]] == header


def _fitted(line: Line, length: int) -> Line:
    number, cells = line
    if len(cells) < length or width(cells) > length:
        found = max(width(cells), min(len(cells), length))
        fix = (
            "Put quotes around any value that holds the separator."
            if found > length
            else "Give every row all its cells, even empty ones."
        )
        raise DriftlineError(
            f"Line {number} has {found} cells where the table has {length}: {cells!r:.100}. {fix}"
        )
    return number, cells[:length]


def _note_skipped(read: dict[str, Any], line: Line) -> None:
    number, cells = line
    note(read, "skipped_lines", f"{number} ({' '.join(filter(None, cells)):.30})")
