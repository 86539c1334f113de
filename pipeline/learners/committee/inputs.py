"""Turns stored values and labels into what the members work on.

A row's inputs go column by column, each value followed by its context, so that a new column's
inputs come last. Members get them as [inputs, rows], where the loops over rows are long.
"""

from typing import Annotated, NamedTuple

import numba
import numpy as np
from numpy import float32

from driftline.kernels import Indices, Matrix, Single, Vector, kernel
from driftline.learners.committee.elementwise import clip, log
from driftline.learners.committee.transpose import gather
from driftline.learners.estimator import CONTEXT_RATES, FEATURE_LIMIT, TARGET_LIMIT

VIEWS = 1 + len(CONTEXT_RATES)
PLAIN, WITH_CONTEXT = VIEWS, 1
"""Steps through a row's inputs that take the values alone, and that take everything."""

LIMIT = float32(FEATURE_LIMIT)

Values = Annotated[np.ndarray, numba.types.Array(numba.float32, 3, "A", readonly=True)]
Scales = tuple[Vector, Vector, Vector, Vector]
"""Each input's centre and spread, and the median and width of its bulk."""
Coding = tuple[int, Single, Single]
"""How to read labels: the number of classes, or else 0 and the numbers' centre and spread."""


@kernel
def interleave(values: Values) -> Matrix:
    """[rows, inputs] for [rows, views, columns]."""
    rows = np.empty((len(values), VIEWS * values.shape[2]), np.float32)
    for i in range(len(values)):
        for column in range(values.shape[2]):
            for view in range(VIEWS):
                rows[i, VIEWS * column + view] = values[i, view, column]
    return rows


@kernel
def standardise(x: Matrix, step: int, centre: Vector, spread: Vector) -> None:
    """In place. Missing values become 0."""
    for j in range(len(x)):
        middle, factor = centre[j * step], float32(1) / spread[j * step]
        for i in range(x.shape[1]):
            z = (x[j, i] - middle) * factor
            x[j, i] = clip(z, -LIMIT, LIMIT) if z == z else float32(0)


@kernel
def squash(x: Matrix, step: int, median: Vector, width: Vector, spread: Vector) -> None:
    """In place, to a scale that is linear in an input's bulk and logarithmic in its tails.

    The median and missing values become 0, and one spread from the median becomes 1.
    """
    one = float32(1)
    for j in range(len(x)):
        middle, bulk = median[j * step], width[j * step]
        factor, unit = one / (bulk * spread[j * step]), one / log(one + one / bulk)
        for i in range(x.shape[1]):
            u = (x[j, i] - middle) * factor
            z = clip(log(one + abs(u)) * unit, float32(0), LIMIT)
            x[j, i] = (z if u > 0 else -z) if u == u else float32(0)


@kernel
def scaled(rows: Matrix, at: Indices, step: int, squashes: bool, scales: Scales) -> Matrix:
    """`rows[at, ::step]` as [inputs, rows], either squashed or standardised."""
    x, (centre, spread, median, width) = gather(rows, at, step), scales
    if squashes:
        squash(x, step, median, width, spread)
    else:
        standardise(x, step, centre, spread)
    return x


@kernel
def target_of(label: Single, coding: Coding) -> tuple[int, Single]:
    """Which output a label is about, and what that should be. The others should be 0."""
    classes, centre, spread = coding
    if classes:
        return (int(label), float32(1)) if 0 <= label < classes else (0, float32(0))
    z = clip((label - centre) / spread, float32(-TARGET_LIMIT), float32(TARGET_LIMIT))
    return 0, z if z == z else float32(0)


@kernel
def _targets(labels: Vector, coding: Coding) -> Matrix:
    targets = np.zeros((len(labels), max(coding[0], 1)), np.float32)
    for i in range(len(labels)):
        output, target = target_of(labels[i], coding)
        targets[i, output] = target
    return targets


class Batch(NamedTuple):
    """The rows to vote on, in each form that a member needs."""

    rows: Matrix
    """[rows, inputs], as stored"""
    standardised: Matrix
    """[inputs, rows]"""
    squashed: Matrix
    """[inputs, rows]"""


class Scaler(NamedTuple):
    """A stream's `Encoding`, input by input."""

    scales: Scales
    classes: int
    """0 for regression."""
    coding: Coding

    def standardised(self, rows: Matrix, at: Indices, step: int) -> Matrix:
        return scaled(rows, at, step, False, self.scales)

    def squashed(self, rows: Matrix, at: Indices, step: int) -> Matrix:
        return scaled(rows, at, step, True, self.scales)

    def batch(self, rows: Matrix) -> Batch:
        every = rows, np.arange(len(rows)), WITH_CONTEXT
        return Batch(rows, self.standardised(*every), self.squashed(*every))

    def targets(self, labels: Vector) -> Matrix:
        """[rows, outputs]: one-hot classes, or standardised numbers. A missing label gives 0."""
        return _targets(labels, self.coding)
