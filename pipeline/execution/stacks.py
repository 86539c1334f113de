"""One step for several streams at once. On a GPU it is a CUDA graph, or it would lose to a CPU.

A stack always has the same number of lanes, however many are in use. Kernels are chosen by their
tensors' shapes, so with any other width a stream's rounding would depend on its company.
"""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from driftline.execution.alignment import AlignedSums
from driftline.execution.calls import Call, Step
from driftline.learners.interface import Batch


class Stack:
    """Buffers for one size of step, in which streams take turns."""

    def __init__(self, step: Step, example: Call, lanes: int, device: torch.device) -> None:
        def widened(tensor: Tensor) -> Tensor:
            return torch.cat([tensor] * lanes).to(device)

        state = {name: widened(tensor) for name, tensor in example.state.items()}
        batch = self._batch = Batch(*map(widened, example.batch))
        self._names = list(state)
        self._lanes = [[t[lane : lane + 1] for t in state.values()] for lane in range(lanes)]
        self._run = lambda: step(state, batch)
        if device.type == "cuda":
            self._run = capture(repeatable()(self._run))

    def run(self, calls: list[Call]) -> list[Any]:
        """Each call's result, or its exception. A state changes only once its call has ended."""
        results: dict[int, Any] = {}
        try:
            self._load(calls)
            if calls[0].size.step == "predict":
                return list(self._run()[: len(calls)].to("cpu", copy=True).split(1))
            self._learn(calls, results)
        except Exception as error:
            if len(calls) == len(self._lanes) and all(call is calls[0] for call in calls):
                return [error] * len(calls)
            # Any lane may be at fault, even an idle one, so each stream gets them all to itself.
            for lane in sorted(set(range(len(calls))) - results.keys()):
                results[lane] = self.run([calls[lane]] * len(self._lanes))[0]
        return [results[lane] for lane in range(len(calls))]

    def _load(self, calls: list[Call]) -> None:
        _copy(*self._pairs(calls, range(len(calls))))
        for buffer, *parts in zip(self._batch, *(call.batch for call in calls), strict=True):
            buffer[: len(calls)].copy_(torch.cat(parts), non_blocking=True)

    def _learn(self, calls: list[Call], results: dict[int, Any]) -> None:
        """A lane that has ended goes on running with the rest, but its stream has left it."""
        while lanes := [lane for lane in range(len(calls)) if lane not in results]:
            if (again := self._run()) is not None:
                wanted = again.tolist()
                lanes = [lane for lane in lanes if not wanted[lane]]
            buffers, tensors = self._pairs(calls, lanes)
            _copy(tensors, buffers)
            results |= dict.fromkeys(lanes)

    def _pairs(self, calls: list[Call], lanes: Sequence[int]) -> tuple[list[Tensor], list[Tensor]]:
        """Those lanes' buffers, and their streams' own tensors."""
        buffers = [buffer for lane in lanes for buffer in self._lanes[lane]]
        return buffers, [calls[lane].state[name] for lane in lanes for name in self._names]


@contextmanager
def repeatable() -> Iterator[None]:
    """Kernels that give the same bits in any lane and any run. cuDNN would also round to TF32."""
    cudnn = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
    with cudnn, AlignedSums():
        yield


def capture(run: Callable[[], Any]) -> Callable[[], Any]:
    """The same work as a CUDA graph, on the same tensors, which the caller must keep alive."""
    side = torch.cuda.Stream()  # Capture needs a warm-up on a side stream.
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        run()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with _own_workspace(), _no_collection(), torch.cuda.graph(graph):
        result = run()

    def replay() -> Any:
        graph.replay()
        return result

    return replay


@contextmanager
def _own_workspace() -> Iterator[None]:
    """Make cuBLAS take its workspace from the new graph's memory, and share it with no other.

    Some versions of PyTorch free a shared one along with any of the graphs that use it:
    https://github.com/pytorch/pytorch/issues/193402
    """
    torch._C._cuda_clearCublasWorkspaces()
    try:
        yield
    finally:
        torch._C._cuda_clearCublasWorkspaces()


@contextmanager
def _no_collection() -> Iterator[None]:
    """A capture fails if the garbage collector destroys an older graph in the middle of it."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _copy(targets: list[Tensor], sources: list[Tensor]) -> None:
    """One kernel for each type: a list of mixed types would be copied tensor by tensor."""
    for dtype in {tensor.dtype for tensor in targets}:
        torch._foreach_copy_(
            [tensor for tensor in targets if tensor.dtype is dtype],
            [tensor for tensor in sources if tensor.dtype is dtype],
        )
