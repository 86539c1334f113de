"""The members that vote with remembered labels: the most similar rows', and the latest rows'."""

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
NEAREST, ABSENT = 1e-3, 1e9


class Neighbours:
    """Rows are compared in two spaces: whitened values, and a net's view of values and context."""

    def __init__(self, learner: Learner, nets: Nets) -> None:
        self.learner, self.nets, device = learner, nets, learner.setup.device
        self.names = ["neighbours", "learned_neighbours", "recent_labels"]
        ages = torch.arange(min(learner.options.neighbours, learner.memory))
        self.ages = ages.to(device)
        self.handicaps = ((1 + ages / max(learner.setup.window, 100)) ** AGEING)[:, None].to(device)
        self.fading = (LABELS_KEPT ** ages[:, None]).clamp_min(1e-12).to(device)

    def init(self, shape: Shape) -> State:
        blocks, _, block = split(torch.zeros(1, 1, shape.columns), METRIC_BLOCK).shape
        return {"metric": torch.eye(block).repeat(1, blocks, 1, 1)}

    def vote(self, state: State, batch: Batch) -> Tensor:
        rows = batch.values.shape[1]
        values, targets, known = recall(self.learner, state, batch, self.ages)
        z = squashed(state, batch, torch.cat([batch.values, values], 1))
        # Distances come from a difference of squares, which is exact only near the origin.
        z = z - z[:, rows : rows + 1]
        whitened = transform(z[..., :: self.learner.views], state["metric"].flatten(0, 1))
        ballots, absent = torch.cat([targets, known], 1), (1 - known) * ABSENT
        tallies = [
            ballots.bmm(self._pull(x, rows, absent).mT)
            for x in (whitened, self.nets.project(state, z))
        ]
        recent = ballots.bmm(self.fading.expand(len(z), -1, -1))
        tally = torch.stack([*tallies, recent.expand(-1, -1, rows)], 1)
        return tally[:, :, :-1] / tally[:, :, -1:].clamp_min(1e-30)

    def learn(self, state: State, batch: Batch) -> None:
        """Whiten by what the labels leave unexplained: for classes, the within-class covariance."""
        values, targets, known = recall(self.learner, state, batch, self.ages[:METRIC_ROWS])
        z = squashed(state, batch, values, every=self.learner.views)
        z = (z - known.bmm(z) / known.sum(2, keepdim=True).clamp_min(1)) * known.mT
        effects = targets.bmm(z) / (targets.square().sum(2, keepdim=True) + 1e-3)
        metric = whitener(z - targets.mT.bmm(effects), DAMPING, METRIC_BLOCK)
        state["metric"].copy_(metric.unflatten(0, (len(z), -1)))

    def _pull(self, x: Tensor, rows: int, absent: Tensor) -> Tensor:
        """[streams, rows, remembered]: weights, for new rows followed by remembered ones in `x`.

        They fall steeply with distance, and so stand in for a top-k, which is slow on a CPU.
        """
        norms = (x * x).sum(2, keepdim=True)
        ones, new, old = torch.ones_like(norms), slice(rows), slice(rows, None)
        # One product gives the squared distances, each times its remembered row's handicap.
        left = torch.cat([x[:, new] * -2, norms[:, new], ones[:, new]], 2)
        right = torch.cat([x[:, old], ones[:, old], norms[:, old] + absent.mT], 2) * self.handicaps
        distance = left.bmm(right.mT).clamp_min_(NEAREST * self.handicaps.mT)
        pull = (distance.amin(2, keepdim=True) / distance).clamp_min_(1e-4)
        return pull.mul_(pull).mul_(pull).mul_(pull)
