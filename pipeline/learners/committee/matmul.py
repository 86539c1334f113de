"""The product of two matrices, in which nearly all of the committee's arithmetic is done.

Each element is summed in one fixed order, so a row of the product does not depend on the other
rows. BLAS does not promise that. Numba's plain loops do, but they store each partial sum, so the
innermost loop here is written in LLVM's vector instructions, and keeps its sums in registers.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from pipeline.kernels import Matrix, Strided, kernel


@intrinsic(prefer_literal=True)
def _tile(_: Any, a: Any, b: Any, out: Any, top: Any, left: Any, height: Any, width: Any) -> Any:
    """Work out `height` rows and `width` columns of `out = a @ b`, from `top` and `left` on.

    The two sizes are constants. Rows past the last one are taken to be the last one.
    """
    if not all(isinstance(size, types.IntegerLiteral) for size in (height, width)):
        return None
    vector = ir.VectorType(ir.FloatType(), width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kinds, (top, left) = signature.args, arguments[3:5]
        arrays = [context.make_array(kinds[n])(context, builder, arguments[n]) for n in range(3)]
        a, b, out = zip(kinds[:3], arrays, strict=True)

        def address(matrix: Any, row: Any, column: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, *matrix, [row, column])

        def vector_address(matrix: Any, row: Any) -> Any:
            return builder.bitcast(address(matrix, row, left), vector.as_pointer())

        def broadcast(number: Any) -> Any:
            first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
            lanes = ir.VectorType(ir.IntType(32), vector.count)(None)
            return builder.shuffle_vector(first, first, lanes)

        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{vector.count}f32"
        )
        count, depth = cgutils.unpack_tuple(builder, arrays[0].shape)
        last = builder.sub(count, top.type(1))
        rows = [builder.add(top, top.type(n)) for n in range(height.literal_value)]
        rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
        with cgutils.for_range(builder, depth) as loop:
            right = builder.load(vector_address(b, loop.index), align=4)
            for row, total in zip(rows, sums, strict=True):
                factor = broadcast(builder.load(address(a, row, loop.index)))
                builder.store(builder.call(multiply_add, [factor, right, builder.load(total)]), total)
        for row, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), vector_address(out, row), align=4)

    return types.void(a, b, out, types.intp, types.intp, height, width), generate


@kernel
def matmul_into(a: Strided, b: Matrix, out: Matrix) -> None:
    """`out[:] = a @ b`"""
    if a.shape[1] != len(b) or len(out) != len(a) or out.shape[1] != b.shape[1]:
        raise ValueError("The matrices' shapes do not match.")
    # Every tile has eight registers of sums. A last one that would stick out to the right is
    # moved left, and works some columns out again.
    rows, columns = out.shape
    for top in range(0, rows, 4 if columns >= 16 else 8):
        if columns >= 16:
            for left in range(0, columns, 16):
                _tile(a, b, out, top, min(left, columns - 16), 4, 16)
        elif columns >= 8:
            for left in range(0, columns, 8):
                _tile(a, b, out, top, min(left, columns - 8), 8, 8)
        elif columns >= 4:
            for left in range(0, columns, 4):
                _tile(a, b, out, top, min(left, columns - 4), 8, 4)
        elif columns >= 2:
            for left in range(0, columns, 2):
                _tile(a, b, out, top, min(left, columns - 2), 8, 2)
        elif columns == 1:
            _tile(a, b, out, top, 0, 8, 1)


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
