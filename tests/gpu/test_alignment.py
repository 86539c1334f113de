"""What can be seen of `AlignedSums` without a GPU. test_rounding.py tests its effect on one."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from driftline.execution.alignment import AlignedSums
from driftline.learners.weights import gradient


class Offsets(TorchDispatchMode):
    """Notes, for each sum, how far past an aligned address each lane's first copy starts."""

    def __init__(self, lanes):
        super().__init__()
        self.lanes, self.seen = lanes, []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func is torch.ops.aten.sum.dim_IntList:
            self.seen.append([lane.data_ptr() % 16 for lane in args[0].chunk(self.lanes)])
        return func(*args, **kwargs or {})


@pytest.mark.parametrize(("length", "offsets"), [(127, [0, 12, 8]), (131, [0, 0, 0])])
def test_long_sums_are_aligned_also_in_a_backward_pass(length, offsets):
    x = torch.ones(3, 1, length)
    with Offsets(lanes=3) as noted, AlignedSums():
        x.sum(-1)
        gradient(lambda bias: (x + bias).sin(), x[..., :1])
    assert noted.seen == [offsets] * 2


@pytest.mark.parametrize(
    "operation",
    [
        lambda x: x.mT.sum(1),
        lambda x: x.sum(0),
        lambda x: x.mean((1, 2), keepdim=True),
        lambda x: torch.var_mean(x, -1),
        lambda x: gradient(lambda y: y.log_softmax(-1) * x, x),
    ],
)
def test_each_lane_keeps_its_own_result(operation):
    x = torch.randn(3, 7, 131, generator=torch.Generator().manual_seed(0))
    with AlignedSums():
        found = operation(x)
    torch.testing.assert_close(found, operation(x))
