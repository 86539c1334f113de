"""Made-up batches, on which a learner's steps can be checked and timed without a stream."""

from math import nan

import torch

from driftline.learners.interface import Batch, Learner, Shape

MISSING = 0.05


def sample_batch(learner: Learner, shape: Shape, rows: int, seed: int, step: str) -> Batch:
    """For the step of that name. The first column tells much about the label."""
    random = torch.Generator().manual_seed(seed)

    def draw(*size: int) -> torch.Tensor:
        return torch.rand(1, *size, generator=random)

    values = 4 * draw(rows, learner.views, shape.columns) - 2
    labels = (values[:, :, 0, 0] + 2 + draw(rows)) / 5
    if not learner.setup.regression:
        labels = (labels * shape.outputs).floor().clamp(max=shape.outputs - 1)
    learning = step != "predict"
    return Batch(
        values=values.masked_fill(draw(*values.shape[1:]) < MISSING, nan),
        centre=draw(1, learner.views, shape.columns) / 10,
        spread=1 + draw(1, learner.views, shape.columns) / 10,
        labels=labels.masked_fill(draw(rows) < (MISSING if learning else 1), nan),
        label_centre=0.5 + draw(1, 1) / 100,
        label_spread=0.25 + draw(1, 1) / 100,
        padding=torch.zeros(1, 1, shape.outputs),
        votes=draw(rows, learner.members * learning, shape.outputs) * (2 / shape.outputs),
    )
