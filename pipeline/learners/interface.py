"""What a PyTorch learner is given, and what it must do. Its `Traits` are in estimator.py."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from driftline.learners.estimator import FEATURE_LIMIT, TARGET_LIMIT, Shape, Traits, embed

State = dict[str, Tensor]
"""All that a learner knows. Every tensor's first axis is the stream."""


class Batch(NamedTuple):
    """Rows in arrival order. Values and labels keep their units for life, so they can be stored."""

    values: Tensor
    """[streams, rows, views, columns]: NaN where missing or padding. Views after 0 are context."""
    centre: Tensor
    """[streams, 1, views, columns]"""
    spread: Tensor
    labels: Tensor
    """[streams, rows]: a class's index or a number, as a float. NaN where there is none."""
    label_centre: Tensor
    """[streams, 1, 1]"""
    label_spread: Tensor
    padding: Tensor
    """[streams, 1, outputs]: 0 for a known class and -1e9 for the rest, to add to logits."""
    votes: Tensor
    """[streams, rows, members, outputs]: for `learn`, how the members would vote on these rows."""

    def scaled(self, values: Tensor) -> Tensor:
        """Standardise this batch's values, or stored ones, with today's scale. Missing is 0."""
        z = (values - self.centre).div_(self.spread)
        return z.nan_to_num_(0.0).clamp_(-FEATURE_LIMIT, FEATURE_LIMIT)


@dataclass(frozen=True)
class Setup:
    regression: bool
    window: int
    seed: int
    device: torch.device


class Learner(Traits, ABC):
    """A way to learn. It holds constants only: whatever changes is in a `State`.

    `predict`, `learn` and `skim` may be captured once and replayed, so they must not read a value
    back from a tensor, draw from a random generator, or let one stream touch another.
    """

    recurrent: bool = False
    """Whether it calls PyTorch's recurrent layers, which can be neither stacked nor compiled."""

    def __init__(self, options: Any, setup: Setup) -> None:
        self.options, self.setup = options, setup

    @abstractmethod
    def init(self, shape: Shape) -> State:
        """A new state for one stream, on the CPU, from `setup.seed` alone."""

    @abstractmethod
    def predict(self, state: State, batch: Batch) -> Tensor:
        """[streams, rows, outputs]: probabilities, or standardised numbers. Changes nothing.

        With `members`, the last axis is `(1 + members) * outputs` long. A row's result may depend
        on the rows before it, but never on those after it.
        """

    @abstractmethod
    def learn(self, state: State, batch: Batch) -> Tensor | None:
        """Train on a window, changing the state's tensors in place.

        To be called again with the same batch, return a [streams] tensor that is true.
        """

    def may_skim(self, state: State) -> bool:
        """Whether `skim` will do for one stream's next window. It may read values back."""
        return False

    def skim(self, state: State, batch: Batch) -> Tensor | None:
        """A cheaper `learn`, under the same rules."""
        return self.learn(state, batch)

    def grow(self, state: State, old: Shape, new: Shape) -> State:
        """Move one stream's state, on the CPU, into more room."""
        return {name: embed(state[name], fresh) for name, fresh in self.init(new).items()}

    def gauges(self, state: State) -> dict[str, float]:
        """Figures about one stream's model, for its metrics."""
        return {}

    def targets(self, labels: Tensor, batch: Batch) -> Tensor:
        """[streams, rows, outputs]: what `predict` should give for these labels. Missing is 0."""
        if self.setup.regression:
            z = (labels[..., None] - batch.label_centre) / batch.label_spread
            return z.nan_to_num(0.0).clamp(-TARGET_LIMIT, TARGET_LIMIT)
        classes = torch.arange(batch.padding.shape[-1], device=labels.device)
        return (labels[..., None] == classes).float()

    def activate(self, logits: Tensor, batch: Batch) -> Tensor:
        """Turn a net's [streams, rows, outputs] into what `predict` returns."""
        return logits if self.setup.regression else (logits + batch.padding).softmax(-1)

    def loss(self, logits: Tensor, targets: Tensor, batch: Batch) -> Tensor:
        """[streams, rows]: cross-entropy, or half the squared error."""
        if self.setup.regression:
            return (logits - targets).square().sum(-1) / 2
        return -((logits + batch.padding).log_softmax(-1) * targets).sum(-1)
