"""The units in which a learner gets a stream's values."""

from dataclasses import dataclass
from math import inf, isnan, nan

import numpy as np

from driftline.examples import widen
from driftline.features.scaling import WILD, Moments, no_columns
from driftline.kernels import DoubleMatrices, DoubleMatrix, Matrices, checked_kernel
from driftline.learners.estimator import TARGET_LIMIT
from driftline.storage.fields import stored

JUMP = 0.25
"""A scale jumps if a centre or a spread moves by this many spreads in one training."""
LARGEST = 1e30


@dataclass
class Scale:
    """The moments as of the last training, and the fixed units in which learners get values.

    Learners store float32, which cannot tell one timestamp from the next. So a column's first
    centre and spread become its origin and unit, and never change. All are [views, columns].
    """

    origin: np.ndarray = stored("origin", no_columns)
    unit: np.ndarray = stored("unit", no_columns)
    centre: np.ndarray = stored("centre", no_columns)
    """NaN for a column that has had no value."""
    spread: np.ndarray = stored("spread", no_columns)
    """Infinite for a constant."""

    def adopt(self, moments: Moments, width: int) -> None:
        shape = len(moments.count), width
        if self.origin.shape != shape:
            self.origin = np.zeros(shape) + widen(self.origin, width)
            self.unit = np.zeros(shape) + widen(self.unit, width, inf)
            self.centre, self.spread = np.full(shape, nan), np.full(shape, inf)
        _adopt(moments.count, moments.centre, moments.spread, *self._arrays())

    def is_far_from(self, moments: Moments) -> bool:
        return _has_jumped(moments.centre, moments.spread, self.centre, self.spread)

    def convert(self, values: np.ndarray) -> np.ndarray:
        """[rows, views, any columns] as float32 in these units, and with just these columns."""
        converted = np.empty((len(values), *self.origin.shape), np.float32)
        _convert(np.ascontiguousarray(values), *self._arrays(), converted)
        return converted

    def standardise(self, labels: np.ndarray) -> np.ndarray:
        """For a scale of one column. NaN until it has one."""
        if not self.centre.size:
            return np.full(labels.shape, nan)
        with np.errstate(over="ignore", invalid="ignore"):
            distances = (labels - self.centre.item()) / self.spread.item()
        return distances.clip(-TARGET_LIMIT, TARGET_LIMIT)

    def moments(self) -> np.ndarray:
        """The centre and then the spread, as float32 in these units."""
        moments = np.empty((2, *self.origin.shape), np.float32)
        _convert_moments(*self._arrays(), moments)
        return moments

    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return self.origin, self.unit, self.centre, self.spread


@checked_kernel
def _adopt(
    count: DoubleMatrix,
    new_centre: DoubleMatrix,
    new_spread: DoubleMatrix,
    origin: DoubleMatrix,
    unit: DoubleMatrix,
    centre: DoubleMatrix,
    spread: DoubleMatrix,
) -> None:
    for view in range(len(origin)):
        for column in range(origin.shape[1]):
            at, is_known = (view, column), column < count.shape[1]
            centre[at] = new_centre[at] if is_known and count[at] > 0 else nan
            spread[at] = new_spread[at] if is_known and new_spread[at] > 0 else inf
            if isnan(origin[at]):
                origin[at] = centre[at]
            if unit[at] == inf:
                unit[at] = spread[at]


@checked_kernel
def _has_jumped(
    new_centre: DoubleMatrix, new_spread: DoubleMatrix, centre: DoubleMatrix, spread: DoubleMatrix
) -> bool:
    for view in range(len(centre)):
        for column in range(centre.shape[1]):
            if column < new_centre.shape[1]:
                at = view, column
                had, has = 0 if spread[at] == inf else spread[at], new_spread[at]
                jump = JUMP * (had if had > has else has)
                if jump > 0 and (abs(new_centre[at] - centre[at]) > jump or abs(has - had) > jump):
                    return True
    return False


@checked_kernel
def _in_units(length: float, unit: float) -> float:
    ratio = length / unit
    return LARGEST if ratio > LARGEST else -LARGEST if ratio < -LARGEST else ratio


@checked_kernel
def _convert(
    values: DoubleMatrices,
    origin: DoubleMatrix,
    unit: DoubleMatrix,
    centre: DoubleMatrix,
    spread: DoubleMatrix,
    converted: Matrices,
) -> None:
    for view in range(len(origin)):
        for column in range(origin.shape[1]):
            at = view, column
            start, size, middle, reach = origin[at], unit[at], centre[at], WILD * spread[at]
            for row in range(len(values)):
                value = values[row, view, column] if column < values.shape[2] else nan
                if abs(value - middle) > reach:
                    value = middle + reach if value > middle else middle - reach
                converted[row, view, column] = _in_units(value - start, size)


@checked_kernel
def _convert_moments(
    origin: DoubleMatrix,
    unit: DoubleMatrix,
    centre: DoubleMatrix,
    spread: DoubleMatrix,
    moments: Matrices,
) -> None:
    for view in range(len(origin)):
        for column in range(origin.shape[1]):
            at = view, column
            moments[0, view, column] = _in_units(centre[at] - origin[at], unit[at])
            moments[1, view, column] = inf if spread[at] == inf else _in_units(spread[at], unit[at])
