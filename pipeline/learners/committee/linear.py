"""A linear member for regression: on a smooth series, nets are too coarse to beat "no change"."""

import numpy as np
from numpy import float32

from driftline.kernels import Matrices, Matrix
from driftline.learners.committee import replay
from driftline.learners.committee.inputs import VIEWS, WITH_CONTEXT, Batch, Scaler
from driftline.learners.committee.matmul import matmul
from driftline.learners.committee.member import Members
from driftline.learners.committee.pace import Pace
from driftline.learners.committee.whitening import (
    blank_preconditioner,
    fit_preconditioner,
    multiply_blocks,
)
from driftline.learners.estimator import Arrays, Shape

ROWS = 1_000
FADING = np.sqrt(np.exp(np.arange(ROWS) / -400)).astype(float32)
"""The square root of a row's weight, by its age."""
DAMPING = 1e-3
RIDGE = 10.0
"""The penalty on the weights, as a multiple of the mean squared error."""
STEPS = 3


class Linear(Members):
    """Ridge regression on the latest rows, continued from the last window's weights."""

    names = ("linear",)
    wage = 0.001

    def init(self, shape: Shape) -> Arrays:
        return {"linear.weights": np.zeros((1 + VIEWS * shape.columns, 1), float32)}

    def vote(self, state: Arrays, scaler: Scaler, batch: Batch, votes: Matrices) -> None:
        votes[0] = matmul(_with_bias(batch.standardised).T, state["linear.weights"])

    def learn(self, state: Arrays, scaler: Scaler, pace: Pace) -> None:
        """Whitened steps, each as long as is best. A direct solution is cubic in the columns."""
        (at, labels), weights = replay.latest(state, ROWS), state["linear.weights"]
        shares = FADING[: len(at)] * ~np.isnan(labels)
        x = _with_bias(scaler.standardised(state["replay.rows"], at, WITH_CONTEXT))
        x *= shares
        targets, count = scaler.targets(labels) * shares[:, None], _dot(shares, shares) + 1e-3
        fit_preconditioner(preconditioner := blank_preconditioner(len(x)), x, DAMPING)
        for _ in range(STEPS):
            error = targets - matmul(weights.T, x).T
            ridge = RIDGE * _dot(error, error) / count
            slope = matmul(x, error) - ridge * weights
            direction = multiply_blocks(preconditioner, slope)
            change = matmul(direction.T, x)
            curvature = _dot(change, change) + ridge * _dot(direction, direction)
            weights += direction * (_dot(slope, direction) / (curvature + 1e-12))


def _with_bias(x: Matrix) -> Matrix:
    return np.concatenate([np.ones((1, x.shape[1]), float32), x])


def _dot(a: np.ndarray, b: np.ndarray) -> float32:
    return (a * b).sum()
