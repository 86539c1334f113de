"""Runs a PyTorch learner's steps in the way that the settings and the device ask for."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from driftline.execution.calls import Call, Size, Step, StepName
from driftline.execution.compiled import Compiler, has_source
from driftline.execution.lockstep import Lockstep
from driftline.execution.stacks import Stack
from driftline.learners.building import build_learner
from driftline.learners.interface import Batch, Shape, State
from driftline.settings.model import ModelSettings

GPU_LANES = 16
MOST_STACKS = 32
GPU_SHARE = 0.7
"""Of a GPU's memory, the most for models to fill. Graphs and other programs need the rest."""


class Runner:
    """One learner for all of a process's streams."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        learner = self.learner = build_learner(settings)
        on_gpu = learner.setup.device.type == "cuda"
        self.lanes = 1 if learner.recurrent else settings.lanes or (GPU_LANES if on_gpu else 1)
        self._lockstep = Lockstep(self.lanes, self.run_stack) if on_gpu or self.lanes > 1 else None
        compiles = settings.compile != "off" and not (self._lockstep or learner.recurrent)
        self.compiler = Compiler(learner, settings) if compiles and has_source(learner) else None
        self._steps: dict[Size, Step] = {}
        self._stacks: dict[Size, Stack] = {}

    def predict(self, state: State, batch: Batch, room: int = 0) -> np.ndarray:
        """`room` is how many rows the state can remember."""
        return self._run(_size("predict", batch, room), state, batch).numpy()

    def learn(self, state: State, batch: Batch, room: int = 0) -> None:
        size = _size("skim" if self.learner.may_skim(state) else "learn", batch, room)
        while (again := self._run(size, state, batch)) is not None and again.item():
            pass

    def together[T](self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """Run jobs on different streams, in turns if there are lanes, so that they share steps."""
        if self._lockstep and self.lanes > 1 and len(jobs) > 1:
            return self._lockstep.together(jobs)
        return [job() for job in jobs]

    def await_compiler(self, interrupted: Callable[[], bool] = lambda: False) -> None:
        """Only `--compile on` waits."""
        if self.compiler and self.settings.compile == "on":
            while self.compiler.is_busy() and not interrupted():
                time.sleep(0.1)

    @torch.no_grad()
    def run_stack(self, calls: list[Call]) -> list[Any]:
        """Calls of one size, up to one a lane. Gives each one's result or exception."""
        torch.set_num_threads(1)
        size = calls[0].size
        if (stack := self._stacks.pop(size, None)) is None:
            step, device = getattr(self.learner, size.step), self.learner.setup.device
            try:
                stack = Stack(step, calls[0], self.lanes, device)
            except Exception as error:
                return [error] * len(calls)
        self._stacks[size] = stack
        if len(self._stacks) > MOST_STACKS:
            del self._stacks[next(iter(self._stacks))]
        return stack.run(calls)

    def is_device_full(self) -> bool:
        if (device := self.learner.setup.device).type != "cuda":
            return False
        total = torch.cuda.get_device_properties(device).total_memory
        return torch.cuda.memory_allocated(device) > GPU_SHARE * total

    def _run(self, size: Size, state: State, batch: Batch) -> Any:
        # Sums round by how they are shared among threads, and the count is set thread by thread.
        if torch.get_num_threads() != 1:
            torch.set_num_threads(1)
        if self._lockstep:
            return self._lockstep.call(Call(size, state, batch))
        if (step := self._steps.get(size)) is None:
            eager = torch.no_grad()(getattr(self.learner, size.step))
            step = self._steps[size] = self.compiler.step(size, eager) if self.compiler else eager
        return step(state, batch)


def _size(step: StepName, batch: Batch, room: int) -> Size:
    _, rows, _, columns = batch.values.shape
    return Size(step, Shape(columns, batch.padding.shape[2], room), rows)
