"""A user's own learner, as the docs show it. Tests that need any quick model use it."""

from dataclasses import dataclass

import torch

from driftline import Batch, Learner, Shape, State


class Linear(Learner):
    @dataclass(frozen=True)
    class Options:
        rate: float = 0.5

    def init(self, shape: Shape) -> State:
        return {
            "weights": torch.zeros(1, shape.columns, shape.outputs),
            "bias": torch.zeros(1, 1, shape.outputs),
        }

    def predict(self, state: State, batch: Batch) -> torch.Tensor:
        x = batch.scaled(batch.values).flatten(2)
        return self.activate(x @ state["weights"] + state["bias"], batch)

    def learn(self, state: State, batch: Batch) -> None:
        x = batch.scaled(batch.values).flatten(2)
        rate = self.options.rate / x.shape[1] / x.shape[2] ** 0.5
        for _ in range(5):
            error = self.predict(state, batch) - self.targets(batch.labels, batch)
            state["weights"] -= rate * x.mT @ error
            state["bias"] -= rate * error.sum(1, keepdim=True)
