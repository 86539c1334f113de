"""The members that vote with remembered labels: the most similar rows', and the latest rows'."""

from math import ceil

import numpy as np
from numpy import float32

from driftline.kernels import Matrices, Matrix, Vector, kernel
from driftline.learners.committee import replay
from driftline.learners.committee.elementwise import clip
from driftline.learners.committee.inputs import PLAIN, WITH_CONTEXT, Scaler
from driftline.learners.committee.matmul import matmul
from driftline.learners.committee.member import Members
from driftline.learners.committee.nets import Net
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
def recentre(x: Matrix, origin: Vector) -> Vector:
    """Subtract `origin` from each row of [dimensions, rows], and give their squared lengths."""
    norms = np.zeros(x.shape[1], np.float32)
    for j in range(len(x)):
        shift = origin[j]
        for i in range(x.shape[1]):
            x[j, i] -= shift
            norms[i] += x[j, i] * x[j, i]
    return norms


@kernel
def vote_by_distance(
    new: Matrix,
    new_norms: Vector,
    old: Matrix,
    old_norms: Vector,
    handicaps: Vector,
    labels: Vector,
    targets: Matrix,
    votes: Matrix,
) -> None:
    """The mean of the old rows' targets for each new row. Both are [dimensions, rows].

    Weights fall with the eighth power of the squared distance. That stands in for choosing the k
    nearest, which is slower.
    """
    rows, outputs = votes.shape
    tallies, totals = np.zeros((outputs, rows), np.float32), np.zeros(rows, np.float32)
    for start in range(0, old.shape[1], CHUNK):
        dots = matmul(old[:, start : start + CHUNK].T, new)
        for n in range(len(dots)):
            age = start + n
            if np.isnan(labels[age]):
                continue
            column = int(labels[age]) if outputs > 1 and 0 <= labels[age] < outputs else 0
            target, norm, handicap = targets[age, column], old_norms[age] + NEAREST, handicaps[age]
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
def fading_mean(labels: Vector, targets: Matrix, fading: Vector) -> Vector:
    mean, total = np.zeros(targets.shape[1], np.float32), LEAST_WEIGHT
    for age in range(len(labels)):
        if labels[age] == labels[age]:
            total += fading[age]
            for c in range(len(mean)):
                mean[c] += fading[age] * targets[age, c]
    for c in range(len(mean)):
        mean[c] /= total
    return mean


class Neighbours(Members):
    """Rows are compared in two spaces: whitened values, and a net's view of values and context."""

    names = "neighbours", "learned_neighbours", "recent_labels"

    def __init__(self, count: int, window: int, net: Net) -> None:
        self._count, self._net, ages = count, net, np.arange(count)
        self._handicaps = ((1 + ages / max(window, 100)) ** AGEING / UNIT).astype(float32)
        self._fading = np.maximum(LABELS_KEPT**ages, 1e-12).astype(float32)

    def init(self, shape: Shape) -> Arrays:
        size = min(shape.columns, METRIC_BLOCK)
        blocks = ceil(shape.columns / size)
        return {"neighbours.metric": np.tile(np.eye(size, dtype=float32), (blocks, 1, 1))}

    def vote(self, state: Arrays, scaler: Scaler, rows: Matrix, votes: Matrices) -> None:
        at, every = replay.latest(state, self._count), np.arange(len(rows))
        remembered, labels = state["replay.rows"], state["replay.labels"][at]
        targets = scaler.targets(labels)

        metric = state["neighbours.metric"]
        new = multiply_blocks(metric, scaler.squashed(state, rows, every, PLAIN))
        old = multiply_blocks(metric, scaler.squashed(state, remembered, at, PLAIN))
        self._vote(new, old, labels, targets, votes[0])

        projection, at = self._net.projection(state).T, at[: ceil(self._count * LEARNED_SHARE)]
        new = matmul(projection, scaler.squashed(state, rows, every, WITH_CONTEXT))
        old = matmul(projection, scaler.squashed(state, remembered, at, WITH_CONTEXT))
        self._vote(new, old, labels, targets, votes[1])

        votes[2] = fading_mean(labels, targets, self._fading)

    def learn(self, state: Arrays, scaler: Scaler) -> None:
        """Whiten by what the labels leave unexplained: for classes, the within-class covariance."""
        at = replay.latest(state, min(self._count, METRIC_ROWS))
        at = at[~np.isnan(state["replay.labels"][at])]
        z = scaler.squashed(state, state["replay.rows"], at, PLAIN)
        z -= z.sum(1, keepdims=True) / max(len(at), 1)
        targets = scaler.targets(state["replay.labels"][at])
        effects = matmul(z, targets) / (np.square(targets).sum(0) + 1e-3)
        z -= matmul(effects, np.ascontiguousarray(targets.T))
        fit_whitener(state["neighbours.metric"], z.T, DAMPING)

    def _vote(self, new: Matrix, old: Matrix, labels: Vector, targets: Matrix, out: Matrix) -> None:
        # Distances come from a difference of squares, which is exact only near the origin.
        origin = old[:, 0].copy() if old.size else np.zeros(len(old), float32)
        spaces = new, recentre(new, origin), old, recentre(old, origin)
        vote_by_distance(*spaces, self._handicaps, labels, targets, out)
