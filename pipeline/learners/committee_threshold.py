"""A member with one threshold on one column. It holds when the other columns stray far."""

import torch
from torch import Tensor

from pipeline.learners.committee_memory import jitter, recall, remembered
from pipeline.learners.interface import Batch, Learner, Shape, State

ROWS = 256
COLUMNS = 8
"""Each fit tries this many: the last one chosen, and a run of the others."""


class Threshold:
    """A decision stump, fitted anew each time to rows spread over the whole memory."""

    def __init__(self, learner: Learner) -> None:
        self.learner, self.names = learner, ["threshold"]
        counts = torch.arange(ROWS, device=learner.setup.device)
        self.fractions, self.below = counts / ROWS, counts[1:].float()

    def init(self, shape: Shape) -> State:
        return {
            "threshold_column": torch.zeros(1, 1, 1, dtype=torch.long),
            "threshold": torch.zeros(1, 1, 1),
            "sides": torch.zeros(1, shape.outputs, 2),
        }

    def vote(self, state: State, batch: Batch) -> Tensor:
        below, above = state["sides"].split(1, 2)
        return above.where(_is_above(state, self._columns(state, batch.values)), below)[:, None]

    def learn(self, state: State, batch: Batch) -> None:
        """Choose the cut that best explains the commonest class, or the number."""
        ages = ((self.fractions + jitter(state)).frac_() * remembered(state)).long()
        values, targets, _ = recall(self.learner, state, batch, ages)
        columns = self._columns(state, values)
        tried = self._candidates(state, columns.shape[1])
        ordered, order = columns.gather(1, tried.expand(-1, -1, ROWS)).sort(stable=True)
        target = targets.take_along_dim(targets.sum(2, keepdim=True).argmax(1, keepdim=True), 1)
        sums = target.expand_as(order).gather(2, order).cumsum(2)
        left, right = sums[..., :-1], sums[..., -1:] - sums[..., :-1]
        gain = left.square() / self.below + right.square() / (ROWS - self.below)
        lower, upper = ordered[..., :-1], ordered[..., 1:]
        best = (gain * (upper > lower)).flatten(1).argmax(1, keepdim=True)
        state["threshold_column"].copy_(tried.gather(1, best[..., None] // (ROWS - 1)))
        state["threshold"].copy_(((lower + upper) / 2).flatten(1).gather(1, best)[..., None])
        above = _is_above(state, columns).float()
        sides = torch.cat([1 - above, above], 1).mT
        # One row of the mean on each side, for a side that has no rows.
        totals = targets.bmm(sides) + targets.mean(2, keepdim=True)
        state["sides"].copy_(totals / (sides.sum(1, keepdim=True) + 1))

    def _candidates(self, state: State, columns: int) -> Tensor:
        """[streams, candidates, 1]"""
        first = (jitter(state, 1) * columns).long()
        others = (first + torch.arange(min(COLUMNS - 1, columns), device=first.device)) % columns
        return torch.cat([state["threshold_column"], others[..., None]], 1)

    def _columns(self, state: State, values: Tensor) -> Tensor:
        """[streams, columns, rows], without context, and with the median where one is missing."""
        values, median = (part[..., :: self.learner.views] for part in (values, state["median"]))
        return median.where(values.isnan(), values).mT.contiguous()


def _is_above(state: State, columns: Tensor) -> Tensor:
    return columns.take_along_dim(state["threshold_column"], 1) > state["threshold"]
