"""Figures along a stream's rows, in a bounded number of points."""

from array import array
from collections import deque
from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import zip_longest
from math import isfinite, nan
from typing import NamedTuple

MOST_NAMES = 32
LATEST_WINDOWS = 50


class Stretch(NamedTuple):
    """Some windows in a row. NaN in `sums` is a figure that one of them lacked."""

    last_row: int
    weight: int
    sums: "array[float]"
    last_time: int | None = None

    def then(self, later: "Stretch") -> "Stretch":
        if not (self.weight and later.weight):
            kept = later if later.weight else self
            return kept._replace(last_row=later.last_row, last_time=later.last_time)
        sums = array("d", [a + b for a, b in zip_longest(self.sums, later.sums, fillvalue=nan)])
        return Stretch(later.last_row, self.weight + later.weight, sums, later.last_time)


class Timeline:
    """Weighted means of named figures. When it is full, neighbours merge in pairs."""

    def __init__(self, points: int) -> None:
        self._most = points + points % 2
        self._names: list[str] = []
        self._stretches: list[Stretch] = []
        self._latest = deque[Stretch](maxlen=LATEST_WINDOWS)
        self._span, self._room = 1, 0

    def add(
        self, row: int, weight: int, figures: Mapping[str, float], time: int | None = None
    ) -> None:
        names = self._names
        names += [name for name in figures if name not in names][: MOST_NAMES - len(names)]
        weight = max(weight, 0) if figures else 0
        sums = array("d", [weight * figures.get(name, nan) for name in names])
        window = Stretch(row, weight, sums, time)
        self._latest.append(window)
        stretches = self._stretches
        if self._room:
            stretches[-1] = stretches[-1].then(window)
        else:
            if len(stretches) == self._most:
                stretches[:] = map(Stretch.then, stretches[::2], stretches[1::2])
                self._span *= 2
            stretches.append(window)
            self._room = self._span
        self._room -= 1

    def recent(self, windows: int) -> tuple[int, dict[str, float]]:
        """The weight and the means of the last few windows."""
        _, weight, sums, _ = reduce(Stretch.then, list(self._latest)[-windows:], _NOTHING)
        means = zip(self._names, sums, strict=False) if weight else ()
        return weight, {name: total / weight for name, total in means}

    def view(self, latest: bool) -> dict[str, object]:
        """Each point's last row and means: of all the rows, or of the latest windows unmerged."""
        stretches = list(self._latest if latest else self._stretches)
        if not latest and self._room > self._span / 2 and len(stretches) > 1:
            # A point of far fewer rows than the others would look like a sudden change.
            stretches[-2:] = [stretches[-2].then(stretches[-1])]
        has_times = bool(stretches) and stretches[-1].last_time is not None
        return {
            "rows": [stretch.last_row for stretch in stretches],
            "times": [stretch.last_time for stretch in stretches] if has_times else [],
            "series": [[name, _means(stretches, place)] for place, name in enumerate(self._names)],
        }


_NOTHING = Stretch(0, 0, array("d"))


def _means(stretches: Iterable[Stretch], place: int) -> list[float | None]:
    return [
        rounded(sums[place] / weight) if weight and place < len(sums) else None
        for _, weight, sums, _ in stretches
    ]


def rounded(number: float | None) -> float | None:
    """Enough digits to draw, and nothing that JSON cannot hold."""
    return float(f"{number:.5g}") if number is not None and isfinite(number) else None
