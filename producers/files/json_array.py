"""Cuts one long JSON array into its items, without holding it all."""

import json
import re
from collections.abc import Iterator
from itertools import count
from typing import IO

from driftline.errors import DriftlineError
from driftline.producers.files.text_lines import (
    MOST_CHARACTERS,
    MOST_STRETCH_CHARACTERS,
    STRETCH_LINES,
)

MARK = re.compile(r"\s*(.?)\s*")


def array_items(file: IO[str]) -> Iterator[str]:
    """The text of each item. The file must start with `[`."""
    text, at, line, stretch, decoder = "", 0, 1, 0, json.JSONDecoder()

    def refusal(position: int, problem: str) -> DriftlineError:
        found = text[position : position + 40].partition("\n")[0]
        where = f"at {found!r}" if found else "at its end"
        return DriftlineError(f"Line {line + text.count('\n', 0, position)}, {where}: {problem}.")

    for number in count(1):
        if len(text) - at < MOST_CHARACTERS and (more := file.read(2 * MOST_CHARACTERS)):
            text, at, line = text[at:] + more, 0, line + text.count("\n", 0, at)
        mark = MARK.match(text, at)
        assert mark  # It matches even nothing.
        start = mark.end()
        if mark[1] == "]":
            if start < len(text):
                raise refusal(start, "there is more after the JSON array")
            return
        if mark[1] != "," and number > 1:
            raise refusal(mark.start(1), "the JSON array needs a comma or its closing bracket")
        try:
            end = decoder.raw_decode(text, start)[1]
        except (ValueError, RecursionError) as error:
            problem = f"item {number} is not JSON ({getattr(error, 'msg', error)})"
            if file.read(1):  # It may only go on past what was read.
                problem += f", or has over {MOST_CHARACTERS:,} characters"
            raise refusal(getattr(error, "pos", start), problem) from None
        if end - at > MOST_CHARACTERS:
            raise refusal(start, f"item {number} has over {MOST_CHARACTERS:,} characters")
        stretch = end - at + (stretch if number % STRETCH_LINES else 0)
        if stretch > MOST_STRETCH_CHARACTERS:
            raise refusal(start, f"a run of items has over {MOST_STRETCH_CHARACTERS:,} characters")
        yield text[start:end]
        at = end
