"""The innermost loop of a matrix product, in LLVM's vector instructions.

A plain Numba loop stores every partial sum. This one keeps a tile of them in registers. Each sum
runs from the first term to the last, whatever the tile's size and place.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def tile_multiplier(height: int, width: int) -> Callable[..., None]:
    """Makes `f(a, b, out, left)` for kernels: `width` columns of `out = a @ b`, tile below tile.

    Rows below the last are taken to be the last. The columns must all lie within `b` and `out`,
    whose rows must be contiguous. Not even NUMBA_BOUNDSCHECK checks that.
    """
    vector = ir.VectorType(ir.FloatType(), width)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        (A, B, OUT), left, kinds = range(3), arguments[3], signature.args
        arrays = [context.make_array(kinds[n])(context, builder, arguments[n]) for n in (A, B, OUT)]
        fused = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{width}f32"
        )

        def address(matrix: int, *indices: Any) -> Any:
            return cgutils.get_item_pointer(
                context, builder, kinds[matrix], arrays[matrix], indices
            )

        def vector_address(matrix: int, row: Any) -> Any:
            return builder.bitcast(address(matrix, row, left), vector.as_pointer())

        def broadcast(number: Any) -> Any:
            first = builder.insert_element(vector(None), number, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), width)(None))

        def fill_tile(top: Any) -> None:
            rows = [builder.add(top, top.type(n)) for n in range(height)]
            rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
            sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
            with cgutils.for_range(builder, depth) as k:  # sums[row] += a[row, k] * b[k, left:]
                right = builder.load(vector_address(B, k.index), align=4)
                for row, total in zip(rows, sums, strict=True):
                    factor = broadcast(builder.load(address(A, row, k.index)))
                    builder.store(builder.call(fused, [factor, right, builder.load(total)]), total)
                body = builder.block
            _keep_rolled(body.terminator)
            for row, total in zip(rows, sums, strict=True):
                builder.store(builder.load(total), vector_address(OUT, row), align=4)

        count, depth = cgutils.unpack_tuple(builder, arrays[A].shape)
        last = builder.sub(count, count.type(1))
        with cgutils.for_range_slice(builder, count.type(0), count, count.type(height)) as (top, _):
            fill_tile(top)

    def multiply(_: Any, a: Any, b: Any, out: Any, left: Any) -> Any:
        return types.void(a, b, out, types.intp), generate

    return intrinsic(multiply)


def _keep_rolled(jump: Any) -> None:
    """Forbid unrolling the loop that this jump closes: that would only take longer to compile."""
    loop = ir.MDValue(jump.module, [], name=str(len(jump.module.metadata)))
    loop.operands = loop, jump.module.add_metadata(["llvm.loop.unroll.disable"])
    jump.set_metadata("llvm.loop", loop)
