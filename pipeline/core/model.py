"""A stream's model as last trained: the learner's state, and all that only training may change."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import isfinite, nan
from typing import NamedTuple

import numpy as np
import torch

from pipeline.core.examples import BLOCK, NOTHING, Examples, widen
from pipeline.core.faults import NotFiniteError
from pipeline.core.intervals import Interval
from pipeline.core.scaling import Moments, Scale
from pipeline.core.snapshot import MisfitError, checksum
from pipeline.core.steps import Steps
from pipeline.learners.interface import Batch, Learner, Shape, State

LEAST_ROWS = 256


class _Run(NamedTuple):
    """What predicting some consecutive rows worked out, which training on them can use again."""

    rows: range
    values: np.ndarray
    batch: Batch
    outputs: np.ndarray
    """[rows, 1 + members, outputs]"""

    def is_of(self, rows: Examples) -> bool:
        return len(self.rows) == len(rows) and self.rows == range(rows[0].row, rows[-1].row + 1)


@dataclass
class Model:
    version: int = 0
    learned: int = 0
    shape: list[int] = field(default_factory=list)
    state: State = field(default_factory=dict)
    scale: Scale = field(default_factory=Scale)
    class_counts: np.ndarray = field(default_factory=lambda: NOTHING)
    label_block: np.ndarray = field(default_factory=lambda: NOTHING)
    label_moments: Moments = field(default_factory=Moments)
    label_scale: Scale = field(default_factory=Scale)
    interval: Interval = field(default_factory=Interval)
    baselines: list[float] = field(default_factory=lambda: [nan, nan])

    def __post_init__(self) -> None:
        self._adopted: tuple[Moments | None, list[int]] = None, []
        self._latest: _Run | None = None
        self._flat: list[torch.Tensor] = []

    def predict(self, steps: Steps, rows: range, values: np.ndarray) -> np.ndarray:
        """What to issue for each of some consecutive rows, which are [rows, views, columns]."""
        self._latest = _Run(rows, values, *self._run(steps, values))
        outputs = self._latest.outputs[:, 0].astype(np.float64)
        if not steps.learner.setup.regression:
            return outputs[:, : len(self.class_counts)]
        spread = np.nan_to_num(self.label_scale.spread, posinf=0)
        with np.errstate(invalid="ignore", over="ignore"):  # The stream checks what it issues.
            return self.interval.around(self.label_scale.centre + spread * outputs)

    def learn(self, steps: Steps, rows: Examples, moments: Moments) -> None:
        """Train on rows in arrival order, some of which may have no label."""
        labels, regression = rows.labels(), steps.learner.setup.regression
        known = labels[~np.isnan(labels)]
        latest = self._latest if self._latest and self._latest.is_of(rows) else None
        values = latest.values if latest else rows.values(steps.learner.views, 0)
        self._latest, votes = None, None
        # A jump of the scale hurts some members more than others, so they are judged after it.
        if steps.learner.members and self.shape and not self.scale.is_far_from(moments):
            votes = latest.outputs[:, 1:] if latest else self._votes(steps, values)
        if regression:
            self._count_numbers(rows, known)
            labels = self.label_scale.convert(labels)[0]
        else:
            self._count_classes(known)
        size = -(-len(rows) // steps.settings.window) * steps.settings.window
        self.learned += size
        self._make_room(steps, moments.count.shape[-1], 1 if regression else len(self.class_counts))
        rescaled, start = self._rescale(moments, regression), size - len(rows)
        if latest and not rescaled and not start and latest.batch.labels.shape[1] == size:
            batch = latest.batch
        else:  # Padding goes first, so that a sequence ends with its newest row.
            batch = self._batch(values, size, start)
        batch = batch._replace(labels=batch.labels.clone())
        batch.labels.numpy()[0, start:] = labels
        if steps.learner.members:
            votes = self._votes(steps, values) if votes is None else votes
            batch = batch._replace(votes=torch.zeros(1, size, votes.shape[1], self.shape[1]))
            batch.votes.numpy()[0, start:, :, : votes.shape[2]] = votes
        steps.learn(self.state, batch, self.shape[2])

    def check_finite(self, steps: Steps) -> None:
        """Every tensor that is finite in a new state must still be. NaN pads the others."""
        names = _finite_at_first(steps.learner)
        self._flat = self._flat or [self.state[name].view(-1) for name in names]
        if names and not isfinite(torch.cat(self._flat).sum()):
            for name in names:  # A sum is quicker, but it can overflow.
                if not self.state[name].isfinite().all():
                    raise NotFiniteError(f"its tensor {name!r}")

    def resume(self, steps: Steps) -> None:
        """Check a state that was just loaded against the learner, and move it to its device."""
        if self.shape:
            expected = steps.learner.init(Shape(*self.shape))
            if _shapes(expected) != _shapes(self.state) or self.shape[2] > steps.learner.memory:
                raise MisfitError("does not fit the learner's options")
            self._place(steps, self.state)

    def _run(self, steps: Steps, values: np.ndarray) -> tuple[Batch, np.ndarray]:
        """The block is padded, so that rounding never varies."""
        batch = self._batch(values, min(steps.settings.window, BLOCK), 0)
        outputs = steps.predict(self.state, batch, self.shape[2])[0, : len(values)]
        return batch, outputs.reshape(len(values), -1, self.shape[1])

    def _votes(self, steps: Steps, values: np.ndarray) -> np.ndarray:
        """Today's members' votes: when labels are late, the issued ones say little about them."""
        if not self.version:
            return np.zeros((len(values), steps.learner.members, 0))
        size = min(steps.settings.window, BLOCK)
        blocks = (values[start : start + size] for start in range(0, len(values), size))
        return np.concatenate([self._run(steps, block)[1][:, 1:] for block in blocks])

    def _count_classes(self, labels: np.ndarray) -> None:
        counts = np.bincount(labels.astype(int), minlength=len(self.class_counts))
        self.class_counts = counts + widen(self.class_counts, len(counts), 0)
        self.baselines = [float(self.class_counts.argmax()), float(labels[-1])]

    def _count_numbers(self, rows: Examples, labels: np.ndarray) -> None:
        self.label_block = np.append(self.label_block, labels)
        moments = self.label_moments.including(self.label_block[:, None, None])
        if len(self.label_block) >= BLOCK:
            self.label_moments, self.label_block = moments, NOTHING
        self.label_scale.adopt(moments, 1)
        self.interval.learn(rows, moments.spread.item())
        self.baselines = [moments.centre.item(), float(labels[-1])]

    def _rescale(self, moments: Moments, regression: bool) -> bool:
        """Small windows train far more often than the moments change, so skip what is the same."""
        basis = [*self.shape, len(self.class_counts)]
        if not regression and moments is self._adopted[0] and basis == self._adopted[1]:
            return False
        self.scale.adopt(moments, self.shape[0])
        self._adopted = moments, basis
        self.__dict__.pop("_constants", None)
        return True

    def _make_room(self, steps: Steps, columns: int, outputs: int) -> None:
        learner = steps.learner
        rows = LEAST_ROWS
        while rows < min(self.learned, learner.memory):
            rows *= 4
        outputs = 1 if learner.setup.regression else _room(outputs)
        columns = max(columns, 2)
        if self.shape and self.shape[0] >= columns:
            columns = self.shape[0]
        elif self.shape or not learner.snug:
            columns = _room(columns)
        shape = Shape(columns, outputs, min(rows, learner.most_rows(columns)))
        if not self.shape:
            self._place(steps, learner.init(shape))
        elif list(shape) != self.shape:
            state = {name: tensor.cpu() for name, tensor in self.state.items()}
            self._place(steps, learner.grow(state, Shape(*self.shape), shape))
        self.shape = list(shape)

    def _place(self, steps: Steps, state: State) -> None:
        device = steps.learner.setup.device
        self.state = {name: tensor.to(device).contiguous() for name, tensor in state.items()}
        self._flat = []

    def _batch(self, values: np.ndarray, size: int, start: int) -> Batch:
        """With no labels and no votes."""
        (rows, views, _), columns = values.shape, self.shape[0]
        padded = torch.empty(1, size, views, columns)
        if rows < size:
            padded.fill_(nan)
        converted = self.scale.convert(widen(values, columns)[..., :columns])
        padded.numpy()[0, start : start + rows] = converted
        return Batch(padded, **_blanks(size, self.shape[1]), **self._constants)

    @cached_property
    def _constants(self) -> dict[str, torch.Tensor]:
        regression = not len(self.class_counts)
        centre, spread = self.scale.moments()
        label_centre, label_spread = (
            self.label_scale.moments() if regression else (np.zeros((1, 1)), np.ones((1, 1)))
        )
        unknown = np.arange(self.shape[1]) >= max(len(self.class_counts), 1)
        return {
            "centre": _tensor(centre[None]),
            "spread": _tensor(spread[None]),
            "label_centre": _tensor(label_centre),
            "label_spread": _tensor(label_spread),
            "padding": _tensor(-1e9 * unknown[None]),
        }


@lru_cache(64)
def _blanks(rows: int, outputs: int) -> dict[str, torch.Tensor]:
    return {"labels": torch.full((1, rows), nan), "votes": torch.empty(1, rows, 0, outputs)}


def layout(learner: Learner) -> str:
    """A checksum that learners share if each can go on from the other's states."""
    return checksum(repr((learner.memory, sorted(_shapes(_smallest(learner)).items()))).encode())


def _smallest(learner: Learner) -> State:
    outputs = 1 if learner.setup.regression else 2
    return learner.init(Shape(2, outputs, min(LEAST_ROWS, learner.memory)))


@lru_cache(16)
def _finite_at_first(learner: Learner) -> list[str]:
    state = _smallest(learner)
    return [name for name, t in state.items() if t.is_floating_point() and t.isfinite().all()]


@lru_cache(64)
def _room(needed: int) -> int:
    """The first of 2, 3, 4, 6, 8, 12, 16, 24… that is enough."""
    power = 1 << (max(needed, 2) - 1).bit_length()
    return power * 3 // 4 if power > 2 and needed <= power * 3 // 4 else power


def _tensor(array: np.ndarray) -> torch.Tensor:
    """A stack of one, in PyTorch's own memory, whose alignment never varies."""
    tensor = torch.empty(1, *array.shape)
    tensor.numpy()[0] = array
    return tensor


def _shapes(state: State) -> dict[str, tuple[torch.Size, torch.dtype]]:
    return {name: (tensor.shape, tensor.dtype) for name, tensor in state.items()}
