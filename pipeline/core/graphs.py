"""Runs a learner's step on a GPU as a CUDA graph. Launched one by one, it would lose to a CPU."""

from collections.abc import Callable
from typing import Any

import torch

from pipeline.learners.interface import Batch, State


class Graph:
    """One step, captured for one set of shapes. Streams take turns in its buffers."""

    def __init__(
        self, step: Callable[[State, Batch], Any], state: State, batch: Batch, writes: bool
    ) -> None:
        self.writes = writes
        self.state = {name: tensor.clone() for name, tensor in state.items()}
        self.batch = Batch(*(tensor.cuda() for tensor in batch))
        # Capture needs a warm-up on a side stream, which trains only these copies.
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            step(self.state, self.batch)
        torch.cuda.current_stream().wait_stream(side)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.result = step(self.state, self.batch)

    def __call__(self, state: State, batch: Batch) -> Any:
        buffers, tensors = list(self.state.values()), [state[name] for name in self.state]
        _copy(buffers, tensors)
        for buffer, tensor in zip(self.batch, batch, strict=True):
            buffer.copy_(tensor, non_blocking=True)
        self.graph.replay()
        if self.writes:
            _copy(tensors, buffers)
        return self.result


def _copy(targets: list[torch.Tensor], sources: list[torch.Tensor]) -> None:
    if targets:
        torch._foreach_copy_(targets, sources)
