"""A program that prints a workbook's sheet as CSV, after a line of JSON that says which it is.

Calamine holds all of a sheet's rectangle, which a small file can make gigabytes large, and aborts
if memory runs out. So it runs in this process of its own, which has a limit.
"""

import csv
import io
import json
import re
import resource
import sys
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

lazy import python_calamine as calamine

MOST_BYTES = 2 << 30
REFUSED = 3
"""The exit status where the output is a message for the user."""
ADVICE = "Remove its password or any cell far outside the table, or save the sheet as CSV."
MOST_NOTE_ROWS = 50
THREE_DECIMALS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def sheet_as_csv(path: str, wanted: str) -> bytes:
    with Path(path).open("rb") as file:  # Given a path, it would go by the suffix.
        book = calamine.load_workbook(file)
    if wanted:
        names = [name for name in book.sheet_names if name.casefold() == wanted.casefold()]
        if not names:
            raise ValueError(f"It has no sheet {wanted!r}, but {book.sheet_names!r:.200}.")
    else:
        visible = calamine.SheetVisibleEnum.Visible
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
    sheet = _the_table([book.get_sheet_by_name(name, load_merged_cells=False) for name in names])
    others = [name for name in book.sheet_names if name != sheet.name]
    text = io.TextIOWrapper(output := io.BytesIO(), "utf-8", newline="")
    print(json.dumps({"sheet": sheet.name, "skipped_sheets": others[:20]}), file=text)
    csv.writer(text).writerows(map(_cell_text, row) for row in sheet.iter_rows())
    text.flush()
    return output.getvalue()


def _the_table(sheets: list[Any]) -> Any:
    """The longest sheet, if the others are short enough to be its cover or notes."""
    longest = max(sheets, key=lambda sheet: sheet.height, default=None)
    if not longest or not longest.height:
        raise ValueError("It is empty.")
    tables = [s.name for s in sheets if s.height > min(MOST_NOTE_ROWS, longest.height / 4)]
    if len(tables) > 1:
        raise ValueError(
            f"Any of its sheets {tables!r:.200} could be meant. Choose one, as in "
            f"--set {f'sheet={tables[0]}'!r}."
        )
    return longest


def _cell_text(value: Any) -> str:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        # The zero keeps 1.234 from meaning 1234, should other cells have decimal commas as text.
        return text + "0" if THREE_DECIMALS.fullmatch(text) else text
    return str(value).lower() if isinstance(value, bool) else str(value)


def main(path: str, wanted: str) -> int:
    with suppress(ValueError):  # A lower limit is already set.
        resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        sys.stdout.buffer.write(sheet_as_csv(path, wanted))
        return 0
    except calamine.CalamineError as error:
        message = f"It cannot be read as a workbook: {error}. {ADVICE}"
    except ValueError as error:
        message = str(error)
    sys.stdout.buffer.write(message.encode())
    return REFUSED


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
