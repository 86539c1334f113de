"""Whitening in blocks of inputs, so that its cost is linear in the columns.

A block-diagonal matrix is held as [blocks, size, size]. The last block may be only partly used.
"""

from math import ceil

import numpy as np
from numpy import float32, uint64

from driftline.kernels import Matrices, Matrix, kernel
from driftline.learners.committee.borrowing import borrowed
from driftline.learners.committee.matmul import matmul, matmul_into
from driftline.learners.committee.transpose import transpose

LARGEST_BLOCK = 102
"""The most inputs in a block of a preconditioner."""


@kernel
def inverse_cholesky(matrix: Matrix, damping: float) -> Matrix:
    """The inverse of L, where LLᵀ is the symmetric matrix with `damping` added to its diagonal.

    Gaussian elimination turns [matrix | identity] into [Lᵀ | that inverse].
    """
    size = len(matrix)
    work = np.zeros((size, 2 * size))
    for i in range(size):
        for j in range(size):
            work[i, j] = matrix[i, j]
        work[i, i] += damping
        work[i, size + i] = 1
    inverse = np.empty((size, size), np.float32)
    for k in range(size):
        end, scale = size + k + 1, 1 / np.sqrt(work[k, k])
        for j in range(k, end):
            work[k, j] *= scale
        for i in range(k + 1, size):
            factor = work[k, i]
            for column in range(uint64(i), uint64(end)):
                work[i, column] -= factor * work[k, column]
        for j in range(size):
            inverse[k, j] = work[k, size + j]
    return inverse


@kernel
def mean_diagonal(matrix: Matrix) -> float:
    """Kept above 0."""
    total = 0.0
    for i in range(len(matrix)):
        total += matrix[i, i]
    return total / len(matrix) + 1e-3


@kernel
def multiply_blocks(blocks: Matrices, x: Matrix) -> Matrix:
    """A block-diagonal matrix times [inputs, anything]."""
    blocks, x = borrowed((blocks, x))
    out, size = np.empty(x.shape, np.float32), blocks.shape[1]
    for start in range(0, len(x), size):
        used = min(size, len(x) - start)
        block = blocks[start // size, :used, :used]
        matmul_into(block, x[start : start + used], out[start : start + used])
    return out


def fit_whitener(blocks: Matrices, x: Matrix, damping: float) -> None:
    """Set the blocks to decorrelate [inputs, rows], and to leave inputs of one size alone.

    Directions with under `damping` times the mean variance are not stretched any further.
    """
    size = blocks.shape[1]
    for start in range(0, len(x), size):
        part = x[start : start + size]
        moments, used = matmul(part, transpose(part)), len(part)
        moments /= mean_diagonal(moments)
        blocks[start // size, :used, :used] = inverse_cholesky(moments, damping)


def fit_preconditioner(blocks: Matrices, x: Matrix, damping: float) -> None:
    """Set the blocks to turn a layer's gradient into the step it would take on whitened inputs."""
    fit_whitener(halves := np.zeros(blocks.shape, float32), x, damping)
    for n in range(len(blocks)):
        matmul_into(halves[n].T, halves[n], blocks[n])


def blank_preconditioner(inputs: int) -> Matrices:
    """Zeros, in the fewest equal blocks that hold whole columns with their context."""
    blocks = ceil(inputs / LARGEST_BLOCK)
    size = inputs if blocks == 1 else 3 * ceil(inputs / blocks / 3)
    return np.zeros((ceil(inputs / size), size, size), np.float32)
