"""Sums of gradients and hessians for each leaf, bin and column, from which splits are chosen."""

import numpy as np
from numpy import uint64

from driftline.kernels import Buffer, Indices, Matrices, Matrix, kernel
from driftline.learners.committee.borrowing import borrowed
from driftline.learners.committee.trees.binning import BINS, Bins

GRADIENT, HESSIAN = 0, 1


@kernel
def fill(histograms: Matrices, bins: Bins, slopes: Matrix, rows: Indices, leaves: Buffer) -> None:
    """Write [leaves, 2, BINS * columns] for these rows. Each bin's sums include the lower bins'.

    `bins` are [rows, columns], and `slopes` are [rows, 2].
    """
    histograms, bins, slopes, rows, leaves = borrowed((histograms, bins, slopes, rows, leaves))
    columns = uint64(bins.shape[1])
    for leaf in range(len(histograms)):
        for part in range(2):
            for n in range(histograms.shape[2]):
                histograms[leaf, part, n] = 0
    for n in range(len(rows)):
        i = uint64(rows[n])
        leaf, gradient, hessian = leaves[i], slopes[i, GRADIENT], slopes[i, HESSIAN]
        for j in range(columns):
            cell = bins[i, j] * columns + uint64(j)
            histograms[leaf, GRADIENT, cell] += gradient
            histograms[leaf, HESSIAN, cell] += hessian
    below = np.empty(columns, np.float32)
    for leaf in range(len(histograms)):
        for part in range(2):
            for j in range(columns):
                below[j] = 0
            for b in range(BINS):
                for j in range(columns):
                    cell = uint64(b) * columns + uint64(j)
                    below[j] += histograms[leaf, part, cell]
                    histograms[leaf, part, cell] = below[j]


@kernel
def subtract(parents: Matrices, children: Matrices, swaps: bool) -> None:
    """Turn each parent into its other child. With `swaps`, the two children change places."""
    for leaf in range(len(parents)):
        for part in range(2):
            parent, child = parents[leaf, part], children[leaf, part]
            for n in range(len(parent)):
                given, other = child[n], parent[n] - child[n]
                parent[n], child[n] = (given, other) if swaps else (other, given)
