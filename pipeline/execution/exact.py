"""Compiles a step to C++ without changing a bit of its results.

A small step is mostly Python, dispatch and temporary tensors, and Inductor removes those. It is
given only the operations whose result IEEE 754 fixes. Every other one, such as a sum or an
exponential, stays a call of PyTorch's own kernel, with the strides that it has in Python.

This changes Inductor's tables, so it needs a process of its own.
"""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch._inductor import aot_compile, decomposition, ir, lowering
from torch.fx import GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx

from driftline.execution.calls import Step
from driftline.learners.interface import Batch, State

aten = torch.ops.aten
BMM = aten.bmm.default

INEXACT = """
    _log_softmax _log_softmax_backward_data _softmax _softmax_backward_data addcdiv addcmul cos
    cumsum erf erfinv exp expm1 gelu gelu_backward lerp linalg_vector_norm log log1p log2 logsumexp
    mean native_layer_norm rsqrt sigmoid sigmoid_backward silu sin softplus sqrt std sum tanh
    tanh_backward var
"""
LOOK_UPS = "gather index_select "
"""These are exact, but fused into a loop they keep it from being vectorised."""
PRODUCTS = "addmm baddbmm bmm mm"
"""Inductor calls PyTorch for these by a quicker way than for the others."""

OPTIONS = {
    "cpp.threads": 1,
    "compile_threads": 1,
    "realize_reads_threshold": 0,  # Or what is broadcast is worked out anew for every element.
    "pattern_matcher": False,
    "joint_graph_constant_folding": False,
    "comprehensive_padding": False,
    "eager_numerics.division_rounding": True,
}


def compile_exactly(step: Step, state: State, batch: Batch) -> Path:
    """The library, for tensors of just these shapes."""
    _keep_kernels()
    names = sorted(state)

    def flat_step(*tensors: Tensor) -> tuple[Tensor, ...]:
        result = step(dict(zip(names, tensors, strict=False)), Batch(*tensors[len(names) :]))
        return () if result is None else (result,)

    tensors = (*(state[name] for name in names), *batch)
    graph = make_fx(flat_step, tracing_mode="fake", _allow_non_fake_inputs=True)(*tensors)
    _own_constants(graph)
    return Path(str(aot_compile(graph, tensors, options=dict(OPTIONS))))


def _keep_kernels() -> None:
    for name in (INEXACT + LOOK_UPS + PRODUCTS).split():
        operation = getattr(aten, name)
        for overload in (getattr(operation, variant) for variant in operation.overloads()):
            decomposition.decompositions.pop(overload, None)
            if name not in PRODUCTS.split():
                lowering.lowerings[overload] = lowering.fallback_handler(overload)
            if name not in LOOK_UPS.split():
                lowering.add_layout_constraint(overload, _with_traced_strides)
    decomposition.fast_random_decomps.cache_clear()
    usual, kernel = lowering.lowerings[BMM], lowering.fallback_handler(BMM)
    # Inductor would make a sum of a product with a vector.
    lowering.lowerings[BMM] = lambda a, b: (kernel if 1 in (a.shape[1], b.shape[2]) else usual)(
        a, b
    )


def _with_traced_strides(node: Node, *arguments: Any, **options: Any) -> Any:
    """Even the stride of an axis of length 1 can choose another kernel."""
    constrained = [
        ir.ExternKernel.require_exact_strides(argument, source.meta["val"].stride())
        if isinstance(source, Node) and isinstance(source.meta["val"], Tensor)
        else argument
        for argument, source in zip(arguments, node.args, strict=True)
    ]
    return tuple(constrained), options


def _own_constants(graph: GraphModule) -> None:
    """A learner's tables may be views of each other, and the library stores each by itself."""
    for node in graph.graph.find_nodes(op="get_attr"):
        setattr(graph, str(node.target), getattr(graph, str(node.target)).clone())
