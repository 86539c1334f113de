"""Turns the members' votes into one prediction, in two stages.

The first averages the votes, with shares that follow each member's recent squared error. It moves
within a window or two. The second is a regression of the label on that average and on the votes,
in logarithms for classes. It calibrates, and it lets members that know different things add up.
"""

import torch
from torch import Tensor

from pipeline.learners.committee_memory import activate, blend, labelled
from pipeline.learners.committee_whitening import inverse_root, level
from pipeline.learners.interface import Batch, Learner, State

SHARPNESS = 5.0
LOSS_KEPT = 0.6
EVIDENCE_KEPT = 0.95
PRIOR = 120.0
"""How firmly the second stage holds to its starting weights, in about rows of evidence."""
TRUST = 0.7
"""The average's starting weight, for classes. The members share the rest."""
DOUBT = 0.01
"""Probability spread over the classes before taking logarithms, so that no vote is a veto."""
LEAST_BRIER = 0.01
LEAST_SQUARED_ERROR = 1e-8
TEMPERING = 3.0
"""A number's errors are seldom independent, so count this many rows as one."""


class Mixer:
    def __init__(self, learner: Learner) -> None:
        self.learner, members, setup = learner, learner.members, learner.setup
        hundreds = setup.window / 100
        self.loss_kept, self.evidence_kept = LOSS_KEPT**hundreds, EVIDENCE_KEPT**hundreds
        self.least_loss = LEAST_SQUARED_ERROR if setup.regression else LEAST_BRIER
        trust = 1.0 if setup.regression else TRUST
        start = [(1 - trust) / members] * members + [trust]
        self.start = torch.tensor(start, device=setup.device)

    def init(self) -> State:
        members = self.learner.members
        terms = members + 1
        return {
            "losses": torch.zeros(1, members),
            "shares": torch.full((1, members), 1 / members),
            "curvature": torch.zeros(1, terms, terms),
            "evidence": torch.zeros(1, 1, terms),
            "correction": torch.zeros(1, 1, terms),
        }

    def mix(self, state: State, batch: Batch, votes: Tensor) -> Tensor:
        """[streams, outputs, rows]"""
        return self._pool(state, batch, self._terms(state, batch, votes))

    def learn(self, state: State, batch: Batch, votes: Tensor) -> None:
        """Judge votes that were cast before the members saw these labels."""
        _, targets, known = labelled(self.learner, batch)
        # In the first window the members know nothing, and their votes are blank.
        targets, known = targets[:, None], (known * (state["seen"] > 0)[..., None])[:, None]
        terms = self._terms(state, batch, votes)
        pooled = self._pool(state, batch, terms)[:, None]
        losses = (votes - targets).square_().mul_(known).sum((2, 3)) / votes.shape[3]
        least = blend(state["losses"], losses, 1 - self.loss_kept).amin(1, True) + self.least_loss
        state["shares"].copy_((state["losses"] / least).clamp_(max=10).mul_(-SHARPNESS).softmax(1))
        if self.learner.setup.regression:
            # Huber's weights, in units of the best member's error.
            unit = least.sqrt().view(-1, 1, 1, 1)
            weights = known / (TEMPERING * unit * (targets - pooled).abs_().maximum(unit / 2))
            pulls = weights * (targets - pooled)
        else:
            terms -= (terms * pooled).sum(2, keepdim=True)
            # Counting the true class keeps a step short where the pool was sure and wrong.
            weights, pulls = known * (pooled + targets) / 2, known * targets
        curvature = (terms * weights).flatten(2).bmm(terms.flatten(2).mT)
        self._correct(state, (terms * pulls).sum((2, 3))[:, None], curvature)

    def _correct(self, state: State, slope: Tensor, curvature: Tensor) -> None:
        """Go to the minimum of all windows' losses, each as a quadratic and discounted by age."""
        evidence = slope.baddbmm_(state["correction"], curvature)
        state["evidence"].mul_(self.evidence_kept).add_(evidence)
        total = state["curvature"].mul_(self.evidence_kept).add_(curvature)
        # The second term keeps the matrix positive in float32, however alike the members are.
        half = inverse_root(total, PRIOR + 1e-4 * level(total))
        state["correction"].copy_(state["evidence"].bmm(half).bmm(half.mT))

    def _terms(self, state: State, batch: Batch, votes: Tensor) -> Tensor:
        """What the second stage weighs: a term for each member, and then the average's."""
        average = (votes * state["shares"][..., None, None]).sum(1, keepdim=True)
        if self.learner.setup.regression:
            return torch.cat([votes - average, average], 1)
        classes = (batch.padding == 0).sum(2)[..., None, None]
        return torch.cat([votes, average], 1).add_(DOUBT / classes).log_()

    def _pool(self, state: State, batch: Batch, terms: Tensor) -> Tensor:
        weights = (state["correction"] + self.start).mT[..., None]
        return activate(self.learner, (terms * weights).sum(1), batch)
