"""Stacking: a regression of the label on what several predictors said, which adapts as it goes.

A term is one predictor's opinion: a number, or a logit for each class. The stack gives each term
one weight, whatever the class, so it learns from few labels and needs no change for a new class.
"""

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np
from numpy import float32

from driftline.kernels import Doubles, Matrices, Matrix, Vector, checked_kernel
from driftline.learners.committee.elementwise import softmax
from driftline.learners.committee.matmul import matmul
from driftline.learners.committee.transpose import transpose
from driftline.learners.committee.whitening import inverse_cholesky, mean_diagonal
from driftline.settings.model import ModelSettings
from driftline.storage.fields import stored

LOG, SQUARED, ABSOLUTE = range(3)
"""The losses: for classes, for a mean, and for a median."""
FULL = 40.0
"""For a mean, an error counts in full up to this many times the usual one. So the rare large labels
of a heavy tail are all there, and one absurd label is not."""
VARIANCE_KEPT = 0.9995
MOST_TAIL = 30.0
"""The usual error is at most this many times a window's median one."""
SMALL = 0.1
"""For a median, errors are squared up to this share of the usual one."""
LEAST_ERROR = 1e-4
TEMPERING = 3.0
"""A number's errors are seldom independent, so this many rows count as one."""


class Prior(NamedTuple):
    firmness: float
    """Holds the weights to their start, in about rows of evidence."""
    kept: float
    """The share of the evidence that is left after one more label."""
    leverage: float = inf
    """For a mean: a row whose terms pass this many usual errors counts no more for it."""


@dataclass
class Stack:
    """Terms are [terms, rows, outputs], in float32. The first always has the weight 1, and the
    others start from 0."""

    sums: np.ndarray = stored("sums", lambda: np.empty((2, 0), float32))
    """[2 + terms, terms]: the weights, the evidence for them, and the curvature of the loss."""
    variance: float = stored("variance", 0.0)
    """Of its recent errors, if it is for a mean."""

    def combine(self, terms: Matrices, regression: bool) -> Matrix:
        """[rows, outputs]"""
        weights = self.sums[0] if self.sums.size else np.zeros(len(terms), float32)
        return _combine(terms, weights, regression)

    def learn(self, terms: Matrices, labels: Doubles, loss: int, prior: Prior) -> None:
        if not len(labels):
            return
        if not self.sums.size:
            self.sums = np.zeros((2 + len(terms), len(terms)), float32)
        outputs = self.combine(terms, loss != LOG)
        if loss == LOG:
            slope, bend = _of_classes(terms, outputs, labels)
        else:
            sizes = abs(errors := labels - outputs[:, 0])
            weights = _for_median(sizes) if loss == ABSOLUTE else self._for_mean(sizes)
            if loss == SQUARED and prior.leverage < inf:
                weights /= 1 + weights * (abs(terms[1:, :, 0]).max(0) / prior.leverage) ** 2
            slope, bend = _of_numbers(terms, errors, weights)
        _step(self.sums, slope, bend, prior.kept ** len(labels), prior.firmness)

    def fits(self, terms: int) -> bool:
        is_shaped = self.sums.shape in ((2, 0), (2 + terms, terms))
        return self.sums.dtype == float32 and is_shaped and self.variance >= 0

    def _for_mean(self, sizes: Doubles) -> Doubles:
        """A window's few large errors must not lower its weight, or the mean would run low."""
        bulk = np.sort(sizes)[len(sizes) // 2] if len(sizes) > 4 else 0
        usual = max(self.variance or np.mean(sizes * sizes), LEAST_ERROR**2)
        variance = min(max(usual, 2 * bulk**2), max((MOST_TAIL * bulk) ** 2, usual / 2))
        most, kept = FULL * variance**0.5, VARIANCE_KEPT ** len(sizes)
        news = np.mean(np.minimum(sizes, most) ** 2) / variance
        self.variance = float(min(usual, variance) * (kept + (1 - kept) * news))
        return most / np.maximum(sizes, most) / variance


def _for_median(sizes: Doubles) -> Doubles:
    """The weights with which least squares minimises the absolute error."""
    usual = sizes.mean() + LEAST_ERROR
    return 1 / (usual * np.maximum(sizes, SMALL * usual))


def loss_of(settings: ModelSettings) -> int:
    if settings.task != "regression":
        return LOG
    estimate = settings.estimate or ("median" if settings.horizon else "mean")
    return ABSOLUTE if estimate == "median" else SQUARED


@checked_kernel
def _combine(terms: Matrices, weights: Vector, regression: bool) -> Matrix:
    count, rows, outputs = terms.shape
    flat = terms.reshape(count, rows * outputs)
    used = weights.copy()
    used[0] = 1
    combined = matmul(used.reshape(1, count), flat).reshape(rows, outputs)
    if regression:
        return combined
    logits = transpose(combined)
    softmax(logits, outputs)
    return transpose(logits)


@checked_kernel
def _products(terms: Matrix, pulls: Matrix, weights: Vector) -> tuple[Matrix, Matrix]:
    """A window's slope and curvature. It changes `terms`."""
    slope, unweighted = matmul(terms, pulls), transpose(terms)
    for term in range(len(terms)):
        for n in range(len(weights)):
            terms[term, n] *= weights[n]
    return slope, matmul(terms, unweighted)


@checked_kernel
def _of_classes(terms: Matrices, chances: Matrix, labels: Doubles) -> tuple[Matrix, Matrix]:
    """For the log loss."""
    count, rows, classes = terms.shape
    centred = np.empty((count, rows * classes), np.float32)
    pulls, weights = np.zeros((rows * classes, 1), np.float32), np.empty(rows * classes, np.float32)
    for i in range(rows):
        for c in range(classes):
            pulls[i * classes + c, 0] = is_true = c == labels[i]
            # Counting the true class keeps a step short where the stack was sure and wrong.
            weights[i * classes + c] = 0.8 * chances[i, c] + 0.2 * is_true
        for term in range(count):
            mean = float32(0)
            for c in range(classes):
                mean += terms[term, i, c] * chances[i, c]
            for c in range(classes):
                centred[term, i * classes + c] = terms[term, i, c] - mean
    return _products(centred, pulls, weights)


@checked_kernel
def _of_numbers(terms: Matrices, errors: Doubles, weights: Doubles) -> tuple[Matrix, Matrix]:
    """For weighted least squares."""
    count, rows, _ = terms.shape
    pulls, tempered = np.empty((rows, 1), np.float32), np.empty(rows, np.float32)
    for i in range(rows):
        tempered[i], pulls[i, 0] = weights[i] / TEMPERING, weights[i] / TEMPERING * errors[i]
    return _products(terms.copy().reshape(count, rows), pulls, tempered)


@checked_kernel
def _step(sums: Matrix, slope: Matrix, bend: Matrix, kept: float, firmness: float) -> None:
    """Go to the minimum of all windows' losses, each as a quadratic and discounted by age."""
    weights, evidence, curvature = sums[0], sums[1:2], sums[2:]
    for i in range(1, len(weights)):
        evidence[0, i] = evidence[0, i] * kept + slope[i, 0]
        for j in range(1, len(weights)):
            evidence[0, i] += bend[i, j] * weights[j]
            curvature[i, j] = curvature[i, j] * kept + bend[i, j]
    # The second part keeps the matrix positive in float32, however alike the terms are.
    half = inverse_cholesky(curvature, firmness + 1e-4 * mean_diagonal(curvature))
    solved = matmul(half.T, matmul(half, transpose(evidence)))
    for i in range(len(weights)):
        weights[i] = solved[i, 0]
