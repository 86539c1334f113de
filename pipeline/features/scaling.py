"""Each column's centre and spread, in a way that wild values cannot flatten."""

from dataclasses import dataclass
from math import inf, isnan, nan, sqrt

import numpy as np

from driftline.examples import widen
from driftline.kernels import DoubleMatrices, DoubleMatrix, Doubles, checked_kernel
from driftline.storage.fields import stored

FAR = 30.0
"""A value this many spreads from the rest of its block does not count towards the scale."""
WILD = 1e6
"""A learner gets no value as further than this many spreads from the centre."""
TINY = float(np.finfo(np.float32).tiny)
"""A smaller value that is not 0, and is unusual for its column, is stray bits, and missing."""
REMEMBERED = 20_000


def no_columns() -> np.ndarray:
    return np.empty((1, 0))


@dataclass
class Moments:
    """Running moments, as [views, columns]. View 0 is the values; the others are their context."""

    count: np.ndarray = stored("count", no_columns)
    centre: np.ndarray = stored("centre", no_columns)
    spread: np.ndarray = stored("spread", no_columns)

    def of_values(self, width: int) -> tuple[np.ndarray, np.ndarray]:
        """The centres and spreads of this many slots, without their context. NaN for a new slot."""
        return widen(self.centre[0], width), widen(self.spread[0], width)

    def drop_strays(self, values: np.ndarray) -> None:
        _drop_strays(values, *self.of_values(values.shape[1]))

    def including(self, values: np.ndarray) -> "Moments":
        """These moments with a block of [rows, views, columns] added."""
        moments = self.count, self.centre, self.spread
        shape = values.shape[1:]
        count, centre, spread = (np.zeros(shape) + widen(m, shape[1], 0.0) for m in moments)
        by_column = np.ascontiguousarray(values.transpose(2, 1, 0))
        _include(by_column, np.sort(by_column), count, centre, spread)
        return Moments(count, centre, spread)


@checked_kernel
def _drop_strays(values: DoubleMatrix, centre: Doubles, spread: Doubles) -> None:
    for row in range(len(values)):
        for column in range(values.shape[1]):
            value = values[row, column]
            if 0 < abs(value) < TINY and 0 < 2 * spread[column] < abs(value - centre[column]):
                values[row, column] = nan


@checked_kernel
def count_present(ordered: Doubles) -> int:
    """How many of these sorted values are not NaN, which is sorted last."""
    present = len(ordered)
    while present and isnan(ordered[present - 1]):
        present -= 1
    return present


@checked_kernel
def _middle(ordered: Doubles, centre: float, spread: float) -> tuple[float, float]:
    """A block's median and interquartile range. One with few values cannot vouch for them."""
    present = count_present(ordered)
    if not present or (present < 8 and spread != 0):
        return centre, 0.0
    last = present - 1
    low, high = ordered[int(0.25 * last + 0.5)], ordered[int(0.75 * last + 0.5)]
    return ordered[int(0.5 * last + 0.5)], high - low


@checked_kernel
def _least_step(values: Doubles, median: float) -> float:
    least = inf
    for row in range(len(values)):
        if 0 < abs(values[row] - median) < least:
            least = abs(values[row] - median)
    return least


@checked_kernel
def _include(
    values: DoubleMatrices,
    ordered: DoubleMatrices,
    count: DoubleMatrix,
    centre: DoubleMatrix,
    spread: DoubleMatrix,
) -> None:
    """Add to the moments those of [columns, views, rows] that are near their block's median."""
    for column in range(len(values)):
        flattened, largest = False, inf
        for view in range(values.shape[1]):
            at, block = (view, column), values[column, view]
            median, middle = _middle(ordered[column, view], centre[at], spread[at])
            # A long run of error codes did flatten this column: start it again. Its context cannot
            # tell, since that fades towards 0 whenever the column keeps still.
            if flattened or (view == 0 and 0 < middle * WILD < spread[at]):
                flattened, count[at], spread[at] = True, 0, 0
            reach = spread[at] if spread[at] > middle else middle
            if reach == 0:  # Such as a rare flag, whose size is its least step.
                reach = _least_step(block, median)
            added, total, squares = 0, 0.0, 0.0
            for row in range(len(block)):
                offset = block[row] - median
                if abs(offset) <= FAR * reach and abs(block[row]) <= largest:
                    added, total, squares = added + 1, total + offset, squares + offset * offset
            if view == 0:  # A context that is far larger than its values' spread is wild too.
                largest = FAR * reach
            if added:
                offset, share = total / added, added / (count[at] + added)
                variance, shift = squares / added - offset * offset, median + offset - centre[at]
                earlier = (1 - share) * (spread[at] * spread[at] + share * (shift * shift))
                spread[at] = sqrt(earlier + share * (variance if variance > 0 else 0))
                centre[at] = median + offset if share == 1 else centre[at] + share * shift
                count[at] = count[at] + added if count[at] + added < REMEMBERED else REMEMBERED
