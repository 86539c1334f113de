"""Whitening in blocks of inputs, so that its cost is linear in the columns.

A block-diagonal matrix is held as [blocks, size, size]. The last block may be only partly used.
"""

from math import ceil
from typing import Annotated

import numba
import numpy as np

from driftline.kernels import Matrices, Matrix, Strided, kernel
from driftline.learners.committee.matmul import matmul, matmul_into

Doubles = Annotated[np.ndarray, numba.float64[::1]]

LARGEST_BLOCK = 102
"""The most inputs in a block of a preconditioner."""


@kernel
def _subtract_multiple(row: Doubles, other: Doubles, factor: float) -> None:
    for j in range(len(row)):
        row[j] -= factor * other[j]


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
            _subtract_multiple(work[i, i:end], work[k, i:end], work[k, i])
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
    out, size = np.empty(x.shape, np.float32), blocks.shape[1]
    for start in range(0, len(x), size):
        used = min(size, len(x) - start)
        block = blocks[start // size, :used, :used]
        matmul_into(block, x[start : start + used], out[start : start + used])
    return out


def fit_whitener(blocks: Matrices, x: Strided, damping: float) -> None:
    """Set the blocks to decorrelate [rows, inputs], and to leave inputs of one size alone.

    Directions with under `damping` times the mean variance are not stretched any further.
    """
    size = blocks.shape[1]
    for start in range(0, x.shape[1], size):
        part = np.ascontiguousarray(x[:, start : start + size])
        moments, used = matmul(part.T, part), part.shape[1]
        moments /= mean_diagonal(moments)
        blocks[start // size, :used, :used] = inverse_cholesky(moments, damping)


def fit_preconditioner(blocks: Matrices, x: Strided, damping: float) -> None:
    """Set the blocks to turn a layer's gradient into the step it would take on whitened inputs."""
    blocks.fill(0)
    fit_whitener(blocks, x, damping)
    for block in blocks:
        block[:] = matmul(block.T, block)


def blank_preconditioner(inputs: int) -> Matrices:
    """Zeros, in the fewest equal blocks that hold whole columns with their context."""
    blocks = ceil(inputs / LARGEST_BLOCK)
    size = inputs if blocks == 1 else 3 * ceil(inputs / blocks / 3)
    return np.zeros((ceil(inputs / size), size, size), np.float32)
