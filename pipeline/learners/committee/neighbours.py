"""The members that vote with remembered labels: the most similar rows', and the latest rows'."""

from math import ceil

import numpy as np
from numpy import float32

from driftline.kernels import Matrices, Matrix, Vector, kernel
from driftline.learners.committee import replay
from driftline.learners.committee.elementwise import clip
from driftline.learners.committee.inputs import (
    PLAIN,
    WITH_CONTEXT,
    Batch,
    Coding,
    Scaler,
    target_of,
)
from driftline.learners.committee.matmul import matmul
from driftline.learners.committee.member import Members
from driftline.learners.committee.nets import Net
from driftline.learners.committee.pace import Pace
from driftline.learners.committee.whitening import fit_whitener, multiply_blocks
from driftline.learners.estimator import Arrays, Shape

METRIC_ROWS, METRIC_BLOCK = 300, 99
DAMPING = 0.1
AGEING = 0.3
"""A row's squared distance grows with this power of its age in windows."""
LABELS_KEPT = 0.98
LEARNED_SHARE = 0.5
"""Of the rows that can be neighbours, the latest share that are compared in the net's view too."""
NEAREST, FURTHEST, UNIT = float32(1e-3), float32(1e5), float32(10)
"""Between these squared distances, in this unit, an eighth power fits a float32."""
LEAST_WEIGHT = float32(1e-35)
CHUNK = 64
"""Remembered rows whose distances are worked out at a time, so that those stay in the cache."""


@kernel
def recentre(x: Matrix, old: Matrix) -> Vector:
    """Subtract the first of `old` from each of [dimensions, rows]. Gives their squared lengths."""
    norms = np.zeros(x.shape[1], np.float32)
    for j in range(len(x)):
        shift = old[j, 0] if old.size else float32(0)
        for i in range(x.shape[1]):
            x[j, i] -= shift
            norms[i] += x[j, i] * x[j, i]
    return norms


@kernel
def vote_by_distance(
    new: Matrix, old: Matrix, handicaps: Vector, labels: Vector, coding: Coding, votes: Matrix
) -> None:
    """The mean of the old rows' targets for each new row. Both are [dimensions, rows].

    Weights fall with the eighth power of the squared distance. That stands in for choosing the k
    nearest, which is slower. It changes `new` and `old`.
    """
    # Distances come from a difference of squares, which is exact only near the origin.
    new_norms = recentre(new, old)
    old_norms = recentre(old, old)
    rows, outputs = votes.shape
    tallies, totals = np.zeros((outputs, rows), np.float32), np.zeros(rows, np.float32)
    for start in range(0, old.shape[1], CHUNK):
        dots = matmul(old[:, start : start + CHUNK].T, new)
        for n in range(len(dots)):
            age = start + n
            if np.isnan(labels[age]):
                continue
            column, target = target_of(labels[age], coding)
            norm, handicap = old_norms[age] + NEAREST, handicaps[age]
            for i in range(rows):
                distance = (norm + new_norms[i] - float32(2) * dots[n, i]) * handicap
                weight = float32(1) / clip(distance, NEAREST / UNIT, FURTHEST / UNIT)
                weight *= weight
                weight *= weight
                weight *= weight
                tallies[column, i] += weight * target
                totals[i] += weight
    for i in range(rows):
        for c in range(outputs):
            votes[i, c] = tallies[c, i] / max(totals[i], LEAST_WEIGHT)


@kernel
def vote_by_age(fading: Vector, labels: Vector, coding: Coding, votes: Matrix) -> None:
    """The fading mean of the labels' targets, for every row."""
    tallies, total = np.zeros(votes.shape[1], np.float32), LEAST_WEIGHT
    for age in range(len(labels)):
        if labels[age] == labels[age]:
            column, target = target_of(labels[age], coding)
            tallies[column] += fading[age] * target
            total += fading[age]
    for c in range(len(tallies)):
        for i in range(len(votes)):
            votes[i, c] = tallies[c] / total


class Neighbours(Members):
    """Rows are compared in two spaces: whitened values, and a net's view of values and context."""

    names = "neighbours", "learned_neighbours", "recent_labels"
    wage = 0.002

    def __init__(self, count: int, window: int, net: Net) -> None:
        self._count, self._net, ages = count, net, np.arange(count)
        self._handicaps = ((1 + ages / max(window, 100)) ** AGEING / UNIT).astype(float32)
        self._fading = np.maximum(LABELS_KEPT**ages, 1e-12).astype(float32)

    def init(self, shape: Shape) -> Arrays:
        size = min(shape.columns, METRIC_BLOCK)
        blocks = ceil(shape.columns / size)
        return {"neighbours.metric": np.tile(np.eye(size, dtype=float32), (blocks, 1, 1))}

    def vote(self, state: Arrays, scaler: Scaler, batch: Batch, votes: Matrices) -> None:
        (at, labels), remembered = replay.latest(state, self._count), state["replay.rows"]

        metric = state["neighbours.metric"]
        new = multiply_blocks(metric, batch.squashed[::PLAIN].copy())
        old = multiply_blocks(metric, scaler.squashed(remembered, at, PLAIN))
        vote_by_distance(new, old, self._handicaps, labels, scaler.coding, votes[0])

        projection, at = self._net.projection(state).T, at[: ceil(self._count * LEARNED_SHARE)]
        new = matmul(projection, batch.squashed)
        old = matmul(projection, scaler.squashed(remembered, at, WITH_CONTEXT))
        vote_by_distance(new, old, self._handicaps, labels, scaler.coding, votes[1])

        vote_by_age(self._fading, labels, scaler.coding, votes[2])

    def learn(self, state: Arrays, scaler: Scaler, pace: Pace) -> None:
        """Whiten by what the labels leave unexplained: for classes, the within-class covariance."""
        if pace is not Pace.REFIT:
            return
        at, labels = replay.latest(state, min(self._count, METRIC_ROWS))
        at, labels = at[known := ~np.isnan(labels)], labels[known]
        z = scaler.squashed(state["replay.rows"], at, PLAIN)
        z -= z.sum(1, keepdims=True) / max(len(at), 1)
        targets = scaler.targets(labels)
        effects = matmul(z, targets) / (np.square(targets).sum(0) + 1e-3)
        z -= matmul(effects, np.ascontiguousarray(targets.T))
        fit_whitener(state["neighbours.metric"], z, DAMPING)
