"""AOIL: Zhang, Liu and Zuo, "Adaptive Online Incremental Learning for Evolving Data Streams".

Equation and section numbers are the paper's. docs/aoil.md gives the reason for each departure.
"""

from dataclasses import dataclass
from math import nan, prod, sqrt
from typing import Any, ClassVar

import torch
from torch import Tensor

from driftline.learners.interface import Batch, Learner, Setup, Shape, State
from driftline.learners.weights import Layout, adam, flatten, gradient, regrow, trainable, unflatten
from driftline.settings import setting

Weights = dict[str, Tensor]

GAUGE_ROWS = 100
DRAWS = 2**24


class Aoil(Learner):
    @dataclass(frozen=True)
    class Options:
        units: int = setting(30, "Units in each hidden layer (D_h).", ge=1)
        attention_units: int = setting(30, "Units in the attention (d_a).", ge=1)
        memory_units: int = setting(50, "Patterns in the memory module (N).", ge=1)
        shrink: float = setting(1.0, "Drop memory weights under this many 1/N.", ge=0, le=1)
        sparsity: float = setting(0.0002, "The weight of the memory's entropy (λ).", ge=0)
        rate: float = setting(0.0005, "Adam's rate for one row; n rows get √n times it.", gt=0)
        step_rows: int = setting(25, "The most new rows in one step of Adam.", ge=1)
        loss_window: int = setting(10, "Rows in the sliding loss window (L).", ge=1)
        hard_rows: int = setting(5, "Rows of that window that are trained again (S).", ge=0)
        stable_mean: float = setting(0.2, "A stable loss has a mean under this (δ_mu).", ge=0)
        stable_variance: float = setting(0.01, "And a variance under this (δ_sigma).", ge=0)
        tolerance: float = setting(1.0, "A further rise of the loss that is not yet drift.", ge=0)

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {"rate": 0.01, "step_rows": 1, "shrink": 0.0, "tolerance": 0.0}
    }
    has_memory = True
    adapts = True

    def __init__(self, options: Any, setup: Setup) -> None:
        super().__init__(options, setup)
        self.step_rows = _parts(setup.window, _parts(setup.window, options.step_rows))
        self.loss_window = max(options.loss_window, self.step_rows)
        self.hard_rows = min(options.hard_rows, self.loss_window) if self.adapts else 0
        self.rate = options.rate * sqrt(self.step_rows)
        self.private_limits = _xavier_limits(self._private()).to(setup.device)

    def init(self, shape: Shape) -> State:
        generator = torch.Generator().manual_seed(self.setup.seed)
        limits = _xavier_limits(self._layout(shape.columns, shape.outputs))
        weights = limits * (2 * torch.rand(1, len(limits), generator=generator) - 1)
        shared = sum(prod(part) for part in self._shared(shape.columns).values())
        private = len(self.private_limits)
        trained = self.step_rows + self.hard_rows
        return trainable(weights) | {
            "step": torch.zeros(1, 1, dtype=torch.int64),
            "window_values": torch.full((1, self.loss_window, shape.columns), nan),
            "window_labels": torch.full((1, self.loss_window), nan),
            "window_losses": torch.zeros(1, self.loss_window),
            "recent_loss": torch.zeros(1, 1),
            "recent_rows": torch.zeros(1, 1),
            "stable": torch.zeros(1, 1, dtype=torch.bool),
            "stable_limit": torch.zeros(1, 1),
            "saved": weights[:, :shared].clone(),
            "resets": torch.zeros(1, 1, dtype=torch.int64),
            "xavier_draws": torch.randint(DRAWS, (1, private), generator=generator),
            "noise_draws": torch.randint(DRAWS, (1, trained, shape.columns), generator=generator),
        }

    def grow(self, state: State, old: Shape, new: Shape) -> State:
        fresh = self.init(new)
        saved = [{"weights": each["saved"]} for each in (state, fresh)]
        regrow(saved[0], saved[1], self._shared(old.columns), self._shared(new.columns))
        rest = {name: tensor for name, tensor in state.items() if name != "saved"}
        layouts = [self._layout(shape.columns, shape.outputs) for shape in (old, new)]
        return regrow(rest, fresh, *layouts)

    def gauges(self, state: State) -> dict[str, float]:
        loss = state["recent_loss"].item() / max(state["recent_rows"].item(), 1)
        return {"loss": loss, "resets": float(state["resets"].item())}

    def predict(self, state: State, batch: Batch) -> Tensor:
        w = self._unflatten(state["weights"], batch)
        hidden = _encode(w, batch.scaled(batch.values)[:, :, 0])
        return self.activate(_fuse(w, hidden), batch)

    def learn(self, state: State, batch: Batch) -> Tensor | None:
        """One step, on the next few rows of the window and on the hard buffer."""
        steps = _parts(batch.labels.shape[1], self.step_rows)
        values, labels = batch.values[:, :, 0], batch.labels
        if labels.shape[1] != self.step_rows:
            # Counting back from the newest row leaves any shortfall to the first step.
            first = labels.shape[1] - (steps - state["step"]) * self.step_rows
            rows = first + torch.arange(self.step_rows, device=labels.device)
            values, labels = _take(values, labels, rows.clamp(min=0))
            labels = labels.masked_fill(rows < 0, nan)

        # Section 3.6.2: the hard buffer is the S rows of the loss window with the highest loss.
        hardest = state["window_losses"].topk(self.hard_rows).indices
        hard_values, hard_labels = _take(state["window_values"], state["window_labels"], hardest)
        losses = self._descend(
            state, batch, torch.cat([values, hard_values], 1), torch.cat([labels, hard_labels], 1)
        )
        self._slide(state, values, labels, losses[:, : self.step_rows])
        if self.adapts:
            self._adapt(state)
        if steps == 1:
            return None
        return state["step"].add_(1).remainder_(steps)[:, 0] > 0

    def _descend(self, state: State, batch: Batch, values: Tensor, labels: Tensor) -> Tensor:
        """Equation 12, with Adam. Back-propagation through equation 9 weights the layers."""
        x, present = batch.scaled(values[:, :, None])[:, :, 0], (~values.isnan()).float()
        seen = self._corrupt(state, x, present)
        column_shares = present / present.sum(-1, keepdim=True).clamp(min=1)
        targets, labelled = self.targets(labels, batch), (~labels.isnan()).float()

        def total_loss(weights: Tensor) -> Tensor:
            """Equation 11, for each row."""
            w = self._unflatten(weights, batch)
            hidden = _encode(w, seen)
            code, loss = hidden[-1], self.loss(_fuse(w, hidden), targets, batch)
            if self.has_memory:
                code, entropy = _recall(w["M"], code, self.options.shrink)
                loss = loss + self.options.sparsity * entropy
            error = _decode(w, code) - x
            return (loss + (error * error * column_shares).sum(-1)) * labelled  # Equation 7.

        slope, losses = gradient(total_loss, state["weights"])
        adam(state, slope / labels.shape[1], self.rate)
        return losses

    def _corrupt(self, state: State, x: Tensor, present: Tensor) -> Tensor:
        return x

    def _slide(self, state: State, values: Tensor, labels: Tensor, losses: Tensor) -> None:
        for name, new in (("values", values), ("labels", labels), ("losses", losses)):
            window = state[f"window_{name}"]
            window.copy_(torch.cat([window[:, self.step_rows :], new], 1))
        kept = max(1 - self.step_rows / GAUGE_ROWS, 0)
        state["recent_loss"].mul_(kept).add_(losses.sum(1, keepdim=True))
        state["recent_rows"].mul_(kept).add_((~labels.isnan()).sum(1, keepdim=True))

    def _adapt(self, state: State) -> None:
        """Algorithm 1. `stable` is the opposite of its stable_state, which means "seeking one"."""
        options, stable, saved = self.options, state["stable"], state["saved"]
        # Until the window is full these are NaN, which fails every comparison.
        losses = state["window_losses"].masked_fill(state["window_labels"].isnan(), nan)
        mean = losses.mean(1, keepdim=True)
        variance = (losses - mean).square().mean(1, keepdim=True)
        settles = ~stable & (mean < options.stable_mean) & (variance < options.stable_variance)
        drifts = stable & (mean > state["stable_limit"])
        stable.logical_xor_(settles | drifts)

        xavier = self.private_limits * _draw(state["xavier_draws"])
        shared = state["weights"].narrow(1, 0, saved.shape[1])
        private = state["weights"].narrow(1, saved.shape[1], xavier.shape[1])
        # Line 6: record the stable state.
        limit = mean + variance + options.tolerance
        state["stable_limit"].copy_(limit.where(settles, state["stable_limit"]))
        saved.copy_(shared.where(settles, saved))
        # Line 8: go back to the shared layers of that state, and start the private ones anew.
        shared.copy_(saved.where(drifts, shared))
        private.copy_(xavier.where(drifts, private))
        state["resets"].add_(drifts)

    def _shared(self, columns: int) -> Layout:
        """θ_0 to θ_2. V and c are the decoder's Ŵ and b̂."""
        units = self.options.units
        shortcuts = {"Wm": (columns, units), "Vm": (units, columns)}
        return _theta(0, units, columns) | shortcuts | _theta(1, units) | _theta(2, units)

    def _private(self) -> Layout:
        units = self.options.units
        return _theta(3, units) | _theta(4, units) | _theta(5, units)

    def _layout(self, columns: int, outputs: int) -> Layout:
        units, attention = self.options.units, self.options.attention_units
        fusion = {"Ws1": (units, attention), "Ws2": (1, attention)}
        output = {"Wf": (units, outputs), "bf": (1, outputs)}
        memory = {"M": (self.options.memory_units, units)} if self.has_memory else {}
        return self._shared(columns) | self._private() | fusion | output | memory

    def _unflatten(self, weights: Tensor, batch: Batch) -> Weights:
        return unflatten(weights, self._layout(batch.values.shape[-1], batch.padding.shape[-1]))


class DenoisingAoil(Aoil):
    """AOIL-DAE: trains on corrupted rows, and reconstructs the rows as they came."""

    @dataclass(frozen=True)
    class Options(Aoil.Options):
        corruption: float = setting(0.1, "The Gaussian noise, in standard deviations.", ge=0)

    def _corrupt(self, state: State, x: Tensor, present: Tensor) -> Tensor:
        noise = _draw(state["noise_draws"]).erfinv() * (sqrt(2) * self.options.corruption)
        return x + noise * present


class AoilWithoutMemory(Aoil):
    """The ablation in which the decoder reads h5 itself."""

    has_memory = False


class OilBase(AoilWithoutMemory):
    """OIL-Base: no memory module, and nothing of section 3.6."""

    adapts = False


def _encode(w: Weights, x: Tensor) -> list[Tensor]:
    """Equation 1: three residual pairs."""
    hidden, below = [], x
    for layer in (0, 2, 4):
        shortcut = below if layer else x.bmm(w["Wm"])
        first = w[f"b{layer}"].baddbmm(below, w[f"W{layer}"]).relu()
        below = (w[f"b{layer + 1}"] + shortcut).baddbmm(first, w[f"W{layer + 1}"]).relu()
        hidden += [first, below]
    return hidden


def _decode(w: Weights, code: Tensor) -> Tensor:
    """Equation 2: the encoder's mirror. It ends linear, as standardised values can be negative."""
    for layer in (5, 3, 1):
        shortcut = code if layer > 1 else code.bmm(w["Vm"])
        first = w[f"c{layer}"].baddbmm(code, w[f"V{layer}"]).relu()
        code = (w[f"c{layer - 1}"] + shortcut).baddbmm(first, w[f"V{layer - 1}"])
        code = code.relu() if layer > 1 else code
    return code


def _recall(memory: Tensor, code: Tensor, shrink: float) -> tuple[Tensor, Tensor]:
    """The memory module: ĥ5, and the entropy L(ŵ) of equation 7."""
    similarity = _unit(code).bmm(_unit(memory).mT)  # Equation 6.
    address = similarity.softmax(-1)  # Equation 5.
    address = address * (address >= shrink / memory.shape[1])  # Equation 4, with a threshold.
    address = address / (address.sum(-1, keepdim=True) + 1e-12)
    return address.bmm(memory), -(address * (address + 1e-12).log()).sum(-1)  # Equation 3.


def _fuse(w: Weights, hidden: list[Tensor]) -> Tensor:
    """Self-attention over the encoder's layers, and the output layer's logits."""
    layers = torch.stack(hidden, 2)
    scores = (layers.flatten(1, 2).bmm(w["Ws1"]).tanh() * w["Ws2"]).sum(-1)
    alignment = scores.unflatten(1, (-1, len(hidden))).softmax(-1)  # Equation 8.
    context = (alignment[..., None] * layers).sum(2)  # Equation 9.
    return w["bf"].baddbmm(context, w["Wf"])  # Equation 10, before its softmax.


def _unit(vectors: Tensor) -> Tensor:
    return vectors / ((vectors * vectors).sum(-1, keepdim=True) + 1e-8).sqrt()


def _theta(layer: int, units: int, columns: int | None = None) -> Layout:
    inputs = columns or units
    encoder = {f"W{layer}": (inputs, units), f"b{layer}": (1, units)}
    return encoder | {f"V{layer}": (units, inputs), f"c{layer}": (1, inputs)}


def _xavier_limits(layout: Layout) -> Tensor:
    """How far from 0 each weight may start (Glorot and Bengio, 2010). Biases start at 0."""
    limits = {name: torch.full(shape, sqrt(6 / sum(shape))) for name, shape in layout.items()}
    return flatten({name: limit * name[0].isupper() for name, limit in limits.items()})


def _draw(draws: Tensor) -> Tensor:
    """Advance one linear congruential generator per element, for a number inside (-1, 1)."""
    draws.mul_(1_664_525).add_(1_013_904_223).bitwise_and_(DRAWS - 1)
    return (draws.float() - (DRAWS - 1) // 2 - 0.5) * (2 / DRAWS)


def _take(values: Tensor, labels: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    return values.gather(1, rows[..., None].expand(-1, -1, values.shape[2])), labels.gather(1, rows)


def _parts(rows: int, most: int) -> int:
    return -(-rows // most)
