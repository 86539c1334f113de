"""A member with one threshold on one column. It holds when the other columns stray far."""

import numpy as np
from numpy import float32

from driftline.kernels import Indices, Matrices, Matrix, Single, Vector, kernel
from driftline.learners.committee import replay
from driftline.learners.committee.inputs import VIEWS, Batch, Scaler
from driftline.learners.committee.matmul import matmul
from driftline.learners.committee.member import Members
from driftline.learners.committee.pace import Pace
from driftline.learners.estimator import Arrays, Shape

ROWS = 256
COLUMNS = 8
"""Each fit tries this many: the last one chosen, and a run of the others."""


@kernel
def _vote(
    rows: Matrix, index: int, median: Single, cut: Single, sides: Matrix, out: Matrix
) -> None:
    for i in range(len(rows)):
        value = median if np.isnan(rows[i, index]) else rows[i, index]
        for c in range(out.shape[1]):
            out[i, c] = sides[int(value > cut), c]


@kernel
def best_split(values: Matrix, order: Indices, target: Vector) -> tuple[int, float]:
    """The one of [columns, rows], and its cut, that leave the least squared error.

    `order` is each column's argsort, one after another.
    """
    columns, rows = values.shape
    total, most, best, cut = 0.0, -1.0, 0, values[0, 0]
    for i in range(rows):
        total += target[i]
    for column in range(columns):
        ranked, left = order[column * rows : (column + 1) * rows], 0.0
        for below in range(1, rows):
            left += target[ranked[below - 1]]
            lower, upper = values[column, ranked[below - 1]], values[column, ranked[below]]
            gain = left**2 / below + (total - left) ** 2 / (rows - below)
            if gain > most and upper > lower:
                most, best, cut = gain, column, (lower + upper) / float32(2)
    return best, cut


class Threshold(Members):
    """A decision stump, fitted anew each time to rows spread over the whole replay buffer."""

    names = ("threshold",)

    def init(self, shape: Shape) -> Arrays:
        return {
            "threshold.column": np.zeros(1, np.int64),
            "threshold.cut": np.zeros(1, float32),
            "threshold.sides": np.zeros((2, shape.outputs), float32),
        }

    def vote(self, state: Arrays, scaler: Scaler, batch: Batch, votes: Matrices) -> None:
        index, cut = VIEWS * state["threshold.column"].item(), state["threshold.cut"][0]
        median = state["bulk.median"][index]
        _vote(batch.rows, index, median, cut, state["threshold.sides"], votes[0])

    def learn(self, state: Arrays, scaler: Scaler, pace: Pace) -> None:
        """Choose the cut that best explains the commonest class, or the number."""
        if pace is not Pace.REFIT:
            return
        (at, labels), tried = replay.spread_out(state, ROWS), self._candidates(state)
        values = state["replay.rows"].take(at * len(state["bulk.median"]) + VIEWS * tried[:, None])
        values = np.where(np.isnan(values), state["bulk.median"][VIEWS * tried, None], values)
        targets = scaler.targets(labels)
        totals = targets.sum(0)
        best, cut = best_split(values, values.argsort().ravel(), targets[:, totals.argmax()].copy())
        state["threshold.column"][0], state["threshold.cut"][0] = tried[best], cut
        above = values[best] > cut
        sides = np.array([~above, above], float32)
        # One row of the mean on each side, for a side that has no rows.
        means = (matmul(sides, targets) + totals / ROWS) / (sides.sum(1, keepdims=True) + 1)
        state["threshold.sides"][:, : len(totals)] = means

    def _candidates(self, state: Arrays) -> np.ndarray:
        columns = len(state["bulk.median"]) // VIEWS
        first = int(replay.jitter(state, 1) * columns)
        others = [(first + n) % columns for n in range(min(COLUMNS - 1, columns))]
        return np.array([state["threshold.column"].item(), *others])
