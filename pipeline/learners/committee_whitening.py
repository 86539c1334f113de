"""Whitening in blocks of inputs, so that its cost is linear in the columns.

A stack of block-diagonal matrices is held as [stack * blocks, block, block].
"""

from math import ceil

import torch
from torch import Tensor
from torch.nn.functional import pad

BLOCK = 102
"""The most inputs in a block of a preconditioner."""


def split(x: Tensor, block: int) -> Tensor:
    """[stack * blocks, rows, block] for [stack, rows, inputs], padded with zeros."""
    if x.shape[2] <= block:
        return x
    return pad(x, (0, -x.shape[2] % block)).unflatten(2, (-1, block)).transpose(1, 2).flatten(0, 1)


def even_block(inputs: int) -> int:
    """The size of the fewest equal blocks, each of whole columns with their context."""
    return inputs if inputs <= BLOCK else 3 * ceil(inputs / ceil(inputs / BLOCK) / 3)


def transform(x: Tensor, matrices: Tensor) -> Tensor:
    """Multiply [stack, rows, inputs] by block-diagonal matrices."""
    if x.shape[2] <= (block := matrices.shape[2]):
        return x.bmm(matrices)
    blocks = split(x, block).bmm(matrices).unflatten(0, (len(x), -1))
    return blocks.transpose(1, 2).flatten(2)[..., : x.shape[2]]


def whitener(x: Tensor, damping: float, block: int) -> Tensor:
    """The matrices that decorrelate [stack, rows, inputs], and leave inputs of one size alone.

    Directions with under `damping` times the mean variance are not stretched any further.
    """
    blocks = split(x, block)
    moments = blocks.mT.bmm(blocks)
    return inverse_root(moments.div_(level(moments)), damping)


def preconditioner(x: Tensor, damping: float) -> Tensor:
    """The matrices that turn a layer's gradient into the step it would take on whitened inputs."""
    half = whitener(x, damping, even_block(x.shape[2]))
    return half.bmm(half.mT)


def blank_preconditioner(x: Tensor) -> Tensor:
    """Zeros in the shape of `preconditioner`'s result."""
    block = even_block(x.shape[2])
    return torch.zeros(len(x) * ceil(x.shape[2] / block), block, block)


def level(matrices: Tensor) -> Tensor:
    """The mean of each matrix's diagonal, kept above 0."""
    return matrices.diagonal(dim1=1, dim2=2).mean(1).add_(1e-3).view(-1, 1, 1)


def inverse_root(matrices: Tensor, damping: float | Tensor) -> Tensor:
    """R such that RRᵀ is the inverse of the matrices, with `damping` added to their diagonals."""
    identity = torch.eye(matrices.shape[2], device=matrices.device)
    # The checked form of Cholesky would read its status back from the device.
    lower = torch.linalg.cholesky_ex(matrices + damping * identity).L
    return torch.linalg.solve_triangular(lower, identity, upper=False).mT
