"""Settles how a file writes what can be read in two ways: 1,234 and 01/02/2024."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from driftline.errors import DriftlineError


def evidence(readings: Iterable[Mapping[str, Any]]) -> str | None:
    """The way of reading that most cells with only one reading show."""
    votes = Counter(next(iter(ways)) for ways in readings if len(ways) == 1)
    return max(votes, key=votes.__getitem__, default=None)


@dataclass
class Convention:
    """One choice that holds for a whole file, made when a cell first needs it."""

    setting: str
    search: Iterable[Mapping[str, Any]]
    """The readings of the cells that could settle it, read from the whole file if need be."""
    given: str | None
    shown: str | None = None
    searched: bool = False

    def settle(self, ways: set[str]) -> None:
        """Take the way that the columns show. If they disagree, none may speak for another."""
        self.searched = bool(ways)
        self.shown = next(iter(ways)) if len(ways) == 1 else None

    def choose[Value](
        self, text: str, readings: Mapping[str, Value], column_shows: str | None
    ) -> Value:
        values = set(readings.values())
        if len(values) == 1:
            return values.pop()
        if not (self.given or column_shows or self.shown or self.searched):
            self.searched = True
            self.shown = next((next(iter(ways)) for ways in self.search if len(ways) == 1), None)
        if way := self.given or column_shows or self.shown:
            return readings[way]
        choices = " or ".join(f"--set {self.setting}={way}" for way in readings)
        raise DriftlineError(
            f"{text!r:.50} could be {' or '.join(map(str, readings.values()))}, and the file's "
            f"other values do not settle which. Say so with {choices}."
        )
