"""Reads a text file's lines within limits, since a small compressed file can hold gigabytes."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO

from driftline.errors import DriftlineError
from driftline.producers.files.compressed import File, open_text

MOST_CHARACTERS = 4_000_000
"""In a line, a CSV row, an ARFF header, or a run of blank lines."""
STRETCH_LINES, MOST_STRETCH_CHARACTERS = 1_000, 250_000_000
"""The readers hold about this many lines at a time, so their total has a limit too."""
BLOCK_CHARACTERS = 1 << 15


@contextmanager
def open_lines(path: File, encoding: str) -> Iterator[Iterator[str]]:
    with open_text(path, encoding) as file:
        yield limited_lines(file)


def limited_lines(file: IO[str]) -> Iterator[str]:
    """The lines with their ends, as looping over a file opened with `newline=""` gives them."""
    return chain.from_iterable(_blocks(file))


def _blocks(file: IO[str]) -> Iterator[list[str]]:
    """The limits are checked once for a block of lines, so no Python code runs for each line."""
    number = blank = stretch_start = stretch = 0
    while block := file.read(BLOCK_CHARACTERS):
        block += file.readline(MOST_CHARACTERS + 1)  # Only the block's last line can be too long.
        lines = io.StringIO(block, newline="").readlines()
        number, stretch = number + len(lines), stretch + len(block)
        blank = blank + len(block) if block.isspace() else 0
        if len(lines[-1]) > MOST_CHARACTERS:
            raise DriftlineError(
                f"Line {number} has over {MOST_CHARACTERS:,} characters. Put each row on a line "
                "of its own, and leave out very long values."
            )
        if blank > MOST_CHARACTERS:
            raise DriftlineError(
                f"Over {MOST_CHARACTERS:,} characters of blank lines come before line {number}. "
                "Remove them."
            )
        if stretch > MOST_STRETCH_CHARACTERS:
            raise DriftlineError(
                f"Lines {stretch_start + 1} to {number} have over {MOST_STRETCH_CHARACTERS:,} "
                "characters together. Leave out very long values."
            )
        if number - stretch_start >= STRETCH_LINES:
            stretch_start, stretch = number, 0
        yield lines
