"""The product of two matrices, in which nearly all of the committee's arithmetic is done.

Each element is summed in one fixed order, so a row of the product does not depend on the other
rows. BLAS does not promise that.
"""

import numpy as np

from driftline.kernels import Matrix, Strided, kernel
from driftline.learners.committee.borrowing import borrowed
from driftline.learners.committee.tile import tile_multiplier

# Each of these has eight registers of sums.
tile_2x32, tile_4x16 = tile_multiplier(2, 32), tile_multiplier(4, 16)
tile_8x8, tile_8x4, tile_8x2, tile_8x1 = (tile_multiplier(8, width) for width in (8, 4, 2, 1))


@kernel
def matmul_into(a: Strided, b: Matrix, out: Matrix) -> None:
    """`out[:] = a @ b`"""
    a, b, out = borrowed((a, b, out))
    if a.shape[1] != len(b) or len(out) != len(a) or out.shape[1] != b.shape[1]:
        raise ValueError("The matrices' shapes do not match.")
    done, (rows, columns) = 0, out.shape
    while done < columns:
        width = 32 if rows <= 2 else 16
        while width > columns or width >= 2 * (columns - done):
            width //= 2
        # A last strip that would stick out is moved left, and works some columns out again.
        left = min(done, columns - width)
        if width == 32:
            tile_2x32(a, b, out, left)
        elif width == 16:
            tile_4x16(a, b, out, left)
        elif width == 8:
            tile_8x8(a, b, out, left)
        elif width == 4:
            tile_8x4(a, b, out, left)
        elif width == 2:
            tile_8x2(a, b, out, left)
        else:
            tile_8x1(a, b, out, left)
        done += width


@kernel
def matmul(a: Strided, b: Matrix) -> Matrix:
    a, b = borrowed((a, b))
    out = np.empty((len(a), b.shape[1]), np.float32)
    matmul_into(a, b, out)
    return out
