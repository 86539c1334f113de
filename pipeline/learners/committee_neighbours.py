"""The members that vote with remembered labels: the most similar rows', and the latest rows'."""

from math import ceil

import torch
from torch import Tensor

from pipeline.learners.committee_memory import recall, squashed
from pipeline.learners.committee_nets import Nets
from pipeline.learners.committee_whitening import split, transform, whitener
from pipeline.learners.interface import Batch, Learner, Shape, State

METRIC_ROWS, METRIC_BLOCK = 300, 99
DAMPING = 0.1
AGEING = 0.3
"""A row's squared distance grows with this power of its age in windows."""
LABELS_KEPT = 0.98
LEARNED_SHARE = 0.5
"""Of the rows that can be neighbours, the latest share that are compared in the net's view too."""
NEAREST, FURTHEST, UNIT = 1e-3, 1e5, 10
"""Between these squared distances, in this unit, an eighth power fits a float32."""


class Neighbours:
    """Rows are compared in two spaces: whitened values, and a net's view of values and context."""

    def __init__(self, learner: Learner, nets: Nets) -> None:
        self.learner, self.nets, device = learner, nets, learner.setup.device
        self.names = ["neighbours", "learned_neighbours", "recent_labels"]
        ages = torch.arange(min(learner.options.neighbours, learner.memory))
        self.ages = ages.to(device)
        handicaps = (1 + ages / max(learner.setup.window, 100)) ** AGEING / UNIT
        self.handicaps = handicaps[:, None].to(device)
        self.fading = (LABELS_KEPT ** ages[:, None]).clamp_min(1e-12).to(device)

    def init(self, shape: Shape) -> State:
        blocks, _, block = split(torch.zeros(1, 1, shape.columns), METRIC_BLOCK).shape
        return {"metric": torch.eye(block).repeat(1, blocks, 1, 1)}

    def vote(self, state: State, batch: Batch) -> Tensor:
        rows = batch.values.shape[1]
        values, targets, known = recall(self.learner, state, batch, self.ages)
        values, ballots = torch.cat([batch.values, values], 1), torch.cat([targets, known], 1)
        plain = squashed(state, batch, values, every=self.learner.views)
        latest = squashed(state, batch, values[:, : rows + ceil(len(self.ages) * LEARNED_SHARE)])
        spaces = transform(plain, state["metric"].flatten(0, 1)), self.nets.project(state, latest)
        tallies = [ballots[..., : x.shape[1] - rows].bmm(self._pull(x, rows)) for x in spaces]
        recent = ballots.bmm(self.fading.expand(len(values), -1, -1))
        tally = torch.stack([*tallies, recent.expand(-1, -1, rows)], 1)
        return tally[:, :, :-1] / tally[:, :, -1:].clamp_min(1e-35)

    def learn(self, state: State, batch: Batch) -> None:
        """Whiten by what the labels leave unexplained: for classes, the within-class covariance."""
        values, targets, known = recall(self.learner, state, batch, self.ages[:METRIC_ROWS])
        z = squashed(state, batch, values, every=self.learner.views)
        z = (z - known.bmm(z) / known.sum(2, keepdim=True).clamp_min(1)) * known.mT
        effects = targets.bmm(z) / (targets.square().sum(2, keepdim=True) + 1e-3)
        metric = whitener(z - targets.mT.bmm(effects), DAMPING, METRIC_BLOCK)
        state["metric"].copy_(metric.unflatten(0, (len(z), -1)))

    def _pull(self, x: Tensor, rows: int) -> Tensor:
        """[streams, remembered, rows]: weights, for new rows followed by remembered ones in `x`.

        They fall steeply with distance, and so stand in for a top-k, which is slow on a CPU.
        """
        # Distances come from a difference of squares, which is exact only near the origin.
        x = x - x[:, rows : rows + 1]
        norms = (x * x).sum(2, keepdim=True)
        ones, new, old = torch.ones_like(norms), slice(rows), slice(rows, None)
        # One product gives the squared distances, each times its remembered row's handicap.
        left = torch.cat([x[:, old], ones[:, old], norms[:, old]], 2)
        right = torch.cat([x[:, new] * -2, norms[:, new] + NEAREST, ones[:, new]], 2)
        distance = (left * self.handicaps[: left.shape[1]]).bmm(right.mT)
        pull = distance.clamp_(NEAREST / UNIT, FURTHEST / UNIT).reciprocal_()
        return pull.mul_(pull).mul_(pull).mul_(pull)
