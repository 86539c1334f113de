"""Runs a learner's step on a CPU as one C++ function. A small step is nearly all dispatch."""

import logging
import shutil
from collections.abc import Callable
from hashlib import sha256
from operator import attrgetter
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor
from torch._inductor import aot_compile, config
from torch._inductor.runtime.cache_dir_utils import cache_dir
from torch.fx import GraphModule
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.utils._filelock import FileLock

from pipeline.errors import DriftlineError
from pipeline.learners.interface import Batch, State

OPTIONS = {"cpp.threads": 1, "compile_threads": 1, "aot_inductor.package": True}

RECURRENT = (torch.lstm, torch.gru, torch.rnn_tanh, torch.rnn_relu)

Step = Callable[[State, Batch], Any]

log = logging.getLogger(__name__)


def require_compiler() -> None:
    """Fail at the start, and not at a stream's first training."""
    if not any(name and shutil.which(name) for name in config.cpp.cxx):
        raise DriftlineError(
            "--compile on needs a C++ compiler. "
            "Install g++ or clang++, name one in CXX, or use --compile off."
        )


def compile_step(step: Step, state: State, batch: Batch) -> Step:
    """The step compiled, or as it is if it calls one of PyTorch's recurrent layers.

    Those loop in C++ already, and AOTInductor's build of oneDNN's LSTM gradient fails when run.
    """
    try:
        return Compiled(step, state, batch)
    except _RecurrentError:
        log.info("The model has a recurrent layer, so it runs uncompiled.")
        return step


class _RecurrentError(Exception):
    pass


class _NoRecurrence(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in RECURRENT:
            raise _RecurrentError
        return func(*args, **kwargs or {})


class Compiled:
    """One step, compiled for one set of shapes. It works on each stream's own tensors."""

    def __init__(self, step: Step, state: State, batch: Batch) -> None:
        self.names = list(state)

        def flat_step(*tensors: Tensor) -> tuple[Tensor, ...]:
            its_state = dict(zip(self.names, tensors, strict=False))
            with _NoRecurrence():
                result = step(its_state, Batch(*tensors[len(self.names) :]))
            return () if result is None else (result,)

        tensors = [*state.values(), *batch]
        examples = [tensor.clone(memory_format=torch.contiguous_format) for tensor in tensors]
        graph = make_fx(flat_step, tracing_mode="fake", _allow_non_fake_inputs=True)(*examples)
        self.constants = _lift_constants(graph)
        package = _package(graph, [*examples, *self.constants])
        self.run = torch._C._aoti.AOTIModelPackageLoader(str(package), "model", True, 1, -1).run

    def __call__(self, state: State, batch: Batch) -> Tensor | None:
        given = [*map(state.__getitem__, self.names), *batch]
        # The compiled code takes strides on trust.
        packed = [tensor.contiguous() for tensor in given]
        results = self.run(packed + self.constants)
        for tensor, copy in zip(given[: len(self.names)], packed, strict=False):
            if copy is not tensor:
                tensor.copy_(copy)
        return results[0] if results else None


def _lift_constants(module: GraphModule) -> list[Tensor]:
    """Make the learner's own tensors the last inputs, so that one build serves every seed."""
    graph, constants = module.graph, []
    last = graph.find_nodes(op="placeholder")[-1]
    for node in graph.find_nodes(op="get_attr"):
        constants.append(attrgetter(str(node.target))(module))
        with graph.inserting_after(last):
            last = graph.placeholder(f"constant_{len(constants)}")
        last.meta["val"] = node.meta["val"]
        node.replace_all_uses_with(last)
        graph.erase_node(node)
    module.recompile()
    return constants


def _package(module: GraphModule, examples: list[Tensor]) -> Path:
    """The built step, from the disk if this code was built before for this kind of processor."""
    inputs = [(tensor.dtype, tensor.shape, tensor.stride()) for tensor in examples]
    recipe = (
        module.code,
        inputs,
        OPTIONS,
        torch.__version__,
        sorted(torch.cpu.get_capabilities().items()),
    )
    path = Path(cache_dir(), f"driftline-{sha256(repr(recipe).encode()).hexdigest()[:32]}.pt2")
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            from torch._inductor.package import package_aoti

            log.info("Compiling a step of the model. This is done once for each size.")
            files = aot_compile(module, tuple(examples), options=OPTIONS)
            draft = path.with_suffix(".draft.pt2")
            package_aoti(str(draft), cast(list[Any], files))
            draft.replace(path)
    return path
