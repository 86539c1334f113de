"""Each value's distance from moving averages of the rows before it."""

from dataclasses import dataclass, field

import numpy as np

from pipeline.core.examples import BLOCK, widen
from pipeline.core.scaling import FAR, Moments
from pipeline.learners.estimator import CONTEXT_RATES

# Weighting later rows up, where an average would weight earlier ones down, makes the recurrence
# a cumulative sum. That is quick, and rounds the same however the rows are split.
GROWTH = (1 - np.array(CONTEXT_RATES)[:, None]) ** -np.arange(1, BLOCK + 1)[:, None, None, None]


@dataclass
class Context:
    sums: np.ndarray = field(default_factory=lambda: np.empty((2, len(CONTEXT_RATES), 0)))
    """[2, rates, columns]: the weighted values, and their weights."""

    def views(self, values: np.ndarray, position: int, moments: Moments) -> np.ndarray:
        """[rows, views, columns] for [rows, columns] that start at `position` in their block."""
        counted = ~(np.isnan(values) | moments.beyond(values, FAR))
        sums = np.empty((1 + len(values), 2, len(CONTEXT_RATES), values.shape[-1]))
        sums[0] = widen(self.sums, values.shape[-1], 0.0)
        sums[1:, 0], sums[1:, 1] = np.where(counted, values, 0)[:, None], counted[:, None]
        sums[1:] *= GROWTH[position : position + len(values)]
        pairs = sums.reshape(len(sums), -1).view(complex)  # numpy then adds two at a time.
        pairs.cumsum(0, out=pairs)
        self.sums = sums[-1].copy()
        values = values[:, None]
        distance = values - _averages(sums[:-1, 0], sums[:-1, 1])
        distance[np.abs(distance) <= 1e-13 * np.abs(values)] = 0  # A constant's rounding error.
        return np.concatenate([values, distance], 1)

    def close_block(self, moments: Moments) -> None:
        """Rescale for the next block, and forget averages that an early wild value spoiled."""
        spoiled = moments.beyond(_averages(*self.sums), FAR)
        self.sums = np.where(spoiled, 0, self.sums / GROWTH[-1])


def _averages(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return sums / np.where(weights > 1e-100, weights, np.nan)
