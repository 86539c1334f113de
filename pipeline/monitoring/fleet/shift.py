"""Finds a lasting shift in the level of most of a fleet's series.

Each series' latest values are compared with those one lag before: a few steps, a day, a week, and
each season. The fleet's move is the median of its series' changes. Weather and holidays move all
series together, so a move counts only if it is far beyond the fleet's own earlier ones at that lag.
"""

from dataclasses import dataclass
from math import isnan, nan
from typing import NamedTuple

import numpy as np

from driftline.kernels import DoubleMatrices, DoubleMatrix, Doubles, Indices, checked_kernel
from driftline.monitoring.fleet.runs import LEAST_STEP
from driftline.series.layout import AVERAGES, MOVES, PERIODS, SEASONS, USUAL_STEP
from driftline.series.store import SeriesStore
from driftline.series.timing import DAY, WEEK, back, median
from driftline.storage.fields import stored

WINDOW, LASTING = 9, 5
"""A series' change is the median over this many steps, so it must last for that many."""
LAGS, SAMPLE = 3 + SEASONS, 64
SPANS, RECENT_SPANS, LEAST_SPANS = 64, 2, 4
"""The largest move is kept for each of so many spans of time. The latest may be part of a shift."""
LEAST_SPAN, MOST_SPAN = 12, 400
"""In steps. Between these, a span is a quarter of a day."""
MARGIN, LEAST_MOVE = 2.0, 0.5
"""A shift is this many times the largest earlier move, and this many of the series' usual changes
from step to step."""
LISTED = 0.25
"""A series has shifted with the fleet if it has moved by this share of the fleet's move."""


class Shift(NamedTuple):
    entries: np.ndarray
    """The series that moved, most first."""
    before: float
    after: float
    """The sums of their recent values."""


@dataclass
class Shifts:
    rounds: int = stored("rounds", 0)
    """The fleet's steps at the last check."""
    span_began: int = stored("span_began", 0)
    alarmed: int | None = stored("alarmed")
    lags: np.ndarray = stored("lags", lambda: np.zeros(LAGS))
    largest: np.ndarray = stored("largest", lambda: np.full((SPANS, LAGS), nan))
    """The latest span is first."""

    def check(
        self, store: SeriesStore, entries: np.ndarray, rounds: int, age: float
    ) -> Shift | None:
        """`entries` are the series that are alive, and `age` is the oldest's, in seconds."""
        passed, self.rounds, step = rounds - self.rounds, rounds, store.fleet[USUAL_STEP]
        lags = self._choose_lags(store)
        sample = entries[:: -(-len(entries) // SAMPLE)].copy()
        moves = np.full((min(passed, 100), LAGS, len(sample)), nan)
        _changes(store.records, store.histories, sample, lags, moves)
        moves = _medians(moves)
        if self.alarmed is not None:  # The shift, or its end, is still among the earlier values.
            since = rounds - np.arange(len(moves))[:, None] - self.alarmed
            moves[since < 2 * (lags + WINDOW)] = nan
        earlier = self.largest[RECENT_SPANS:]
        is_known = (earlier >= 0).sum(0) >= LEAST_SPANS
        is_known &= not (LEAST_STEP <= step <= DAY and age < WEEK + DAY)
        limits = np.where(is_known, np.fmax(MARGIN * np.fmax.reduce(earlier), LEAST_MOVE), nan)
        if (excess := np.nan_to_num(abs(moves) / limits)).max() > 1:
            ago, lag = np.unravel_index(excess.argmax(), excess.shape)
            self.alarmed, self.largest[:RECENT_SPANS] = rounds, nan
            return _describe(store, entries, int(ago), lags[lag], float(moves[ago, lag]))
        self.largest[0] = np.fmax(self.largest[0], np.fmax.reduce(abs(moves)))
        if rounds - self.span_began >= np.fmin(np.fmax(DAY / 4 / step, LEAST_SPAN), MOST_SPAN):
            self.span_began, self.largest = rounds, np.vstack([[nan] * LAGS, self.largest[:-1]])
        return None

    def _choose_lags(self, store: SeriesStore) -> np.ndarray:
        """In steps, or 0 for none. A lag that has changed starts a new past."""
        step = store.fleet[USUAL_STEP]
        calendar = (DAY / step, WEEK / step) if step <= DAY else (0, 0)
        lags = np.array([WINDOW, *calendar, *store.fleet[PERIODS : PERIODS + SEASONS]])
        lags *= np.ceil(WINDOW / np.maximum(lags, 1e-9))
        self.largest[:, abs(lags - self.lags) > 0.5] = nan
        self.lags = lags
        return lags


def _medians(changes: np.ndarray) -> np.ndarray:
    """Over the last axis, where at least half are known. Of two, that which is nearer to zero."""
    ordered, known = np.sort(changes), (changes == changes).sum(-1, keepdims=True)
    low, high = (np.take_along_axis(ordered, at, -1) for at in ((known - 1) // 2, known // 2))
    return np.where(2 * known >= changes.shape[-1], np.clip(0, low, high), nan)[..., 0]


def _describe(store: SeriesStore, entries: np.ndarray, ago: int, lag: float, move: float) -> Shift:
    levels = np.zeros((len(entries), 2))
    _levels(store.records, store.histories, entries, ago, lag, levels)
    units = np.maximum(store.records[entries, AVERAGES + MOVES], 1e-100)
    shares = (levels[:, 1] - levels[:, 0]) / units / move
    order = np.argsort(-shares, kind="stable")[: (shares >= LISTED).sum()]
    return Shift(entries[order], *levels[order].sum(0).tolist())


@checked_kernel
def _changes(
    records: DoubleMatrix,
    histories: DoubleMatrix,
    entries: Indices,
    lags: Doubles,
    changes: DoubleMatrices,
) -> None:
    """[steps ago, lags, series], each in units of its series' usual change from step to step."""
    known = np.empty(WINDOW)
    for n in range(len(entries)):
        own, history = records[entries[n]], histories[entries[n]]
        for ago in range(len(changes)):
            for lag in range(len(lags)):
                count = 0
                for place in range(ago, ago + WINDOW if lags[lag] else 0):
                    known[count] = back(own, history, float(place))
                    known[count] -= back(own, history, place + lags[lag])
                    count += not isnan(known[count])
                if count >= LASTING and own[AVERAGES + MOVES] > 0:
                    changes[ago, lag, n] = median(known[:count]) / own[AVERAGES + MOVES]


@checked_kernel
def _levels(
    records: DoubleMatrix,
    histories: DoubleMatrix,
    entries: Indices,
    ago: int,
    lag: float,
    levels: DoubleMatrix,
) -> None:
    """Each series' mean of its latest values, after that of the values one lag before them."""
    for n in range(len(entries)):
        own, history, count = records[entries[n]], histories[entries[n]], 0
        for place in range(ago, ago + WINDOW):
            before, after = back(own, history, place + lag), back(own, history, float(place))
            if count < LASTING and not isnan(before + after):
                count += 1
                levels[n, 0] += (before - levels[n, 0]) / count
                levels[n, 1] += (after - levels[n, 1]) / count
