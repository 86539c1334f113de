"""Builds the learner that the settings ask for, and runs its steps on their device."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np
import torch

from pipeline.core.graphs import Graph
from pipeline.errors import DriftlineError
from pipeline.learners.interface import Batch, Learner, Setup, State
from pipeline.learners.registry import find_learner
from pipeline.settings.model import ModelSettings

Step = Callable[[State, Batch], Any]


class Steps:
    """One learner for all of a process's streams. The way it runs is chosen once, here."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.learner = _build(settings)
        self._prepared: dict[tuple[Any, ...], Step] = {}
        if settings.compile == "on" and self.learner.setup.device.type == "cpu":
            from pipeline.core.compiled import require_compiler

            require_compiler()

    def predict(self, state: State, batch: Batch) -> np.ndarray:
        return self._run("predict", state, batch).cpu().numpy()

    def learn(self, state: State, batch: Batch) -> None:
        while (again := self._run("learn", state, batch)) is not None and again.any():
            pass

    def _run(self, name: str, state: State, batch: Batch) -> Any:
        # Sums round by how they are shared among threads, and the count is set thread by thread.
        if torch.get_num_threads() != 1:
            torch.set_num_threads(1)
        key = name, batch.values.shape, batch.padding.shape, *(t.shape for t in state.values())
        with torch.no_grad():
            if key not in self._prepared:
                self._prepared[key] = self._prepare(name, state, batch)
            return self._prepared[key](state, batch)

    def _prepare(self, name: str, state: State, batch: Batch) -> Step:
        step = getattr(self.learner, name)
        if self.learner.setup.device.type == "cuda":
            return Graph(step, state, batch, writes=name == "learn")
        if self.settings.compile == "on":
            from pipeline.core.compiled import compile_step  # Inductor takes seconds to import.

            return compile_step(step, state, batch)
        return step


def _build(settings: ModelSettings) -> Learner:
    learner = find_learner(settings.model)
    if settings.preset != "default" and settings.preset not in learner.presets:
        raise DriftlineError(f"The model {settings.model} has no preset {settings.preset!r}.")
    known = [field.name for field in fields(learner.Options)]
    if unknown := sorted(settings.learner.keys() - known):
        raise DriftlineError(
            f"The model {settings.model} has no option {unknown[0]!r}. "
            f"It has: {', '.join(known) or 'none'}."
        )
    options = learner.Options(**learner.presets.get(settings.preset, {}) | settings.learner)
    regression = settings.task == "regression"
    return learner(options, Setup(regression, settings.window, settings.seed, _device(settings)))


def _device(settings: ModelSettings) -> torch.device:
    if settings.device != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if settings.device == "cuda":
        raise DriftlineError("--device cuda was given, but PyTorch finds no GPU.")
    return torch.device("cpu")
