"""What a stream keeps of its series, in arrays that grow with their count and their length."""

from dataclasses import dataclass
from math import nan

import numpy as np

from driftline.features.table import Table
from driftline.kernels import DoubleMatrix, checked_kernel
from driftline.series.layout import (
    AVERAGES,
    BEFORE,
    BLEND_LOSSES,
    FLEET,
    HEAD,
    LANE,
    LOSSES,
    MOST_JUDGED,
    NAIVES,
    PERIODS,
    PLAINS,
    PROFILES,
    RECORD,
    SEASONALS,
    SHARES,
    SPAN,
    STEP,
    TRIALS,
    USUAL_STEP,
    Arrays,
)
from driftline.series.seasons import find_seasons
from driftline.series.timing import back
from driftline.storage.fields import stored
from driftline.storage.snapshot import MisfitError

MOST_SERIES, MOST_LANES = 2**18, 2**22
FEWEST_PLACES, MOST_PLACES, ALL_PLACES = 8, 8_192, 12_600_000
"""Of one series' history, and of all together."""
UNTRIED = 2.0
"""The loss that a naive forecast is taken to have at first, over the blend's."""
SAMPLED_PLACES = 50_000
"""Seasons are sought in as many of the longest series as have this many places together."""


def _new_fleet() -> np.ndarray:
    """Until it knows better, a fleet trusts the present value most."""
    fleet = np.zeros(FLEET)
    fleet[USUAL_STEP], fleet[SHARES:TRIALS], fleet[SHARES] = nan, UNTRIED, 1.0
    return fleet


@dataclass
class SeriesStore:
    """layout.py says what each array holds. A series has the same entry in all of them."""

    table: Table = stored("table", Table)
    names: list[str] = stored("names", list)
    records: np.ndarray = stored("records", lambda: np.empty((0, RECORD)))
    histories: np.ndarray = stored("histories", lambda: np.empty((0, FEWEST_PLACES)))
    lanes: np.ndarray = stored("lanes", lambda: np.empty((0, 0, LANE)))
    judged: np.ndarray = stored("judged", lambda: np.empty((0, 0, NAIVES), np.float32))
    fleet: np.ndarray = stored("fleet", _new_fleet)
    reviewed: int = stored("reviewed", 0)
    """The stream's rows when its seasons were last sought."""

    @property
    def nbytes(self) -> int:
        arrays = self.records, self.histories, self.lanes, self.judged
        return sum(array.nbytes for array in arrays) + self.table.nbytes + 80 * len(self.names)

    def arrays(self, owners: np.ndarray) -> Arrays:
        return self.records, self.histories, self.lanes, self.judged, self.fleet, owners

    def copy_of(self, entry: int, horizon: int) -> Arrays:
        """Arrays for that series alone, which are blank if it is negative."""
        own = [self.records, self.histories, self.lanes, self.judged]
        if entry < 0:
            own = _zeros(self._layout(1, horizon))
        parts = (array[max(entry, 0) :][:1].copy() for array in own)
        return *parts, self.fleet.copy(), np.empty(0, np.int64)  # type: ignore[return-value]

    def most_places(self) -> int:
        return min(MOST_PLACES, ALL_PLACES // max(len(self.records), 1))

    def widen(self, horizon: int) -> None:
        """Make room for more series, which may shorten the histories."""
        size = min(max(2 * len(self.records), 1), most_series(horizon))
        records, _, lanes, judged = _zeros(self._layout(size, horizon, 0))
        if count := len(self.records):
            records[:count], lanes[:count], judged[:count] = self.records, self.lanes, self.judged
        self.records, self.lanes, self.judged = records, lanes, judged
        self._move_histories(self.histories.shape[1])

    def deepen(self) -> None:
        self._move_histories(2 * self.histories.shape[1])

    def review(self, rows: int) -> None:
        """Seek the seasons, if the stream has grown by an eighth since that was last done."""
        if rows - self.reviewed < min(rows / 8, 50_000) or not self.names:
            return
        self.reviewed, records = rows, self.records[: len(self.names)]
        if len(steps := np.sort(records[:, STEP][records[:, STEP] > 0])):
            self.fleet[USUAL_STEP] = steps[(len(steps) - 1) // 2]
        is_usual = ~(abs(records[:, STEP] / self.fleet[USUAL_STEP] - 1) > 0.01)
        spans = np.minimum(records[:, SPAN], self.histories.shape[1]) * is_usual
        places = max(int(spans.max()), 1)
        chosen = np.argsort(-spans, kind="stable")[: min(SAMPLED_PLACES // places, 500)]
        sample = np.empty((len(chosen), places))
        _unwind(records[chosen], self.histories[chosen], sample)
        seasons = find_seasons(sample[is_usual[chosen]], self.fleet[USUAL_STEP])
        for season, period in enumerate(seasons):
            if abs(period - self.fleet[PERIODS + season]) > 0.05 * period:
                self._forget(season)
            self.fleet[PERIODS + season] = period

    def check(self, horizon: int) -> None:
        """For a state that was just loaded. The kernels check their indices themselves."""
        size, arrays = len(self.records), (self.records, self.histories, self.lanes, self.judged)
        found = [(array.shape, array.dtype) for array in arrays]
        if not (
            (not size or found == self._layout(size, horizon))
            and len(self.table) == len(self.names) <= size
            and self.histories.shape[1] > 0
            and (self.fleet.shape, self.fleet.dtype) == ((FLEET,), float)
        ):
            raise MisfitError("has series that contradict each other")

    def _forget(self, season: int) -> None:
        opinions = PLAINS + season * SEASONALS + np.arange(SEASONALS)
        averages = PROFILES + 3 * season + np.arange(3)
        self.fleet[SHARES + opinions], self.fleet[TRIALS + opinions] = UNTRIED, 0
        self.judged[:, :, opinions] = nan
        self.records[:, LOSSES + opinions] = self.records[:, BLEND_LOSSES + opinions] = 0
        self.records[:, AVERAGES + averages] = self.records[:, BEFORE + averages] = 0

    def _layout(
        self, size: int, horizon: int, places: int | None = None
    ) -> list[tuple[tuple[int, ...], type]]:
        return [
            ((size, RECORD), np.float64),
            ((size, self.histories.shape[1] if places is None else places), np.float64),
            ((size, horizon, LANE), np.float64),
            ((size, min(horizon, MOST_JUDGED), NAIVES), np.float32),
        ]

    def _move_histories(self, places: int) -> None:
        old, places = self.histories, min(places, self.most_places())
        self.histories = np.zeros((len(self.records), places))
        _unwind(self.records[: len(old)], old, self.histories[: len(old)])
        self.records[:, HEAD] = places - 1


def _zeros(layout: list[tuple[tuple[int, ...], type]]) -> list[np.ndarray]:
    return [np.zeros(shape, dtype) for shape, dtype in layout]


def most_series(horizon: int) -> int:
    return min(MOST_SERIES, MOST_LANES // horizon)


@checked_kernel
def _unwind(records: DoubleMatrix, histories: DoubleMatrix, unwound: DoubleMatrix) -> None:
    """Write the latest places of each, the oldest first."""
    for entry in range(len(records)):
        own, history = records[entry], histories[entry]
        for place in range(unwound.shape[1]):
            unwound[entry, -1 - place] = back(own, history, float(place))
