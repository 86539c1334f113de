"""A net's weights as one flat tensor, so that an Adam step is a few operations however deep."""

from collections.abc import Callable
from math import prod

import torch
from torch import Tensor

from driftline.learners.interface import State, embed

Layout = dict[str, tuple[int, ...]]
"""The name and shape of each part of a flat tensor's last axis."""


def flatten(parts: dict[str, Tensor]) -> Tensor:
    return torch.cat([part.flatten() for part in parts.values()])


def unflatten(flat: Tensor, layout: Layout) -> dict[str, Tensor]:
    """Views of each part, with the leading axes kept."""
    parts = flat.split([prod(shape) for shape in layout.values()], -1)
    return {
        name: part.unflatten(-1, layout[name]) for name, part in zip(layout, parts, strict=True)
    }


def trainable(weights: Tensor) -> State:
    """The state that `adam` works on, for weights of [streams, ..., size]."""
    return {
        "weights": weights,
        "momentum": torch.zeros_like(weights),
        "variance": torch.zeros_like(weights),
        # Each beta to the power of the step, as a running product: pow() rounds by lane.
        "momentum_bias": torch.ones(*weights.shape[:-1], 1),
        "variance_bias": torch.ones(*weights.shape[:-1], 1),
    }


def regrow(state: State, fresh: State, old: Layout, new: Layout) -> State:
    """`Learner.grow` for a state that holds a `trainable`."""
    for name, tensor in state.items():
        if name in ("weights", "momentum", "variance"):
            room = unflatten(fresh[name], new)
            for part, kept in unflatten(tensor, old).items():
                embed(kept, room[part])
        else:
            embed(tensor, fresh[name])
    return fresh


def gradient(loss: Callable[[Tensor], Tensor], weights: Tensor) -> tuple[Tensor, Tensor]:
    """The gradient of `loss(weights).sum()`, and the losses."""
    with torch.enable_grad():
        weights = weights.detach().requires_grad_()
        losses = loss(weights)
        return torch.autograd.grad(losses.sum(), weights)[0], losses.detach()


def adam(
    state: State,
    slope: Tensor,
    rate: float | Tensor,
    betas: tuple[float, float] = (0.9, 0.999),
    epsilon: float = 1e-8,
) -> None:
    """One step of Adam (Kingma and Ba, 2015), in place."""
    # The floors keep idle weights' moments from decaying into denormals, which are slow.
    momentum = state["momentum"].mul_(betas[0]).add_(slope * (1 - betas[0]) + 1e-20)
    variance = state["variance"].mul_(betas[1]).add_(slope.square().mul_(1 - betas[1]).add_(1e-30))
    step = rate / (1 - state["momentum_bias"].mul_(betas[0]))
    size = (variance / (1 - state["variance_bias"].mul_(betas[1]))).sqrt_().add_(epsilon)
    state["weights"].sub_((momentum * step).div_(size))
