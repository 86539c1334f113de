"""Finds each row's leaf, and adds up the leaves' values.

The trees are oblivious: all nodes of a level ask the same question, whether one column is above
one cut. So a row's leaf is its answers as a binary number, and many rows can be asked at once.
"""

import numpy as np
from numpy import uint8, uint64

from driftline.kernels import Buffer, IndexMatrix, Matrices, Matrix, kernel
from driftline.learners.committee.borrowing import borrowed
from driftline.learners.committee.trees.binning import Codes

DEPTH = 6
LEAVES = 2**DEPTH

Forest = tuple[IndexMatrix, Codes, Matrices]
"""The [trees, DEPTH] columns and cuts, and the [trees, outputs, LEAVES] values."""


@kernel
def find_leaves(forest: Forest, tree: int, codes: Codes, leaves: Buffer) -> None:
    """`codes` are [columns, rows]."""
    (columns, cuts, _), codes, leaves = borrowed((forest, codes, leaves))
    for i in range(len(leaves)):
        leaves[i] = 0
    for level in range(DEPTH):
        column, cut, bit = uint64(columns[tree, level]), cuts[tree, level], uint8(1 << level)
        for i in range(len(leaves)):
            leaves[i] |= bit if codes[column, i] > cut else uint8(0)


@kernel
def add_leaves(values: Matrices, tree: int, leaves: Buffer, scores: Matrix) -> None:
    """To [outputs, rows]. Of two classes, the first one's score stays as it is."""
    values, leaves, scores = borrowed((values, leaves, scores))
    for c in range(len(scores) == 2, len(scores)):
        for i in range(len(leaves)):
            scores[c, i] += values[uint64(tree), c, leaves[i]]


@kernel
def add_forest(forest: Forest, codes: Codes, scores: Matrix) -> None:
    """Add every tree to [outputs, rows]."""
    leaves = np.empty(codes.shape[1], np.uint8)
    for tree in range(len(forest[0])):
        find_leaves(forest, tree, codes, leaves)
        add_leaves(forest[2], tree, leaves, scores)
