"""A member with one threshold on one column. It holds when the other columns stray far."""

import numpy as np
from numpy import float32

from pipeline.kernels import Matrices, Matrix, Vector
from pipeline.learners.committee import replay
from pipeline.learners.committee.inputs import VIEWS, Scaler
from pipeline.learners.committee.matmul import matmul
from pipeline.learners.committee.member import Members
from pipeline.learners.estimator import Arrays, Shape

ROWS = 256
COLUMNS = 8
"""Each fit tries this many: the last one chosen, and a run of the others."""


class Threshold(Members):
    """A decision stump, fitted anew each time to rows spread over the whole replay buffer."""

    names = ("threshold",)

    def init(self, shape: Shape) -> Arrays:
        return {
            "threshold.column": np.zeros(1, np.int64),
            "threshold.cut": np.zeros(1, float32),
            "threshold.sides": np.zeros((2, shape.outputs), float32),
        }

    def vote(self, state: Arrays, scaler: Scaler, rows: Matrix, votes: Matrices) -> None:
        index = VIEWS * state["threshold.column"].item()
        values, cut = rows[:, index], state["threshold.cut"]
        above = np.where(np.isnan(values), state["bulk.median"][index], values) > cut
        votes[0] = state["threshold.sides"][:, : votes.shape[2]].take(above, 0)

    def learn(self, state: Arrays, scaler: Scaler) -> None:
        """Choose the cut that best explains the commonest class, or the number."""
        at, tried = replay.spread_out(state, ROWS), self._candidates(state)
        values = state["replay.rows"][at, VIEWS * tried[:, None]]
        values = np.where(np.isnan(values), state["bulk.median"][VIEWS * tried, None], values)
        targets = scaler.targets(state["replay.labels"][at])
        totals = targets.sum(0)
        best, cut = _best_split(values, targets[:, totals.argmax()])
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


def _best_split(values: Matrix, target: Vector) -> tuple[int, float32]:
    """The one of [columns, rows], and its cut, that leave the least squared error."""
    order = values.argsort()
    ordered, sums = np.sort(values), target[order].cumsum(1, dtype=float)
    left, right, below = sums[:, :-1], sums[:, -1:] - sums[:, :-1], np.arange(1, len(target))
    gain = left**2 / below + right**2 / below[::-1]
    lower, upper = ordered[:, :-1], ordered[:, 1:]
    column, place = divmod(int((gain * (upper > lower)).argmax()), len(below))
    return column, (lower[column, place] + upper[column, place]) / 2
