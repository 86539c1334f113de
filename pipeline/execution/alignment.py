"""Makes a GPU's long sums round the same in every lane of a stack.

CUDA kernels read a long row in aligned groups, and take the elements before the first group apart
(`vectorize_input` in PyTorch's Reduce.cuh). So the order of a sum depends on the row's address,
which differs between lanes unless a lane's size is a multiple of the group's.
"""

from math import prod
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

LONG = 128
"""Shorter sums are read one element at a time."""
SUMS = {
    *("sum", "nansum", "mean", "prod", "var", "std", "var_mean", "std_mean"),
    *("norm", "linalg_vector_norm", "logsumexp"),
    *("_softmax", "_log_softmax", "_softmax_backward_data", "_log_softmax_backward_data"),
}


class AlignedSums(TorchDispatchMode):
    """Repeats each lane for such a sum, and keeps the first copy's result: that one is aligned.

    It sees every operation, also of a backward pass, but costs a CUDA graph only those copies.
    """

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Otherwise the first operation imports Dynamo, which takes seconds.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func.overloadpacket.__name__ not in SUMS or (copies := _copies(func, args)) == 1:
            return func(*args, **kwargs)
        args = [a.repeat_interleave(copies, 0) if isinstance(a, Tensor) else a for a in args]
        result = func(*args, **kwargs)
        if isinstance(result, Tensor):
            return result[::copies].contiguous()
        return tuple(part[::copies].contiguous() for part in result)


def _copies(func: Any, args: Any) -> int:
    """How often each lane must be repeated for its first copy to be aligned."""
    x, names = args[0], [argument.name for argument in func._schema.arguments]
    dims = dict(zip(names, args, strict=False)).get("dim")
    dims = [dims] if isinstance(dims, int) else dims
    if not dims or x.dim() < 2 or len(x) < 2 or func._schema.is_mutable:
        return 1
    if any(dim % x.dim() == 0 for dim in dims) or prod(x.shape[dim] for dim in dims) < LONG:
        return 1
    group = 8 if x.dtype in (torch.half, torch.bfloat16) else 4
    return group if x.stride(0) % group or prod(x.shape[1:]) % group else 1
