"""A 90% interval around any learner's numbers, as wide as each row needs.

A model of the errors' size gives each row a scale. The bounds are quantiles of the recent errors
over their scales. As in adaptive conformal inference (Gibbs and Candès, 2021), each miss then
stretches them a little and each hit shrinks them, so that nine labels in ten fall inside.
"""

from dataclasses import dataclass
from math import exp, isnan, log, sqrt

import numpy as np

from driftline.examples import NOTHING, Examples
from driftline.kernels import DoubleMatrices, Doubles, Matrix, checked_kernel
from driftline.storage.fields import stored

COVERAGE = 0.9
REMEMBERED = 1_000
STEP, LEAST_STRETCH, MOST_STRETCH = 0.005, -0.5, 1.5
LAG_UNIT, MOST_PATIENCE = 200, 20
"""It adapts more slowly for each such number of rows that labels are late, lest it overshoot."""
NORMAL_QUANTILE = 1.645
BINS, BIN_WIDTH = 10, 0.6
"""For each column, in its standard deviations."""
WEIGHT, SQUARES = range(2)
COLUMN_RATE, PREDICTION_RATE, OVERALL_RATE = 0.4, 0.4, 0.02
MOST_SQUARES = 3_000.0
"""A weight's steps stop shrinking after about this many rows, so that it can follow a drift."""
MOST_RATIO = 8.0
"""An error counts up to this many times its row's scale."""
LOG_RANGE = 250.0


@dataclass
class Interval:
    """`inputs` are [1 + columns, rows]: the standardised prediction, and then each column."""

    errors: np.ndarray = stored("errors", NOTHING)
    """The latest labels less their predictions, over their scales."""
    stretch: float = stored("stretch", 0.0)
    """As a log."""
    bounds: list[float] = stored("bounds", lambda: [0.0, 0.0])
    overall: float = stored("overall", 0.0)
    bins: np.ndarray = stored("bins", lambda: np.zeros((0, BINS, 2)))
    """The log of a row's scale is `overall`, plus the weight of each input's bin."""

    def learn(self, window: Examples, inputs: Matrix, spread: float, lag: float) -> None:
        """Adapt to a window's errors. Until there are enough, go by the labels' spread."""
        patience = min(1 + int(lag / LAG_UNIT), MOST_PATIENCE)
        if window.issued.size and (scored := ~np.isnan(window.issued[:, 0] + window.labels)).any():
            (centre, lower, upper), labels = window.issued[scored].T, window.labels[scored]
            surplus = np.sum(((labels < lower) | (labels > upper)) - (1 - COVERAGE))
            stretch = self.stretch + STEP * float(surplus) / patience
            self.stretch = min(max(stretch, LEAST_STRETCH), MOST_STRETCH)
            errors = self._fit(labels - centre, np.ascontiguousarray(inputs[:, scored]), patience)
            if len(self.errors) == REMEMBERED:
                errors = errors[window.rows[scored] % patience == 0]
            self.errors = np.append(self.errors, errors)[-REMEMBERED:]
        if len(self.errors) >= 20:
            ordered, tail = np.sort(self.errors), int((1 - COVERAGE) / 2 * len(self.errors))
            bounds = min(ordered.item(tail), 0.0), max(ordered.item(-1 - tail), 0.0)
            self.bounds = [bound * exp(self.stretch) for bound in bounds]
        else:
            radius = NORMAL_QUANTILE * spread / exp(self.overall)
            self.bounds = [-radius, radius]

    def around(self, predictions: np.ndarray, inputs: Matrix) -> np.ndarray:
        """[rows, 3] for [rows, 1]: each prediction and its bounds."""
        return predictions + _scales(self.bins, self.overall, inputs)[:, None] * [0, *self.bounds]

    def fits(self) -> bool:
        """For a state that was just loaded."""
        is_finite = np.isfinite(
            [*self.bounds, self.stretch, self.bins.sum(), self.errors.sum()]
        ).all()
        is_shaped = self.bins.shape[1:] == (BINS, 2) and len(self.bounds) == 2
        return bool(is_finite) and is_shaped and abs(self.overall) <= LOG_RANGE

    def _fit(self, errors: np.ndarray, inputs: Matrix, patience: int) -> np.ndarray:
        """Gives the errors over their scales."""
        if len(self.bins) < len(inputs):
            self.bins = np.pad(self.bins, ((0, len(inputs) - len(self.bins)), (0, 0), (0, 0)))
        if not self.errors.any():
            self.overall = first_overall(errors)
        self.overall = _descend(self.bins, self.overall, inputs, errors, float(patience))
        return errors


def first_overall(errors: np.ndarray) -> float:
    sizes = abs(errors[errors != 0])
    return max(log(np.median(sizes)), -LOG_RANGE) if len(sizes) else 0.0


@checked_kernel
def _bin(value: float) -> int:
    return 0 if isnan(value) else int(min(max(value / BIN_WIDTH + BINS / 2, 0), BINS - 1))


@checked_kernel
def _scales(bins: DoubleMatrices, overall: float, inputs: Matrix) -> Doubles:
    scales = np.full(inputs.shape[1], overall)
    for column in range(min(len(bins), len(inputs))):
        for row in range(len(scales)):
            scales[row] += bins[column, _bin(inputs[column, row]), WEIGHT]
    for row in range(len(scales)):
        scales[row] = exp(min(max(scales[row], -LOG_RANGE), LOG_RANGE))
    return scales


@checked_kernel
def _descend(
    bins: DoubleMatrices, overall: float, inputs: Matrix, errors: Doubles, patience: float
) -> float:
    """AdaGrad on the Laplace likelihood, row by row. Gives the new `overall`.

    Each error is divided by the scale that its row had just before.
    """
    places, rate = np.empty(len(inputs), np.int64), COLUMN_RATE / max(len(inputs) - 1, 2) ** 0.75
    for row in range(len(errors)):
        total = overall
        for column in range(len(inputs)):
            places[column] = _bin(inputs[column, row])
            total += bins[column, places[column], WEIGHT]
        errors[row] = min(max(errors[row] / exp(min(max(total, -LOG_RANGE), LOG_RANGE)), -1e9), 1e9)
        slope = min(abs(errors[row]), MOST_RATIO) - 1
        overall = min(max(overall + OVERALL_RATE / patience**2 * slope, -LOG_RANGE), LOG_RANGE)
        for column in range(len(inputs)):
            squares = min(
                bins[column, places[column], SQUARES] + slope * slope, MOST_SQUARES * patience
            )
            step = (rate if column else PREDICTION_RATE) * slope / sqrt((10 + squares) * patience)
            bins[column, places[column], WEIGHT] += step
            bins[column, places[column], SQUARES] = squares
    return overall
