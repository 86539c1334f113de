"""Grows trees, each as a Newton step on the loss that the trees before it leave."""

import numpy as np
from numpy import float32, uint64

from driftline.kernels import Buffer, Indices, Matrices, Matrix, Single, Vector, kernel
from driftline.learners.committee.elementwise import clip, softmax
from driftline.learners.committee.trees.binning import AGE, Bins, Codes, bin_codes, choose_edges
from driftline.learners.committee.trees.histogram import GRADIENT, HESSIAN
from driftline.learners.committee.trees.predictor import (
    DEPTH,
    LEAVES,
    Forest,
    add_leaves,
    find_leaves,
)
from driftline.learners.committee.trees.splitting import choose_splits

RATE = float32(0.25)
CLASS_RIDGE, NUMBER_RIDGE = float32(3), float32(10)
"""Added to a leaf's hessian, so that a leaf of few rows takes a short step."""
LONGEST_STEP = float32(4)
ROW_SHARE, MOST_ROWS = 0.5, 4_000
COLUMN_SHARE, FEW_COLUMNS, MOST_COLUMNS = 0.75, 8, 31
"""What a tree's splits are chosen from. Its leaves are fitted to all rows."""
AGE_TURNS = 4
"""One tree in this many may split on the age. More would follow chance runs of labels."""
GOLDEN = (5**0.5 - 1) / 2
"""Its multiples' fractions are spread evenly, and stand in for random draws."""


@kernel
def differentiate(
    scores: Matrix, targets: Matrix, weights: Vector, classes: int, slopes: Matrices
) -> None:
    """Write [2, outputs, rows]: the negative gradient of the loss, and its hessian."""
    outputs, rows = scores.shape
    gradients, hessians = slopes[GRADIENT], slopes[HESSIAN]
    for c in range(outputs):
        for i in range(rows):
            gradients[c, i] = scores[c, i]
    if classes:
        softmax(gradients, classes)
    for c in range(outputs == 2, outputs):
        for i in range(rows):
            predicted = gradients[c, i]
            gradients[c, i] = weights[i] * (targets[c, i] - predicted)
            hessians[c, i] = weights[i] * (
                predicted * (float32(1) - predicted) if classes else float32(1)
            )


@kernel
def draw_rows(
    bins: Bins, columns: Indices, gradients: Vector, hessians: Vector, most: int, jitter: float
) -> tuple[Bins, Matrix]:
    """These columns of up to `most` rows, and those rows' [rows, 2] gradient and hessian.

    A row's chance rises with its gradient and hessian, which are divided by it to stay unbiased.
    """
    rows, total = len(bins), 1e-30
    for i in range(rows):
        total += abs(gradients[i]) + hessians[i]
    factor = float32(most / total if rows > most else 1e30)
    at, count, due = np.empty(rows + 1, np.int64), 0, int(jitter * 2**16)
    for i in range(rows):
        due += int(min((abs(gradients[i]) + hessians[i]) * factor, float32(1)) * float32(2**16))
        at[uint64(count)] = i
        count = due >> 16
    drawn, slopes = np.empty((count, len(columns)), np.uint8), np.empty((count, 2), np.float32)
    for n in range(count):
        row = uint64(at[n])
        chance = min((abs(gradients[row]) + hessians[row]) * factor, float32(1))
        slopes[n, GRADIENT], slopes[n, HESSIAN] = gradients[row] / chance, hessians[row] / chance
        for j in range(len(columns)):
            drawn[n, j] = bins[row, uint64(columns[j])]
    return drawn, slopes


@kernel
def fit_leaves(
    slopes: Matrices, leaves: Buffer, ridge: Single, rate: Single, values: Matrix
) -> None:
    """Write [outputs, LEAVES], from all rows."""
    outputs = slopes.shape[1]
    for c in range(outputs == 2, outputs):
        sums = np.zeros((values.shape[1], 2), np.float32)
        for i in range(len(leaves)):
            sums[leaves[i], GRADIENT] += slopes[GRADIENT, c, i]
            sums[leaves[i], HESSIAN] += slopes[HESSIAN, c, i]
        for leaf in range(len(sums)):
            step = sums[leaf, GRADIENT] / (sums[leaf, HESSIAN] + ridge)
            values[c, leaf] = rate * clip(step, -LONGEST_STEP, LONGEST_STEP)


def boost(
    examples: tuple[Codes, Matrix, Vector],
    scores: Matrix,
    classes: int,
    size: tuple[int, int],
    jitter: float,
) -> Forest:
    """New trees, which are also added to the [outputs, rows] scores.

    `examples` are [columns, rows] codes, [outputs, rows] targets, and weights. `size` is how many
    trees to grow, and the outputs that they have room for. With many classes, a tree's splits are
    chosen for one of them in turn, and its leaves serve all.
    """
    (codes, targets, weights), (trees, room), (outputs, rows) = examples, size, scores.shape
    columns, cuts = np.empty((trees, DEPTH), np.int64), np.empty((trees, DEPTH), np.int16)
    values, ridge = (
        np.zeros((trees, room, LEAVES), float32),
        CLASS_RIDGE if classes else NUMBER_RIDGE,
    )
    edges = choose_edges(codes, jitter)
    bins, most = bin_codes(codes, edges), min(int(rows * ROW_SHARE) + 1, MOST_ROWS)
    slopes, leaves = np.empty((2, outputs, rows), float32), np.empty(rows, np.uint8)
    for tree in range(trees):
        differentiate(scores, targets, weights, classes, slopes)
        fraction = (jitter + tree * GOLDEN) % 1
        output = 1 if classes == 2 else (int(jitter * outputs) + tree) % outputs
        tried = _draw_columns(len(codes) - 1, fraction, with_age=tree % AGE_TURNS == 0)
        drawn = draw_rows(
            bins, tried, slopes[GRADIENT, output], slopes[HESSIAN, output], most, fraction
        )
        chosen, last_bins = choose_splits(*drawn, ridge)
        columns[tree], cuts[tree] = tried[chosen], edges[tried[chosen], last_bins]
        find_leaves((columns, cuts, values), tree, codes, leaves)
        fit_leaves(slopes, leaves, ridge, RATE, values[tree])
        add_leaves(values, tree, leaves, scores)
    return columns, cuts, values


def _draw_columns(columns: int, fraction: float, with_age: bool) -> Indices:
    count = min(max(int(columns * COLUMN_SHARE), FEW_COLUMNS), MOST_COLUMNS)
    numbers = np.arange(1, 1 + columns)
    drawn = numbers[((numbers + 1_000) ** 2 * fraction % 1).argsort(stable=True)[:count]]
    return np.append(drawn, AGE) if with_age else drawn
