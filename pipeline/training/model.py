"""A stream's model as last trained: the learner's state, and all that only training may change."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import inf, nan
from typing import NamedTuple

import numpy as np

from driftline.examples import BLOCK, NOTHING, Examples, widen
from driftline.features.scaling import Moments
from driftline.features.sparse import ADVISERS
from driftline.learners.committee.inputs import standardise
from driftline.learners.estimator import Arrays, Encoding, Shape, StateFitError, Window, layout_of
from driftline.series.layout import OPINIONS
from driftline.storage.fields import stored
from driftline.storage.snapshot import MisfitError, checksum
from driftline.training.faults import NotFiniteError
from driftline.training.intervals import Interval
from driftline.training.level_shift import find_jump
from driftline.training.mixing import MEMBERS, MOST_CLASSES, Mixing, first_terms
from driftline.training.positives import FakeNegatives
from driftline.training.stacking import loss_of
from driftline.training.steps import Steps
from driftline.training.units import Scale

LEAST_ROWS = 256


class _Run(NamedTuple):
    """What predicting some consecutive rows worked out, which training on them can use again."""

    rows: range
    values: np.ndarray
    converted: np.ndarray
    """The values in the learner's units."""
    outputs: np.ndarray
    """[1 + members, rows, outputs]"""

    def is_of(self, rows: Examples) -> bool:
        return np.array_equal(rows.rows, np.arange(self.rows.start, self.rows.stop))


class Draft(NamedTuple):
    """A model's outputs before the latest labels have had their say. Only a stacked learner's has
    terms, and its numbers are in the learner's units. Any other's are standardised."""

    outputs: np.ndarray
    terms: np.ndarray | None = None
    inputs: np.ndarray = NOTHING
    """[columns, rows], standardised."""


NO_DRAFT = Draft(np.empty((0, 0), np.float32), None, np.empty((0, 0), np.float32))


@dataclass
class TrainedModel:
    version: int = stored("version", 0)
    learned: int = stored("learned", 0)
    shape: list[int] = stored("shape", list)
    state: Arrays = stored("state", dict)
    scale: Scale = stored("scale", Scale)
    class_counts: np.ndarray = stored("class_counts", NOTHING)
    label_block: np.ndarray = stored("label_block", NOTHING)
    label_moments: Moments = stored("label_moments", Moments)
    label_scale: Scale = stored("label_scale", Scale)
    mixing: Mixing = stored("mixing", Mixing)
    fake_negatives: FakeNegatives = stored("fake_negatives", FakeNegatives)
    interval: Interval = stored("interval", Interval)
    has_negatives: bool = stored("has_negatives", False)
    """Whether any label that it learned was below 0."""
    baselines: list[float] = stored("baselines", lambda: [nan, nan])

    def __post_init__(self) -> None:
        self._adopted: tuple[Moments | None, list[int]] = None, []
        self._latest: _Run | None = None

    def predict(
        self, steps: Steps, rows: range, values: np.ndarray, advice: np.ndarray, classes: int
    ) -> Draft:
        """For some consecutive rows, which are [rows, views, columns].

        `advice` is the hashed models', for the last rows: the others only lead up to those.
        `classes` is how many the stream knows, which can be more than it has trained on.
        """
        converted, encoding = self._convert(values), self._encoding
        outputs = steps.learner.predict(self.state, converted, encoding)
        self._latest = _Run(rows, values, converted, outputs) if rows else self._latest
        count = len(advice)
        inputs = self._standardised(converted[-count:])
        if not is_mixed(steps, classes):
            return Draft(_finite(outputs[0, -count:, : encoding.classes or 1]), None, inputs)
        if regression := not encoding.classes:
            usual, outputs = np.array([encoding.label_centre]), outputs.copy()
            with np.errstate(all="ignore"):  # The result is checked.
                outputs[0], advice = (usual + self.label_spread() * z for z in (outputs[0], advice))
        else:
            counts = widen(self.class_counts, classes, 0) + 0.5
            usual = (counts / counts.sum()).astype(np.float32)
        terms = first_terms(outputs, advice, usual, self.mixing.lag, regression)
        return Draft(_finite(self.mixing.weigh(terms, regression)), terms, inputs)

    def issue(self, draft: Draft, recent: np.ndarray | None) -> np.ndarray:
        """Probabilities, or numbers and their bounds. A stacked draft needs its `recent` terms."""
        outputs, encoding = draft.outputs, self._encoding
        if recent is not None:
            outputs = self.mixing.correct(outputs, recent, not encoding.classes)
        if encoding.classes:
            return self.fake_negatives.calibrate(outputs.astype(float, order="C"))
        if recent is not None:
            outputs = (outputs - encoding.label_centre) / encoding.label_spread
        numbers = self.label_scale.centre + self._raw_spread() * outputs.astype(float)
        issued = self.interval.around(numbers, self._with_predictions(numbers, draft.inputs))
        return issued if self.has_negatives else np.maximum(issued, 0.0)

    def in_units(self, labels: np.ndarray) -> np.ndarray:
        """As the learner gets them, in float64."""
        if len(self.class_counts) or not labels.size:
            return labels
        converted = self.label_scale.convert(labels.reshape(-1, 1, 1).astype(float))
        return converted.reshape(labels.shape).astype(float)

    def label_spread(self) -> float:
        """In those units, or NaN for classes."""
        spread = float(self._encoding.label_spread)
        return nan if self._encoding.classes else 0.0 if spread == inf else spread

    def learn(self, steps: Steps, rows: Examples, moments: Moments, now: int) -> bool:
        """Train on rows in arrival order, which need not all have labels. `now` is the next row.

        Says whether it has moved its predictions by a jump of the labels' level.
        """
        labels, regression = rows.labels, steps.settings.task == "regression"
        latest = self._latest if self._latest and self._latest.is_of(rows) else None
        values = latest.values if latest else rows.values
        self._latest, votes, jump, as_issued = None, None, 0.0, labels
        if steps.learner.members and self.version:
            outputs = latest.outputs if latest else self._outputs(steps, values)
            # A change of scale hurts some members more than others, so they are judged after it.
            votes = None if self.scale.is_far_from(moments) else outputs[1:]
            if regression and not steps.settings.horizon:
                labels, jump = self._follow_jump(labels, outputs[0, :, 0])
        if regression:
            self._count_numbers(labels[~np.isnan(labels)])
            self.has_negatives |= bool((rows.labels < 0).any())
            labels, as_issued = self.in_units(labels), self.in_units(rows.labels + jump)
        else:
            self._count_classes(labels[~np.isnan(labels)])
        self.learned += -(-len(rows) // steps.settings.window) * steps.settings.window
        self._make_room(steps, moments.count.shape[-1])
        rescaled = self._rescale(moments, regression)
        converted = latest.converted if latest and not rescaled else self._convert(values)
        votes = self._outputs(steps, values)[1:] if votes is None else votes
        self.mixing.lag = max(now - 1.0 - int(rows.rows[-1]), 0.0)
        window = Window(
            self.fake_negatives.blind(converted), labels.astype(np.float32), votes, self.mixing.lag
        )
        if regression and not jump:
            inputs = self._with_predictions(widen(rows.issued, 1), self._standardised(converted))
            self.interval.learn(rows, inputs, self._raw_spread(), self.mixing.lag)
        if rows.votes.size:
            taught = as_issued.astype(np.float32)
            self.mixing.learn(rows.votes, taught, _voters(steps), loss_of(steps.settings))
        steps.learner.learn(self.state, window, self._encoding)
        return bool(jump)

    def check_finite(self, steps: Steps) -> None:
        if (name := steps.learner.not_finite(self.state)) is not None:
            raise NotFiniteError(f"its tensor {name!r}")
        if not self.mixing.is_finite():
            raise NotFiniteError("its mixing")

    def resume(self, steps: Steps) -> None:
        """Check a state that was just loaded, and have the learner take it over."""
        if not self.shape:
            return
        if not self._is_consistent(steps):
            raise MisfitError("has sizes that contradict each other")
        if self.shape[2] > steps.learner.memory:
            raise MisfitError("does not fit the learner's options")
        try:
            self.state = steps.learner.restore(self.state, Shape(*self.shape))
        except StateFitError as error:
            raise MisfitError(str(error)) from None

    def _is_consistent(self, steps: Steps) -> bool:
        """A file states its own shape, which must be borne out before memory is taken for it."""
        if len(self.shape) != 3 or not all(type(size) is int for size in self.shape):
            return False
        columns, outputs, rows = self.shape
        scales = {np.shape(array) for array in vars(self.scale).values()}
        return (
            scales == {(steps.learner.views, columns)}
            and 0 < outputs <= _room(len(self.class_counts))
            and rows >= 0
            and self.mixing.fits(_voters(steps))
            and self.interval.fits()
            and all(isinstance(array, np.ndarray) for array in self.state.values())
        )

    def _outputs(self, steps: Steps, values: np.ndarray) -> np.ndarray:
        """Today's learner's and its members': with late labels, the issued ones say little."""
        learner, size = steps.learner, min(steps.settings.window, BLOCK)
        if not (self.version and learner.members):
            return np.empty((1 + learner.members, len(values), 0), np.float32)
        blocks = (self._convert(values[at : at + size]) for at in range(0, len(values), size))
        outputs = [learner.predict(self.state, block, self._encoding) for block in blocks]
        return np.concatenate(outputs, 1)

    def _follow_jump(self, labels: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, float]:
        """If the level has jumped, move the labels' origin. Gives the labels as if it had always
        been there, and how far it moved. The labels of a jump that is in doubt are left out."""
        scale, spread = self.label_scale, self._raw_spread()
        errors = labels - scale.centre.item() - spread * outputs.astype(float)
        if (jump := find_jump(errors, spread)) is None:
            return labels, 0.0
        is_earlier = np.arange(len(labels)) < jump.start
        if not jump.is_proven:
            return np.where(is_earlier, labels, nan), 0.0
        scale.origin, scale.centre = scale.origin + jump.size, scale.centre + jump.size
        moments, self.label_block = self.label_moments, self.label_block + jump.size
        self.label_moments = replace(moments, centre=moments.centre + jump.size)
        return labels + jump.size * is_earlier, jump.size

    def _raw_spread(self) -> float:
        """Of the labels as they come."""
        spread = self.label_scale.spread.item()
        return 0.0 if spread == inf else spread

    def _standardised(self, converted: np.ndarray) -> np.ndarray:
        """[columns, rows], without their context."""
        inputs = converted[:, 0].T.copy()
        standardise(inputs, 1, self._encoding.centre[0], self._encoding.spread[0])
        return inputs

    def _with_predictions(self, numbers: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """What an interval's width depends on."""
        standard = self.label_scale.standardise(numbers[:, 0])
        return np.concatenate([standard[None], inputs], dtype=np.float32)

    def _count_classes(self, labels: np.ndarray) -> None:
        counts = np.bincount(labels.astype(int), minlength=len(self.class_counts))
        self.class_counts = counts + widen(self.class_counts, len(counts), 0)
        self.baselines[0] = float(self.class_counts.argmax())

    def _count_numbers(self, labels: np.ndarray) -> None:
        self.label_block = np.append(self.label_block, labels)
        moments = self.label_moments.including(self.label_block[:, None, None])
        if len(self.label_block) >= BLOCK:
            self.label_moments, self.label_block = moments, NOTHING
        self.label_scale.adopt(moments, 1)
        self.baselines[0] = moments.centre.item()

    def _rescale(self, moments: Moments, regression: bool) -> bool:
        """Small windows train far more often than the moments change, so skip what is the same."""
        basis = [*self.shape, len(self.class_counts)]
        if not regression and moments is self._adopted[0] and basis == self._adopted[1]:
            return False
        self.scale.adopt(moments, self.shape[0])
        self._adopted = moments, basis
        self.__dict__.pop("_encoding", None)
        return True

    def _convert(self, values: np.ndarray) -> np.ndarray:
        return self.fake_negatives.blind(self.scale.convert(values))

    def _make_room(self, steps: Steps, columns: int) -> None:
        learner = steps.learner
        rows = LEAST_ROWS
        while rows < min(self.learned, learner.memory):
            rows *= 4
        outputs = 1 if steps.settings.task == "regression" else _room(len(self.class_counts))
        columns = max(columns, 2)
        if self.shape and self.shape[0] >= columns:
            columns = self.shape[0]
        elif self.shape or not learner.snug:
            columns = _snug_room(columns) if learner.snug else _room(columns)
        shape = Shape(columns, outputs, min(rows, learner.most_rows(columns)))
        if not self.shape:
            self.state = learner.init(shape)
        elif list(shape) != self.shape:
            self.state = learner.grow(self.state, Shape(*self.shape), shape)
        self.shape = list(shape)

    @cached_property
    def _encoding(self) -> Encoding:
        classes = len(self.class_counts)
        centre, spread = self.scale.moments()
        of_labels = (0, 1) if classes else self.label_scale.moments().ravel()
        return Encoding(Shape(*self.shape), classes, centre, spread, *map(np.float32, of_labels))


def layout(steps: Steps) -> str:
    """A checksum that learners share if each can go on from the other's states."""
    learner, outputs = steps.learner, 1 if steps.settings.task == "regression" else 2
    smallest = learner.init(Shape(2, outputs, min(LEAST_ROWS, learner.memory)))
    return checksum(repr((learner.memory, sorted(layout_of(smallest).items()))).encode())


def is_mixed(steps: Steps, classes: int) -> bool:
    return steps.learner.stacked and classes <= MOST_CLASSES


def _finite(outputs: np.ndarray) -> np.ndarray:
    if not np.isfinite(outputs).all():
        raise NotFiniteError("its outputs")
    return outputs


def _voters(steps: Steps) -> int:
    voters = MEMBERS + steps.learner.members + ADVISERS
    if steps.settings.task != "regression":
        return voters
    return voters + 1 + (1 + len(OPINIONS) if steps.settings.horizon else 0)


def _snug_room(needed: int) -> int:
    """As `_room` up to 16, then in steps of 4, and from 64 in eight steps to each doubling."""
    step = max(1 << needed.bit_length() >> 4, 4)
    return min(-(-needed // step) * step, _room(needed))


@lru_cache(64)
def _room(needed: int) -> int:
    """The first of 2, 3, 4, 6, 8, 12, 16, 24… that is enough."""
    power = 1 << (max(needed, 2) - 1).bit_length()
    return power * 3 // 4 if power > 2 and needed <= power * 3 // 4 else power
