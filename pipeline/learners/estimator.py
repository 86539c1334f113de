"""What the core needs of a learner, in numpy. It imports neither PyTorch nor Numba.

The committee is an `Estimator` itself. A PyTorch `Learner` becomes one through `TorchAdapter`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

CONTEXT_RATES = (0.5, 0.05)
"""A row's context is its distance from moving averages, at these rates, of the rows before it."""

FEATURE_LIMIT = 6.0
TARGET_LIMIT = 10.0

Arrays = dict[str, Any]
"""All that a learner knows of one stream: numpy arrays by name, or tensors on their device."""


class Shape(NamedTuple):
    """The room that a stream has. It grows in steps, and what is not yet used is padding."""

    columns: int
    outputs: int
    """Classes, or 1 for regression."""
    rows: int
    """Rows to remember: at least all learned so far, until that passes `most_rows`."""


@dataclass(frozen=True, eq=False)
class Encoding:
    """How to read a stream's values and labels, as of its last training."""

    shape: Shape
    classes: int
    """How many are known, or 0 for regression."""
    centre: np.ndarray
    """[views, columns], float32. A value is standardised as (value - centre) / spread."""
    spread: np.ndarray
    """Infinite for a constant."""
    label_centre: np.float32
    label_spread: np.float32


class Window(NamedTuple):
    """The rows of one training, in arrival order."""

    values: np.ndarray
    """[rows, views, columns], float32: NaN where missing. Views after 0 are context."""
    labels: np.ndarray
    """[rows], float32: a class's index or a number. NaN where there is none."""
    votes: np.ndarray
    """[members, rows, outputs]: how the members vote on these rows, before training on them."""
    lag: float = 0
    """How many later rows had come when the last of these got its label."""


class Traits:
    """What every kind of learner declares about itself."""

    @dataclass(frozen=True)
    class Options:
        """What users may set, as `learner.NAME`."""

    options: Any
    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    """Options by the name of a `--preset`."""
    views: int = 1
    """1 for the values alone, or `1 + len(CONTEXT_RATES)` to get their context too."""
    memory: int = 0
    """The most rows that it remembers."""
    snug: bool = False
    """Whether a stream's first room is just its columns, and later room comes in small steps."""
    members: int = 0
    """For an ensemble: `predict` gives this many votes after its outputs, and `learn` gets them."""
    first_window: int = 0
    """Labels to collect for the first training, if that is more than a window."""
    sequential: bool = False
    """Whether to learn from the unlabelled rows between the labelled ones too."""

    def most_rows(self, columns: int) -> int:
        """The rows to remember of a stream this wide. If that falls, `grow` must drop some."""
        return self.memory


class Estimator(Traits, ABC):
    """A way to learn, shared by all streams. Whatever changes is in a stream's own `Arrays`."""

    stacked: bool = False
    """Whether training/mixing.py has the last word on its predictions. Its last member must then
    be its most cautious, and votes for a number be in the units of its labels, not standardised."""
    looks_back: bool = False
    """Whether a row's result can depend on the rows before it in its batch, if only by rounding.
    `predict` then always gets a block from its first row on."""

    @abstractmethod
    def init(self, shape: Shape) -> Arrays:
        """A new state, from the seed alone."""

    @abstractmethod
    def restore(self, stored: dict[str, np.ndarray], shape: Shape) -> Arrays:
        """The state for arrays from a snapshot or a file. Raises `StateFitError` if unusable."""

    @abstractmethod
    def grow(self, state: Arrays, old: Shape, new: Shape) -> Arrays:
        """Move a state into other room."""

    @abstractmethod
    def predict(self, state: Arrays, values: np.ndarray, encoding: Encoding) -> np.ndarray:
        """[1 + members, rows, outputs]: probabilities or standardised numbers, then the votes.

        `values` are as in a `Window`. Classes that are not yet known may be left out. It changes
        nothing, and a row's result never depends on the rows after it.
        """

    @abstractmethod
    def learn(self, state: Arrays, window: Window, encoding: Encoding) -> None:
        """Train, changing the state's arrays in place."""

    @abstractmethod
    def not_finite(self, state: Arrays) -> str | None:
        """The name of an array that has stopped being finite, if there is one."""

    @abstractmethod
    def gauges(self, state: Arrays) -> dict[str, float]:
        """Figures about one stream's model, for its metrics."""


class StateFitError(ValueError):
    """Stored arrays are not what the learner, with its options, could have made."""


def layout_of(state: Arrays) -> dict[str, tuple[tuple[int, ...], str]]:
    return {name: (tuple(array.shape), str(array.dtype)) for name, array in state.items()}


def to_numpy(array: Any) -> np.ndarray:
    """A state's array or tensor, which may share its memory. A type that numpy lacks, such as
    bfloat16, becomes integers with the same bits."""
    if isinstance(array, np.ndarray):
        return array
    import torch  # There is a tensor, so this is loaded already.

    tensor = torch.as_tensor(array).detach().cpu()
    try:
        return tensor.numpy()
    except TypeError:
        return tensor.view(getattr(torch, f"int{8 * tensor.element_size()}")).numpy()


def embed[Array: Any](old: Array, fresh: Array) -> Array:
    """Write `old` over the leading corner of `fresh`."""
    fresh[tuple(slice(size) for size in old.shape)] = old
    return fresh
