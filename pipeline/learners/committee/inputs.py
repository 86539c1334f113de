"""Turns stored values and labels into what the members work on.

A row's inputs go column by column, each value followed by its context, so that a new column's
inputs come last. Members get them as [inputs, rows], where the loops over rows are long.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from driftline.kernels import Indices, Matrix, Single, Vector, kernel
from driftline.learners.committee.elementwise import clip, log
from driftline.learners.estimator import CONTEXT_RATES, FEATURE_LIMIT, TARGET_LIMIT, Arrays

VIEWS = 1 + len(CONTEXT_RATES)
PLAIN, WITH_CONTEXT = VIEWS, 1
"""Steps through a row's inputs that take the values alone, and that take everything."""

LIMIT = float32(FEATURE_LIMIT)
CHUNK = 64
"""Rows that are gathered at a time, so that they stay in the cache."""


@kernel
def gather(rows: Matrix, at: Indices, step: int, spare: int) -> Matrix:
    """`rows[at, ::step].T`, below so many spare inputs for the caller to fill in."""
    x = np.empty((spare + rows.shape[1] // step, len(at)), np.float32)
    for start in range(0, len(at), CHUNK):
        chunk = at[start : start + CHUNK]
        for j in range(len(x) - spare):
            for i in range(len(chunk)):
                # An unsigned index spares Numba the test for one that counts from the end.
                x[spare + j, uint64(start + i)] = rows[uint64(chunk[i]), j * step]
    return x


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
def _targets(labels: Vector, classes: int, centre: Single, spread: Single) -> Matrix:
    targets = np.zeros((len(labels), max(classes, 1)), np.float32)
    for i in range(len(labels)):
        if not classes:
            z = clip((labels[i] - centre) / spread, float32(-TARGET_LIMIT), float32(TARGET_LIMIT))
            targets[i, 0] = z if z == z else 0
        elif 0 <= labels[i] < classes:
            targets[i, int(labels[i])] = 1
    return targets


class Scaler(NamedTuple):
    """A stream's `Encoding`, input by input."""

    centre: Vector
    spread: Vector
    classes: int
    """0 for regression."""
    label_centre: Single
    label_spread: Single

    def standardised(self, rows: Matrix, at: Indices, step: int, spare: int = 0) -> Matrix:
        """[spare + inputs, rows] for `rows[at]`. The caller fills in the first `spare`."""
        x = gather(rows, at, step, spare)
        standardise(x[spare:], step, self.centre, self.spread)
        return x

    def squashed(
        self, state: Arrays, rows: Matrix, at: Indices, step: int, spare: int = 0
    ) -> Matrix:
        """Like `standardised`."""
        x = gather(rows, at, step, spare)
        squash(x[spare:], step, state["bulk.median"], state["bulk.width"], self.spread)
        return x

    def targets(self, labels: Vector) -> Matrix:
        """[rows, outputs]: one-hot classes, or standardised numbers. A missing label gives 0."""
        return _targets(labels, self.classes, self.label_centre, self.label_spread)
