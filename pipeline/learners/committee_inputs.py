"""What the committee's nets see: which remembered rows, and in what form.

The nets come in two pairs, one without context and one with it. A pair's steady net gets
standardised values. Its quick net gets squashed ones, and each row's age.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from pipeline.learners.committee_memory import jitter, recall, remembered, squashed
from pipeline.learners.interface import Batch, Learner, State

NETS = ("steady_net", "quick_net", "steady_context_net", "quick_context_net")
PAIR = 2
KNEES = (300.0, 70.0)
"""Rows up to these ages are drawn about equally often, and older ones in inverse to their age."""

# A row's stamps are the bias, then two inputs that rise with its age. Trained with them, a net can
# learn from old rows without taking them for today's rule. It predicts with the stamps of age 0.
STAMPS = 3
NEWEST_STAMPS = ((1.0, 0.0, 0.0), (1.0, -1.0, -0.6))
STAMP_RANGES = ((0.0, 0.0, 0.0), (0.0, 2.0, 2.0))
STAMP_HALF_AGES = (1.0, 200.0, 2_000.0)


class Lesson(NamedTuple):
    """Each net's own rows for a round of steps, as [streams * nets, …, rows]."""

    plain: Tensor
    context: Tensor
    targets: Tensor
    known: Tensor


class Inputs:
    def __init__(self, learner: Learner, batches: int, random: torch.Generator) -> None:
        self.learner, size, window = learner, learner.options.batch, learner.setup.window

        def table(rows: object) -> Tensor:
            return torch.tensor(rows, device=learner.setup.device)[..., None]

        self.knees = table([max(knee, min(KNEES) * window / 100) for knee in KNEES * 2])
        self.newest_stamps, self.stamp_ranges = table(NEWEST_STAMPS * 2), table(STAMP_RANGES * 2)
        self.stamp_half_ages = table(STAMP_HALF_AGES)
        offsets = torch.rand(len(NETS), batches, size, generator=random)
        # One draw from each stratum of ages, so that every step sees both old rows and new ones.
        self.draws = ((torch.arange(size) + offsets) / size).to(learner.setup.device)

    def of_new_rows(self, state: State, batch: Batch) -> list[Tensor]:
        """Each pair's inputs, as [streams * 2, inputs, rows]."""
        z = torch.stack([batch.scaled(batch.values), squashed(state, batch, batch.values)], 1)
        stamps = self.newest_stamps[:PAIR]
        return [_stamped(z[..., :: self.learner.views], stamps), _stamped(z, stamps)]

    def draw(self, state: State, batch: Batch, turn: int, batches: int) -> Lesson:
        count = remembered(state)[..., None]
        fractions = (self.draws[:, :batches].flatten(1) + jitter(state, turn)[..., None]).frac_()
        ages = fractions.mul_((count / self.knees + 1).log_()).exp_().sub_(1).mul_(self.knees)
        drawn = recall(self.learner, state, batch, ages.long().minimum(count - 1).flatten(1))
        oldness = ages[:, :, None] / (ages[:, :, None] + self.stamp_half_ages)
        stamps = self.newest_stamps + oldness * self.stamp_ranges
        values, xs = drawn.values.unflatten(1, ages.shape[1:]), []
        for first, every in (0, self.learner.views), (PAIR, 1):
            steady = _standardised(batch, values[:, first], every)
            quick = squashed(state, batch, values[:, first + 1], every)
            xs.append(_stamped(torch.stack([steady, quick], 1), stamps[:, first : first + PAIR]))
        targets, known = (
            part.unflatten(2, ages.shape[1:]).transpose(1, 2).flatten(0, 1) for part in drawn[1:]
        )
        return Lesson(xs[0], xs[1], targets, known)


def _standardised(batch: Batch, values: Tensor, every: int) -> Tensor:
    centre, spread = batch.centre[..., ::every], batch.spread[..., ::every]
    return batch._replace(centre=centre, spread=spread).scaled(values[..., ::every])


def _stamped(z: Tensor, stamps: Tensor) -> Tensor:
    """For a pair's [streams, 2, rows, values], and stamps whose last axes are [stamps, rows]."""
    return torch.cat([stamps.mT.expand(*z.shape[:-1], -1), z], -1).flatten(0, 1).mT
