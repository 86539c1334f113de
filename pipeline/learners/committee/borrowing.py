"""Spares a kernel the counting of references to its arguments.

Numba counts every name for an array, and every slice of it, with a slow atomic instruction.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _borrow(_: Any, arrays: Any) -> Any:
    def without_owner(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Number | types.Boolean):
            return value
        if not isinstance(kind, types.Array):
            parts = zip(kind.types, cgutils.unpack_tuple(builder, value), strict=True)
            views = [without_owner(context, builder, *part) for part in parts]
            return context.make_tuple(builder, kind, views)
        view = context.make_array(kind)(context, builder, value)
        view.meminfo = view.meminfo.type(None)
        return view._getvalue()

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return without_owner(context, builder, arrays, arguments[0])

    return arrays(arrays), generate


borrowed: Callable[..., Any] = intrinsic(_borrow)
"""Gives an array, or a tuple of them, as a view that does not keep its memory alive.

So use it only on a kernel's arguments, which the caller keeps, and never return the view.
"""
