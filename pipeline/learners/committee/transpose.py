"""Turns rows into columns. Rows are stored whole, but loops are quickest along one input."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import uint64

from driftline.kernels import Indices, Matrix, kernel
from driftline.learners.committee.borrowing import borrowed

HEIGHT, WIDTH = 8, 4
CHUNK = 64
"""Rows that are gathered at a time, so that they stay in the cache."""


def _transpose_tile(_: Any, rows: Any, at: Any, out: Any, top: Any, left: Any) -> Any:
    """`out[left : left + 4, top : top + 8] = rows[at[top : top + 8], left : left + 4].T`

    It is in LLVM's vector instructions. Not even NUMBA_BOUNDSCHECK checks its indices.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        (ROWS, AT, OUT), (top, left), kinds = range(3), arguments[3:], signature.args

        def address(n: int, *indices: Any) -> Any:
            array = context.make_array(kinds[n])(context, builder, arguments[n])
            return cgutils.get_item_pointer(context, builder, kinds[n], array, indices)

        def as_vector(pointer: Any, length: int) -> Any:
            return builder.bitcast(pointer, ir.VectorType(ir.FloatType(), length).as_pointer())

        def load(n: int) -> Any:
            row = builder.load(address(AT, builder.add(top, top.type(n))))
            return builder.load(as_vector(address(ROWS, row, left), WIDTH), align=4)

        def pick(a: Any, b: Any, lanes: list[int]) -> Any:
            return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), HEIGHT)(lanes))

        # Each half of these four vectors is a 4x4 square, which two rounds of zipping transpose.
        lines = [pick(load(n), load(n + 4), list(range(HEIGHT))) for n in range(4)]
        zips = [0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]
        for _ in range(2):
            lines = [pick(lines[n], lines[n + 2], lanes) for n in range(2) for lanes in zips]
        for n, line in enumerate(lines):
            start = address(OUT, builder.add(left, left.type(n)), top)
            builder.store(line, as_vector(start, HEIGHT), align=4)

    return types.void(rows, at, out, types.intp, types.intp), generate


transpose_tile: Callable[..., None] = intrinsic(_transpose_tile)


@kernel
def gather(rows: Matrix, at: Indices, step: int) -> Matrix:
    """`rows[at, ::step].T`"""
    rows, at = borrowed((rows, at))
    x = np.empty((rows.shape[1] // step, len(at)), np.float32)
    tiled = len(x) // WIDTH * WIDTH if step == 1 and len(at) >= HEIGHT else 0
    for start in range(0, len(at), CHUNK):
        end = min(start + CHUNK, len(at))
        for top in range(start, end, HEIGHT):
            for left in range(0, tiled, WIDTH):
                transpose_tile(rows, at, x, min(top, len(at) - HEIGHT), left)
        for j in range(tiled, len(x)):  # What the tiles have left.
            # An unsigned index spares Numba the test for one that counts from the end.
            for i in range(uint64(start), uint64(end)):
                x[j, i] = rows[uint64(at[i]), j * step]
    return x


@kernel
def transpose(a: Matrix) -> Matrix:
    """A contiguous copy of `a.T`."""
    every = np.empty(len(a), np.int64)
    for i in range(len(a)):  # np.arange is slow to compile.
        every[i] = i
    return gather(a, every, 1)
