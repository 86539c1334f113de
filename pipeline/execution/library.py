"""A compiled step, loaded from its shared library."""

from pathlib import Path

import torch
from torch import Tensor

from driftline.execution.calls import Step
from driftline.learners.interface import Batch, State


class Library:
    """It works on each stream's own tensors, and takes it on trust that they are contiguous."""

    def __init__(self, file: Path) -> None:
        self._run = torch._C._aoti.AOTIModelContainerRunnerCpu(str(file), 1).run
        self._names: list[str] = []

    def __call__(self, state: State, batch: Batch) -> Tensor | None:
        self._names = self._names or sorted(state)
        results = self._run([*map(state.__getitem__, self._names), *batch])
        return results[0] if results else None


def agrees(first: Step, second: Step, state: State, batch: Batch) -> bool:
    """Whether two steps make just the same of copies of a state."""
    outcomes = []
    for step in first, second:
        copy = {name: tensor.clone() for name, tensor in state.items()}
        result = step(copy, batch)
        outcomes.append([*copy.values(), torch.empty(0) if result is None else result])
    return all(map(same, *outcomes))


def same(a: Tensor, b: Tensor) -> bool:
    """Every number is equal. The sign of a zero and the bits of a NaN reach no output."""
    return a.shape == b.shape and bool(((a == b) | (a.isnan() & b.isnan())).all())
