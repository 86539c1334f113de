"""Gives a PyTorch `Learner` the numpy interface that the core uses."""

from functools import cached_property, lru_cache
from math import isfinite, nan
from weakref import WeakKeyDictionary

import numpy as np
import torch

from driftline.execution.runner import Runner
from driftline.learners.estimator import (
    Encoding,
    Estimator,
    Shape,
    StateFitError,
    Window,
    layout_of,
    to_numpy,
)
from driftline.learners.interface import Batch, State

MOST_PREDICTED = 100
"""The core hands over no more rows than this to predict, nor more than a window."""


class TorchAdapter(Estimator):
    """It pads every batch to a fixed size, since PyTorch's kernels round by their shapes."""

    looks_back = True

    def __init__(self, runner: Runner) -> None:
        self._runner, self._learner, learner = runner, runner.learner, runner.learner
        self.options, self.views, self.memory = learner.options, learner.views, learner.memory
        self.snug, self.members = learner.snug, learner.members
        self.first_window, self.sequential = learner.first_window, learner.sequential
        self._constants = WeakKeyDictionary[Encoding, dict[str, torch.Tensor]]()

    def init(self, shape: Shape) -> State:
        return self._placed(self._learner.init(shape))

    def restore(self, stored: dict[str, np.ndarray], shape: Shape) -> State:
        fresh = self._learner.init(shape)
        if layout_of(stored) != layout_of({name: to_numpy(t) for name, t in fresh.items()}):
            raise StateFitError("does not fit the learner's options")
        # Copied into PyTorch's own memory, since its kernels may round by alignment.
        tensors = {name: torch.tensor(array) for name, array in stored.items()}
        return self._placed({name: t.view(fresh[name].dtype) for name, t in tensors.items()})

    def grow(self, state: State, old: Shape, new: Shape) -> State:
        state = {name: tensor.cpu() for name, tensor in state.items()}
        return self._placed(self._learner.grow(state, old, new))

    def most_rows(self, columns: int) -> int:
        return self._learner.most_rows(columns)

    def predict(self, state: State, values: np.ndarray, encoding: Encoding) -> np.ndarray:
        size, shape = min(self._learner.setup.window, MOST_PREDICTED), encoding.shape
        blanks = _blanks(size, shape.outputs)
        batch = Batch(_padded(values, size, 0), **blanks, **self._constants_of(encoding))
        outputs = self._runner.predict(state, batch, shape.rows)[0, : len(values)]
        return outputs.reshape(len(values), -1, shape.outputs).swapaxes(0, 1)

    def learn(self, state: State, window: Window, encoding: Encoding) -> None:
        """Padding goes first, so that a sequence ends with its newest row."""
        shape, start = encoding.shape, -len(window.labels) % self._learner.setup.window
        size = start + len(window.labels)
        if self.members:
            votes = torch.zeros(1, size, self.members, shape.outputs)
            votes.numpy()[0, start:, :, : window.votes.shape[2]] = window.votes.swapaxes(0, 1)
        else:
            votes = _blanks(size, shape.outputs)["votes"]
        values, labels = _padded(window.values, size, start), _padded(window.labels, size, start)
        batch = Batch(values, labels=labels, votes=votes, **self._constants_of(encoding))
        self._runner.learn(state, batch, shape.rows)

    def not_finite(self, state: State) -> str | None:
        """Of the tensors that are finite in a new state. NaN pads the others."""
        names = self._finite_at_first
        if not names or isfinite(torch.cat([state[name].view(-1) for name in names]).sum()):
            return None
        # The sum is quicker, but it can overflow.
        return next((name for name in names if not state[name].isfinite().all()), None)

    def gauges(self, state: State) -> dict[str, float]:
        return self._learner.gauges(state)

    @cached_property
    def _finite_at_first(self) -> list[str]:
        outputs = 1 if self._learner.setup.regression else 2
        state = self._learner.init(Shape(2, outputs, min(256, self.memory)))
        return [name for name, t in state.items() if t.is_floating_point() and t.isfinite().all()]

    def _placed(self, state: State) -> State:
        device = self._learner.setup.device
        return {name: tensor.to(device).contiguous() for name, tensor in state.items()}

    def _constants_of(self, encoding: Encoding) -> dict[str, torch.Tensor]:
        if (constants := self._constants.get(encoding)) is None:
            unknown = np.arange(encoding.shape.outputs) >= max(encoding.classes, 1)
            arrays = {
                "centre": encoding.centre,
                "spread": encoding.spread,
                "label_centre": encoding.label_centre.reshape(1),
                "label_spread": encoding.label_spread.reshape(1),
                "padding": -1e9 * unknown,
            }
            constants = {name: _padded(array[None], 1, 0) for name, array in arrays.items()}
            self._constants[encoding] = constants
        return constants


@lru_cache(64)
def _blanks(rows: int, outputs: int) -> dict[str, torch.Tensor]:
    return {"labels": torch.full((1, rows), nan), "votes": torch.empty(1, rows, 0, outputs)}


def _padded(rows: np.ndarray, size: int, start: int) -> torch.Tensor:
    """[1, size, …], NaN around the rows, in PyTorch's own memory, whose alignment never varies."""
    tensor = torch.empty(1, size, *rows.shape[1:])
    if len(rows) < size:
        tensor.fill_(nan)
    tensor.numpy()[0, start : start + len(rows)] = rows
    return tensor
