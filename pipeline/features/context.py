"""Each value's distance from moving averages of the rows before it."""

from dataclasses import dataclass
from math import isnan, nan

import numpy as np

from driftline.examples import BLOCK, widen
from driftline.features.scaling import FAR, Moments
from driftline.kernels import DoubleMatrices, DoubleMatrix, Doubles, checked_kernel
from driftline.learners.estimator import CONTEXT_RATES
from driftline.storage.fields import stored

GROWTH = (1 - np.array(CONTEXT_RATES)) ** -np.arange(1, BLOCK + 1)[:, None]
"""[position in the block, rates]. Weighting later rows up is the same as letting earlier ones
fade, and leaves the sums alone where a value is missing."""
ROUNDING = 1e-13
"""A smaller distance, as a share of the value, is only a constant's rounding error."""
LEAST_WEIGHT = 1e-100


@dataclass
class Context:
    sums: np.ndarray = stored("sums", lambda: np.empty((2, len(CONTEXT_RATES), 0)))
    """[2, rates, slots]: the weighted values, and their weights."""

    def look(self, values: np.ndarray) -> np.ndarray:
        """[rows, views, slots], with each row as if it were the next. Changes nothing."""
        views = np.empty((len(values), 1 + len(CONTEXT_RATES), values.shape[1]))
        sums = widen(self.sums, values.shape[1], 0.0)
        for row in range(len(values)):
            _look(values[row], sums, views[row])
        return views

    def record(self, values: np.ndarray, position: int, moments: Moments) -> np.ndarray:
        """Look at each row in turn, and add it. They start at `position` in their block."""
        views = np.empty((len(values), 1 + len(CONTEXT_RATES), width := values.shape[1]))
        self.sums = widen(self.sums, width, 0.0)
        _follow(values, GROWTH[position:], *moments.of_values(width), self.sums, views)
        return views

    def close_block(self, moments: Moments) -> None:
        """Rescale for the next block, and forget averages that an early wild value spoiled."""
        _restart(self.sums, GROWTH[-1], *moments.of_values(self.sums.shape[2]))


@checked_kernel
def _average(total: float, weight: float) -> float:
    return total / weight if weight > LEAST_WEIGHT else nan


@checked_kernel
def _look(values: Doubles, sums: DoubleMatrices, views: DoubleMatrix) -> None:
    for slot in range(len(values)):
        views[0, slot] = values[slot]
    for rate in range(sums.shape[1]):
        for slot in range(len(values)):
            distance = values[slot] - _average(sums[0, rate, slot], sums[1, rate, slot])
            views[1 + rate, slot] = 0 if abs(distance) <= ROUNDING * abs(values[slot]) else distance


@checked_kernel
def _follow(
    values: DoubleMatrix,
    growth: DoubleMatrix,
    centre: Doubles,
    spread: Doubles,
    sums: DoubleMatrices,
    views: DoubleMatrices,
) -> None:
    for row in range(len(values)):
        _look(values[row], sums, views[row])
        for slot in range(values.shape[1]):
            value = values[row, slot]
            is_far = spread[slot] > 0 and abs(value - centre[slot]) > FAR * spread[slot]
            if not (isnan(value) or is_far):
                for rate in range(sums.shape[1]):
                    sums[0, rate, slot] += value * growth[row, rate]
                    sums[1, rate, slot] += growth[row, rate]


@checked_kernel
def _restart(sums: DoubleMatrices, growth: Doubles, centre: Doubles, spread: Doubles) -> None:
    for rate in range(sums.shape[1]):
        for slot in range(sums.shape[2]):
            average = _average(sums[0, rate, slot], sums[1, rate, slot])
            is_far = spread[slot] > 0 and abs(average - centre[slot]) > FAR * spread[slot]
            for part in range(2):
                sums[part, rate, slot] = 0 if is_far else sums[part, rate, slot] / growth[rate]
