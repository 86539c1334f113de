"""What is kept of a signal's block of rows. A signal is the mean of some quantity over a block."""

from math import isnan

import numpy as np

from driftline.examples import BLOCK
from driftline.kernels import DoubleMatrix, kernel

SEEN, MEAN, OWN, CLUMPING = range(4)
"""A block's summary: whether the signal was seen; its mean; that mean's variance, were the rows
independent; and how many times more runs of rows vary than they then would."""
LEAST_VALUES = 5
RUNS = 5


def summarise(quantities: np.ndarray) -> np.ndarray:
    """Turn a block's [rows, kinds, slots], with NaN where missing, into [4, kinds, slots]."""
    signals = quantities.reshape(BLOCK, -1)
    summary = np.empty((4, signals.shape[1]))
    _summarise(signals, np.zeros((RUNS + 2, signals.shape[1])), summary)
    return summary.reshape(4, *quantities.shape[1:])


@kernel
def _summarise(signals: DoubleMatrix, sums: DoubleMatrix, summary: DoubleMatrix) -> None:
    """`sums` takes the total of each run of rows, then the count, and the sum of squares."""
    counts, squares = sums[RUNS], sums[RUNS + 1]
    for row in range(BLOCK):
        run = sums[row * RUNS // BLOCK]
        for signal in range(len(run)):
            is_missing = isnan(signals[row, signal])
            value = 0.0 if is_missing else signals[row, signal]
            run[signal] += value
            counts[signal] += 0.0 if is_missing else 1.0
            squares[signal] += value * value
    for signal in range(len(counts)):
        count, total, between_runs = counts[signal], 0.0, 0.0
        for n in range(RUNS):
            total += sums[n, signal]
        for n in range(RUNS):
            between_runs += (sums[n, signal] - total / RUNS) ** 2 * (RUNS / BLOCK / (RUNS - 1))
        between_rows = (squares[signal] - total**2 / BLOCK) / (BLOCK - 1)
        clumping = between_runs / between_rows if between_rows > 0 else 1.0
        mean, is_seen = total / count, count >= LEAST_VALUES
        own = max(squares[signal] / count - mean**2, 0.0) / (count - 1)
        summary[SEEN, signal], summary[MEAN, signal] = is_seen, mean if is_seen else 0
        summary[OWN, signal] = own if is_seen else 0
        summary[CLUMPING, signal] = min(clumping, float(BLOCK)) if is_seen else 0
