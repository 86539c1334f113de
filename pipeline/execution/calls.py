"""A stream's request for one of its learner's steps."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from driftline.learners.interface import Batch, Shape, State

StepName = Literal["predict", "learn", "skim"]
Step = Callable[[State, Batch], Any]


class Size(NamedTuple):
    """All that decides the shapes of a step's tensors."""

    step: StepName
    shape: Shape
    rows: int


class Call(NamedTuple):
    size: Size
    state: State
    batch: Batch
