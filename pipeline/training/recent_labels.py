"""What the latest labels say about the next row. Each counts from the moment that it comes.

A model that trains once a window cannot know that the last row was a fraud, or that it has been too
low for the last five. These terms do, and `Mixing` learns how far each can be trusted.
"""

from dataclasses import dataclass, replace
from math import isnan, nan

import numpy as np
from numpy import float32

from driftline.examples import widen
from driftline.kernels import (
    DoubleMatrix,
    Doubles,
    Indices,
    Matrices,
    Matrix,
    Vector,
    checked_kernel,
    kernel,
)
from driftline.learners.committee.borrowing import borrowed
from driftline.learners.committee.elementwise import log
from driftline.learners.estimator import TARGET_LIMIT
from driftline.storage.fields import stored
from driftline.storage.snapshot import MisfitError

ROWS = 96
"""Only the labels of this many of the latest rows count."""
ERROR_RATES = (1.0, 0.25, 0.04)
MODEL, DOUBT, USUAL, LAST, NEIGHBOURS, FOLLOWER, RUN, ERRORS = range(8)
"""The terms: the model's opinion, a doubt of its surest ones, each class's usual share, the latest
label, the labels of similar rows, which class tends to follow that label, whether runs of this
length tend to go on, and then the model's errors, averaged at each of those rates."""
GAP = ERRORS + len(ERROR_RATES)
"""The last is no opinion: how many rows back the latest label is, or 0 if that is too far."""
TERMS = GAP + 1
LONGEST_RUN = 32
KEPT = 0.995
"""Of a count, each time that it is added to."""
NEAREST = float32(1e-3)
HANDICAPS = np.tile((1 + np.arange(ROWS, 0, -1) / 10) ** 0.3, 2).astype(float32)
"""A row's squared distance grows with its age. From the oldest to the newest, twice over."""

Ring = tuple[Indices, Doubles, Matrix, Matrix]
Counts = tuple[Doubles, DoubleMatrix, DoubleMatrix, DoubleMatrix]


@dataclass
class RecentLabels:
    """A row's place in the first four arrays is its number modulo ROWS."""

    rows: np.ndarray = stored("rows", lambda: np.full(ROWS, -1))
    labels: np.ndarray = stored("labels", lambda: np.full(ROWS, nan))
    outputs: np.ndarray = stored("outputs", lambda: np.zeros((ROWS, 0), float32))
    """What the model made of each row, before these terms."""
    inputs: np.ndarray = stored("inputs", lambda: np.zeros((0, ROWS), float32))
    latest: np.ndarray = stored("latest", lambda: np.array([-np.inf, 0, 0]))
    """The newest row that has a label, that label, and how often it had come in a row before."""
    errors: np.ndarray = stored("errors", lambda: np.zeros((len(ERROR_RATES), 0)))
    followers: np.ndarray = stored("followers", lambda: np.zeros((1, 0)))
    """How often each class came: at all, and then straight after each class."""
    runs: np.ndarray = stored("runs", lambda: np.zeros((LONGEST_RUN + 2, 2)))
    """How often a run of each length ended and went on. The last is for runs of any length."""

    def with_room(self, outputs: int, inputs: int) -> "RecentLabels":
        more = max(outputs - self.errors.shape[1], 0)
        if not more and inputs <= len(self.inputs):
            return self
        return replace(
            self,
            outputs=widen(self.outputs, outputs, 0),
            inputs=np.pad(self.inputs, ((0, max(inputs - len(self.inputs), 0)), (0, 0))),
            errors=widen(self.errors, outputs, 0),
            followers=np.pad(self.followers, (0, more)),
        )

    def look(self, row: int, outputs: Matrix, inputs: Matrix, spread: float) -> Matrices:
        """[TERMS, rows, outputs], with each row as if it were the next. It changes nothing.

        `spread` is that of a regression's labels, and NaN for classes.
        """
        terms = np.zeros((TERMS, *outputs.shape), float32)
        roomy = self.with_room(outputs.shape[1], len(inputs))
        for at in range(len(outputs)):
            _look(roomy._ring(), roomy._counts(), row, outputs, inputs, spread, at, terms)
        return terms

    def follow(
        self,
        first: int,
        outputs: Matrix,
        inputs: Matrix,
        spread: float,
        lessons: tuple[Indices, Indices, Doubles],
    ) -> Matrices:
        """Look at each row in turn, and keep it. `lessons` has, for each label: the row that was
        next when it came, its own row, and the label."""
        terms = np.zeros((TERMS, *outputs.shape), float32)
        classes = int(lessons[2].max(initial=0)) + 1 if isnan(spread) else 1
        vars(self).update(vars(self.with_room(max(outputs.shape[1], classes), len(inputs))))
        _follow(self._ring(), self._counts(), first, outputs, inputs, spread, lessons, terms)
        return terms

    def check(self) -> None:
        """For a state that was just loaded. The kernels check their indices themselves."""
        fresh = RecentLabels().with_room(self.errors.shape[-1], len(self.inputs))
        for name, array in vars(self).items():
            like = getattr(fresh, name)
            if (array.shape, array.dtype) != (like.shape, like.dtype):
                raise MisfitError("has sizes that contradict each other")

    def _ring(self) -> Ring:
        return self.rows, self.labels, self.outputs, self.inputs

    def _counts(self) -> Counts:
        return self.latest, self.errors, self.followers, self.runs


@checked_kernel
def _surprise(label: float, output: float, spread: float) -> float:
    """One absurd label must not throw the next predictions."""
    return min(max(label - output, -TARGET_LIMIT * spread), TARGET_LIMIT * spread)


@checked_kernel
def _log(chance: float, floor: float) -> float:
    return log(float32(chance + floor))


@kernel
def _weigh_by_distance(kept: Matrix, inputs: Matrix, at: int, row: int, weights: Vector) -> None:
    """For each place in the ring. Weights fall with the eighth power of the distance."""
    weights[:] = NEAREST
    for j in range(min(len(inputs), len(kept))):
        value = inputs[j, at]
        for place in range(ROWS):
            weights[place] += (kept[j, place] - value) * (kept[j, place] - value)
    handicaps = HANDICAPS[ROWS - row % ROWS :]
    for place in range(ROWS):
        weight = float32(1) / (weights[place] * handicaps[place])
        weights[place] = (weight * weight) * (weight * weight)


@checked_kernel
def _look(
    ring: Ring,
    counts: Counts,
    row: int,
    outputs: Matrix,
    inputs: Matrix,
    spread: float,
    at: int,
    terms: Matrices,
) -> None:
    ring, counts, outputs, inputs, terms = borrowed((ring, counts, outputs, inputs, terms))
    labels, kept_inputs = ring[1], ring[3]
    latest, errors, followers, runs = counts
    if not 0 < row - latest[0] <= ROWS:
        return
    classes, is_number = outputs.shape[1], not isnan(spread)
    weights, near, total = np.empty(ROWS, np.float32), np.zeros(classes), 1e-300
    _weigh_by_distance(kept_inputs, inputs, at, row, weights)
    for place in range(ROWS):
        label = labels[place]
        if not isnan(label):
            total += weights[place]
            if is_number:
                near[0] += weights[place] * _surprise(label, outputs[at, 0], spread)
            else:
                near[int(label)] += weights[place]
    for c in range(classes):
        terms[GAP, at, c] = row - latest[0]
        terms[MODEL, at, c] = outputs[at, c] if is_number else _log(outputs[at, c], 1e-12)
        for n in range(len(ERROR_RATES)):  # Slower averages are smaller, so they are scaled up.
            terms[ERRORS + n, at, c] = errors[n, c] * (2 << n)
    if is_number:
        terms[LAST, at, 0] = _surprise(latest[1], outputs[at, 0], spread)
        terms[NEIGHBOURS, at, 0] = near[0] / total
        return
    last, run, seen, followed = int(latest[1]), int(latest[2]), classes / 2, 0.0
    for c in range(classes):
        seen, followed = seen + followers[0, c], followed + followers[1 + last, c]
    # Each chance starts from a more general one, which counts as two labels.
    stay = (runs[-1, 1] + 0.5) / (runs[-1, 0] + runs[-1, 1] + 1)
    go_on = (runs[run, 1] + 2 * stay) / (runs[run, 0] + runs[run, 1] + 2)
    terms[LAST, at, last] = 2
    terms[RUN, at, last] = _log(go_on / stay, 1e-3) - _log((1 - go_on) / (1 - stay), 1e-3)
    for c in range(classes):
        count = followers[0, c] + 0.5
        usual = stay if c == last else (1 - stay) * count / (seen - followers[0, last] - 0.5)
        chance = (followers[1 + last, c] + 2 * usual) / (followed + 2)
        terms[FOLLOWER, at, c] = _log(chance * seen / count, 1e-3)
        terms[NEIGHBOURS, at, c] = _log(near[c] / total, 0.03 / classes)
        terms[USUAL, at, c] = _log(count / seen, 0) - terms[MODEL, at, c]
        terms[DOUBT, at, c] = _log(outputs[at, c], 0.03 / classes) - terms[MODEL, at, c]


@checked_kernel
def _count(counts: DoubleMatrix, row: int, column: int, kept: float) -> None:
    for c in range(counts.shape[1]):
        counts[row, c] *= kept
    counts[row, column] += 1


@checked_kernel
def _teach(ring: Ring, counts: Counts, row: int, label: float, spread: float) -> None:
    (rows, labels, outputs, _), (latest, errors, followers, runs) = borrowed((ring, counts))
    place = row % ROWS
    if rows[place] != row or isnan(label):
        return
    labels[place] = label
    if row < latest[0]:
        return
    for c in range(errors.shape[1]):
        output = outputs[place, c]
        error = (c == label) - output if isnan(spread) else _surprise(label, output, spread)
        for n in range(len(ERROR_RATES)):
            errors[n, c] += (error - errors[n, c]) * ERROR_RATES[n]
    goes_on = label == latest[1]
    if isnan(spread):
        _count(followers, 0, int(label), 0.999)
        _count(followers, 1 + int(latest[1]), int(label), KEPT)
        _count(runs, int(latest[2]), int(goes_on), KEPT)
        _count(runs, LONGEST_RUN + 1, int(goes_on), 0.998)
    latest[0], latest[1], latest[2] = row, label, min(latest[2] + 1, LONGEST_RUN) if goes_on else 0


@checked_kernel
def _follow(
    ring: Ring,
    counts: Counts,
    first: int,
    outputs: Matrix,
    inputs: Matrix,
    spread: float,
    lessons: tuple[Indices, Indices, Doubles],
    terms: Matrices,
) -> None:
    ring, counts, outputs, inputs, terms = borrowed((ring, counts, outputs, inputs, terms))
    (rows, labels, kept_outputs, kept_inputs), (due, owners, taught), n = ring, lessons, 0
    for at in range(len(outputs) + 1):
        while n < len(due) and (due[n] <= first + at or at == len(outputs)):
            _teach(ring, counts, owners[n], taught[n], spread)
            n += 1
        if at < len(outputs):
            _look(ring, counts, first + at, outputs, inputs, spread, at, terms)
            place = (first + at) % ROWS
            rows[place], labels[place] = first + at, nan
            for c in range(outputs.shape[1]):
                kept_outputs[place, c] = outputs[at, c]
            for j in range(len(inputs)):
                kept_inputs[j, place] = inputs[j, at]
