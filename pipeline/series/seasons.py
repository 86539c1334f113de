"""Finds a fleet's seasons: from the calendar where its rows have times, and from its values."""

import numpy as np

from driftline.series.layout import SEASONS
from driftline.series.timing import DAY, HOUR, MONTH, WEEK

FEWEST_CYCLES = 2.2
"""A season is found from the values once they span this many."""


def find_seasons(histories: np.ndarray, step: float) -> list[float]:
    """SEASONS lengths in steps, with 0 for none. `histories` is [series, places], oldest first."""
    lengths = [DAY, WEEK] if step < 0.6 * DAY else [WEEK, 52 * WEEK]
    lengths = [12 * MONTH] if step > 0.9 * MONTH else lengths
    seasons = [length / step for length in lengths if length / step > 1.5]
    for period in [*_from_values(histories), HOUR / step]:
        if period > 1.5 and all(abs(period - known) > 0.02 * known + 0.5 for known in seasons):
            seasons.append(float(period))
    return [*seasons, *[0.0] * SEASONS][:SEASONS]


def _from_values(histories: np.ndarray) -> list[int]:
    """A season is a lag at which values differ less than at the lags around it. A longer one is
    sought among its multiples."""
    spread, pairs = _variogram(histories)
    if not (first := _dip(spread, pairs)):
        return []
    multiple = _dip(spread[::first], pairs[::first])
    return [first, first * multiple] if multiple else [first]


def _variogram(histories: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each lag: the log of the differences' variance, averaged over series, and their count."""
    is_known = ~np.isnan(histories)
    histories = histories[is_known.sum(1) >= 8]
    if not len(histories):
        return np.zeros(1), np.zeros(1)
    low, middle, high = np.nanquantile(histories, [0.01, 0.5, 0.99], axis=1, keepdims=True)
    values = ((histories.clip(low, high) - middle) / np.where(high > low, high - low, 1))[
        (high > low).ravel()
    ]
    size, lags = 2 * values.shape[1], int(values.shape[1] / FEWEST_CYCLES * 1.2) + 2
    parts = ~np.isnan(values), np.nan_to_num(values), np.nan_to_num(values) ** 2
    known, plain, squared = (np.fft.rfft(part, size) for part in parts)

    def lagged(products: np.ndarray) -> np.ndarray:
        return np.fft.irfft(products, size)[:, :lags]

    pairs = lagged(known * known.conj()).round()
    sums = lagged(plain * known.conj() - known * plain.conj())
    squares = lagged(squared * known.conj() + known * squared.conj() - 2 * plain * plain.conj())
    pairs[pairs < 6] = 0
    count = np.maximum(pairs, 1)
    logs = np.log(np.maximum(squares / count - (sums / count) ** 2, 0) + 1e-9)
    logs -= (logs * pairs)[:, 1:].sum(1, keepdims=True) / (pairs[:, 1:].sum(1, keepdims=True) + 1)
    return (logs * pairs).sum(0) / np.maximum(pairs.sum(0), 1), pairs.sum(0)


def _dip(spread: np.ndarray, pairs: np.ndarray) -> int:
    """The shortest lag whose dip is about as deep as any, and deeper than chance. 0 for none."""
    lags = np.arange(2, len(spread) - 1)
    lags = lags[(spread[lags] < spread[lags - 1]) & (spread[lags] <= spread[lags + 1])]
    sums = np.concatenate([[0], spread.cumsum()])
    starts, stops = (lags + 1) // 2, np.minimum(lags + lags // 2 + 1, len(spread))
    before = (sums[lags] - sums[starts]) / (lags - starts)
    after = (sums[stops] - sums[lags + 1]) / (stops - lags - 1)
    depths = np.minimum(before, after) - spread[lags]
    is_clear = depths > 0.03 + 4 / np.sqrt(pairs[lags] + 1e-9)
    if not is_clear.any():
        return 0
    first = lags[is_clear & (depths >= 0.5 * depths[is_clear].max())][0]
    # Noise can move a broad dip's lowest point, but hardly those of all its multiples.
    near = range(max(first - first // 8, 2), min(first + first // 3 + 1, len(spread)))
    cycles = max(min((len(spread) - 1) // near[-1], 6), 1)
    return min(near, key=lambda lag: spread[lag : lag * cycles + 1 : lag].sum())
