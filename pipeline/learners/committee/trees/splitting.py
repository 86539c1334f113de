"""Chooses a tree's questions, level by level, for the most gain over all of a level's leaves."""

import numpy as np
from numpy import float32, uint64

from driftline.kernels import Indices, Matrices, Matrix, Single, kernel
from driftline.learners.committee.trees.binning import BINS, Bins
from driftline.learners.committee.trees.histogram import GRADIENT, HESSIAN, fill, subtract
from driftline.learners.committee.trees.predictor import DEPTH, LEAVES


@kernel
def best_cut(histograms: Matrices, ridge: Single) -> tuple[int, int]:
    """The column, and the last bin that goes left. If no cut gains, that is the last bin of all."""
    cells = histograms.shape[2]
    columns, gains = cells // BINS, np.zeros(cells, np.float32)
    for leaf in range(len(histograms)):
        gradients, hessians = histograms[leaf, GRADIENT], histograms[leaf, HESSIAN]
        gradient, hessian = gradients[cells - 1], hessians[cells - 1]
        for n in range(cells):
            left, right = gradients[n], gradient - gradients[n]
            left_weight, right_weight = hessians[n] + ridge, hessian - hessians[n] + ridge
            gains[n] += left * left / left_weight + right * right / right_weight
    best = cells - 1
    most = gains[best] * float32(1.0001)
    for n in range(cells - columns):
        if gains[n] > most:
            best, most = n, gains[n]
    return best % columns, best // columns


@kernel
def choose_splits(bins: Bins, slopes: Matrix, ridge: Single) -> tuple[Indices, Indices]:
    """Each level's column and bin, for [rows, columns] and their [rows, 2] gradient and hessian."""
    count, width = bins.shape
    histograms = np.empty((LEAVES // 2, 2, BINS * width), np.float32)
    columns, cuts = np.empty(DEPTH, np.int64), np.empty(DEPTH, np.int64)
    leaves, sides = np.zeros(count, np.uint8), np.empty((2, count), np.int64)
    for i in range(count):
        sides[0, i] = i
    fill(histograms[:1], bins, slopes, sides[0], leaves)
    for level in range(DEPTH):
        parents = 1 << level
        column, cut = best_cut(histograms[:parents], ridge)
        columns[level], cuts[level] = column, cut
        if level == DEPTH - 1:
            break
        right = 0
        for i in range(count):
            sides[0, uint64(i - right)] = sides[1, uint64(right)] = i
            right += bins[i, uint64(column)] > cut
        # Only the smaller side is summed. The other is what that leaves of the parent.
        left_is_smaller, children = 2 * right > count, histograms[parents : 2 * parents]
        rows = sides[0, : count - right] if left_is_smaller else sides[1, :right]
        fill(children, bins, slopes, rows, leaves)
        subtract(histograms[:parents], children, left_is_smaller)
        for n in range(right):
            leaves[uint64(sides[1, n])] += parents
    return columns, cuts
