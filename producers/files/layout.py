"""Finds the table in delimited text: its separator, its header and its first row."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice, pairwise, zip_longest

from driftline.errors import DriftlineError
from driftline.producers.files.columns import Line, kind_of
from driftline.producers.files.text_lines import MOST_CHARACTERS
from driftline.producers.table import LABEL_NAMES
from driftline.settings.source import SourceSettings

SEPARATORS = "\t;|,"
SPELLED = {"tab": "\t", "space": " "}
HEAD_LINES = 200
MOST_TITLE_ROWS = 50
MOST_CELLS = 100_000
CHECK_QUOTES = (
    'Look for a quote that is not closed. Inside a quoted cell, a quote is written twice: "".'
)
FRACTION = re.compile(r"\d[.,]\d*[1-9]")
DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d+\D*$)")
TOTALS = {
    spelling + colon
    for word in ("total", "totals", "grand total", "sum", "summe", "gesamt", "totale")
    for spelling in (word, word.upper(), word.title(), word.capitalize())
    for colon in ("", ":")
}


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str] | None
    """The header's cells, as they are written."""
    names: list[str]
    """One for each cell of a row. Row names have an empty one."""
    first_line: int
    skipped: list[Line]
    """Titles and units, above the first row."""

    @property
    def length(self) -> int:
        return len(self.names)

    @property
    def odd_starts(self) -> set[str]:
        """The first cells of the lines that may be no rows."""
        name = self.header[0] if self.header else ""
        return {"", name, "\ufeff" + name, *TOTALS}


class QuoteError(DriftlineError):
    """A row cannot be cut into cells."""


def split(lines: Iterable[str], separator: str) -> Iterator[Line]:
    number = row_size = 0

    def this_row() -> str:
        return f"The row that starts on line {number + 1}"

    def measured(lines: Iterable[str]) -> Iterator[str]:
        """With quotes, one row can go on over any number of lines."""
        nonlocal row_size
        for line in lines:
            if (row_size := row_size + len(line)) > MOST_CHARACTERS:
                raise DriftlineError(
                    f"{this_row()} has over {MOST_CHARACTERS:,} characters. {CHECK_QUOTES}"
                )
            yield line

    if separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    reader = csv.reader(measured(lines), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if len(cells) > MOST_CELLS:
                raise DriftlineError(f"{this_row()} has over {MOST_CELLS:,} cells.")
            number, row_size = reader.line_num, 0
            yield number, cells
    except csv.Error as error:
        raise QuoteError(f"{this_row()} cannot be read ({error}). {CHECK_QUOTES}") from None


def width(cells: list[str]) -> int:
    """How many cells there are, up to the last that holds more than stray separators."""
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip().strip(",;")), 0)


def find_layout(head: list[str], reading: SourceSettings) -> Layout:
    separator = _separator(head, reading)
    lines = _head_rows(head, separator)
    if len(lines) < 2:
        list(split(head, separator))  # Raises if a quote is why.
    if not lines:
        raise DriftlineError(f"It has no rows in its first {len(head):,} lines.")
    rows = [[cell.strip() for cell in cells] for _, cells in lines]
    usual = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0]
    body = [row for row in rows[len(rows) // 2 :] if len(row) == usual]
    typed = [n for n, cells in enumerate(zip(*body, strict=True)) if _is_typed(cells)]
    at = _header_position(rows, typed, reading.header)
    if at is None:
        start = _first_full(rows, typed)
        widest = max(width(row) for row in [*rows[start : start + 1], *body])
        names = [f"column_{n + 1}" for n in range(widest)]
        return Layout(separator, None, names, lines[start][0], lines[:start])
    start = at + 1 + _is_units(rows[at + 1 :], typed)
    if start == len(rows):
        raise DriftlineError("It has a header but no rows.")
    table = [row for row in rows[start:] if len(row) == usual]
    is_bare = separator == "," and not head[lines[start][0] - 1].startswith('"')
    names = _names(rows[at], table, may_be_split=is_bare and _has_digit_pair(table))
    skipped = lines[:at] + lines[at + 1 : start]
    return Layout(separator, lines[at][1], names, lines[start][0], skipped)


def _head_rows(head: list[str], separator: str) -> list[Line]:
    rows: list[Line] = []
    with suppress(QuoteError):  # The head may end inside a quoted cell.
        rows.extend(islice((line for line in split(head, separator) if width(line[1])), HEAD_LINES))
    return rows


def _separator(head: list[str], reading: SourceSettings) -> str:
    if reading.separator:
        return SPELLED.get(reading.separator, reading.separator)
    if hint := re.match(r'"?sep=([^"\r\n])', head[0], re.IGNORECASE):
        return hint[1]
    fits = {separator: _fit(head, separator) for separator in SEPARATORS}
    if any(fits.values()):
        return max(fits, key=fits.__getitem__)
    cells = [cell for _, cells in _head_rows(head, " ") for cell in cells]
    return " " if _fit(head, " ") > 0.5 and any(kind_of(c) == "number" for c in cells) else ","


def _fit(head: list[str], separator: str) -> float:
    """High where rows have one length, and their cells show no sign of another separator."""
    if not any(separator in line for line in head) and separator != " ":
        return 0
    rows = [cells for _, cells in _head_rows(head, separator)]
    lengths = Counter(len(row) for row in rows if len(row) > 1)
    if lengths.total() < min(len(rows) / 2, 20) or not lengths:
        return 0
    others = set(SEPARATORS) - {separator}
    cells = [DECIMAL_COMMA.sub("", cell) for row in rows[-20:] for cell in row]
    clean = sum(others.isdisjoint(cell) for cell in cells) / len(cells)
    return max(lengths.values()) / len(rows) * (0.1 + clean)


def _is_typed(cells: Iterable[str]) -> bool:
    kinds = [kind for cell in islice(filter(None, cells), 30) if (kind := kind_of(cell))]
    return kinds.count("text") < len(kinds) / 2


def _lean(row: list[str], typed: list[int]) -> int:
    """Above 0 if a row has mostly words where the table has numbers or dates, below if not."""
    kinds = [kind for n in typed if n < len(row) and (kind := kind_of(row[n]))]
    return 2 * kinds.count("text") - len(kinds)


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _first_full(rows: list[list[str]], typed: list[int]) -> int:
    """The first row that is no title."""
    most = max(map(_filled, rows))
    return next(
        n
        for n, row in enumerate(rows)
        if _filled(row) > most / 2 or (_lean(row, typed) < 0 and len(row) >= most)
    )


def _header_position(rows: list[list[str]], typed: list[int], header: bool | None) -> int | None:
    if header is False:
        return None
    first = _first_full(rows, typed)
    found, most = None, 0
    for n, row in enumerate(rows[:MOST_TITLE_ROWS]):
        wordy = _lean(row, typed) > 0
        # Titles, export details and group names all have fewer names than the header under them.
        names = len(set(filter(None, row))) if wordy else _filled(row)
        if wordy and names > most and (n >= first or _filled(row) > 1) and not _is_data(rows, n):
            found = n
        most = max(most, names)
    if found is not None:
        return found
    row = rows[first]
    if header or {cell.lower() for cell in row} & set(LABEL_NAMES) or _is_numbered(row, typed):
        return first
    return None if _lean(row, typed) < 0 or _is_data(rows, first) else first


def _is_data(rows: list[list[str]], at: int) -> bool:
    """Whether at least half of a row's values come again in their columns."""
    row = rows[at]
    others = [other for other in rows[at + 1 :] if other != row]
    columns = zip(row, zip_longest(*others), strict=False)
    again = sum(cell in column for cell, column in columns if cell)
    return again >= _filled(row) / 2


def _is_numbered(row: list[str], typed: list[int]) -> bool:
    """Names such as 0, 1, 2 or 2019, 2020, 2021."""
    names = [row[n] for n in typed if n < len(row) and kind_of(row[n]) == "number"]
    if len(names) < 3 or not re.fullmatch(r"0|(19|20)\d\d", names[0]):
        return False
    return names == [str(int(names[0]) + n) for n in range(len(names))]


def _is_units(rows: list[list[str]], typed: list[int]) -> bool:
    if len(rows) < 2:
        return False
    if not "".join(rows[0]).strip("-"):
        return True
    if _lean(rows[0], typed) <= 0 or _is_data(rows, 0):
        return False
    return all(kind_of(cell) in ("text", None) for cell in rows[0])


def _has_digit_pair(rows: list[list[str]]) -> bool:
    """Whether two columns could be one number, cut at a decimal comma that had no quotes."""
    whole = [all(cell.lstrip("-").isdigit() for cell in cells) for cells in zip(*rows, strict=True)]
    return any(map(all, pairwise(whole)))


def _names(header: list[str], rows: list[list[str]], may_be_split: bool) -> list[str]:
    names = [" ".join(cell.split()) for cell in header[: width(header)]]
    names[0] = names[0].removeprefix("# ")
    widest = max(map(width, rows), default=0)
    firsts = {row[0] for row in rows if not FRACTION.search(row[0])}
    has_row_names = len(firsts) == len(rows)
    if widest == len(names) + 1 and has_row_names and names[0] and not may_be_split:  # As from R.
        if len(header) >= len(rows[0]):
            raise DriftlineError(
                f"The rows have {widest} values and the header {len(names)} names. Name the last "
                "column or, if the first holds row numbers, move the names one to the right."
            )
        names.insert(0, "")
    names += [""] * (min(widest, len(header)) - len(names))
    unique: dict[str, None] = {}
    copies: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
    for n, name in enumerate(names):
        if n == 0 and name in ("", "Unnamed: 0") and has_row_names:
            unique[""] = None
        else:
            name = name or f"column_{n + 1}"
            choices = (f"{name} ({copy})" if copy > 1 else name for copy in copies[name])
            unique[next(choice for choice in choices if choice not in unique)] = None
    return list(unique)
