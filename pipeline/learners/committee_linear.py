"""A linear member for regression: on a smooth series, nets are too coarse to beat "no change"."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from pipeline.learners.committee_memory import recall
from pipeline.learners.committee_whitening import preconditioner, transform
from pipeline.learners.interface import Batch, Learner, Shape, State

ROWS = 1_000
FADING_ROWS = 400
DAMPING = 1e-3
RIDGE = 10.0
"""The penalty on the weights, as a multiple of the mean squared error."""
STEPS = 3


class Linear:
    """Ridge regression on the latest rows, continued from the last window's weights."""

    def __init__(self, learner: Learner) -> None:
        self.learner, self.names = learner, ["linear"]
        ages = torch.arange(ROWS)
        self.ages = ages.to(learner.setup.device)
        self.fading = (ages / -FADING_ROWS).exp().sqrt().to(learner.setup.device)

    def init(self, shape: Shape) -> State:
        return {"linear": torch.zeros(1, 1, 1 + self.learner.views * shape.columns)}

    def vote(self, state: State, batch: Batch) -> Tensor:
        return state["linear"].bmm(_inputs(batch, batch.values).mT)[:, None]

    def learn(self, state: State, batch: Batch) -> None:
        """Whitened steps, each as long as is best. A direct solution is cubic in the columns."""
        values, targets, known = recall(self.learner, state, batch, self.ages)
        shares, weights = known * self.fading, state["linear"]
        x, targets = _inputs(batch, values) * shares.mT, targets * shares
        matrices, count = preconditioner(x, DAMPING), _dot(shares, shares) + 1e-3
        for _ in range(STEPS):
            error = targets - weights.bmm(x.mT)
            ridge = RIDGE * _dot(error, error) / count
            slope = error.bmm(x) - ridge * weights
            direction = transform(slope, matrices)
            change = direction.bmm(x.mT)
            curvature = _dot(change, change) + ridge * _dot(direction, direction)
            weights += direction * (_dot(slope, direction) / (curvature + 1e-12))


def _inputs(batch: Batch, values: Tensor) -> Tensor:
    return pad(batch.scaled(values), (1, 0), value=1.0)


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(2, keepdim=True)
