"""The product of two matrices, in which nearly all of the committee's arithmetic is done.

Each element is summed in one fixed order, so a row of the product does not depend on the other
rows. BLAS does not promise that.
"""

import numpy as np

from driftline.kernels import Matrix, Strided, kernel
from driftline.learners.committee.tile import tile_multiplier

# Each of these has eight registers of sums.
tile_4x16, tile_8x8 = tile_multiplier(4, 16), tile_multiplier(8, 8)
tile_8x4, tile_8x2, tile_8x1 = (tile_multiplier(8, width) for width in (4, 2, 1))


@kernel
def matmul_into(a: Strided, b: Matrix, out: Matrix) -> None:
    """`out[:] = a @ b`"""
    if a.shape[1] != len(b) or len(out) != len(a) or out.shape[1] != b.shape[1]:
        raise ValueError("The matrices' shapes do not match.")
    # A last tile that would stick out is moved left, and works some columns out again.
    rows, columns = out.shape
    for top in range(0, rows, 4 if columns >= 16 else 8):
        if columns >= 16:
            for left in range(0, columns, 16):
                tile_4x16(a, b, out, top, min(left, columns - 16))
        elif columns >= 8:
            for left in range(0, columns, 8):
                tile_8x8(a, b, out, top, min(left, columns - 8))
        elif columns >= 4:
            for left in range(0, columns, 4):
                tile_8x4(a, b, out, top, min(left, columns - 4))
        elif columns >= 2:
            for left in range(0, columns, 2):
                tile_8x2(a, b, out, top, min(left, columns - 2))
        elif columns == 1:
            tile_8x1(a, b, out, top, 0)


@kernel
def matmul(a: Strided, b: Matrix) -> Matrix:
    out = np.empty((len(a), b.shape[1]), np.float32)
    matmul_into(a, b, out)
    return out


@kernel
def transpose(a: Strided) -> Matrix:
    """A contiguous copy of `a.T`."""
    out = np.empty((a.shape[1], len(a)), np.float32)
    for i in range(len(a)):
        for j in range(a.shape[1]):
            out[j, i] = a[i, j]
    return out
