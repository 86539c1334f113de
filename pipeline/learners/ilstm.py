"""The Incremental LSTM of Lemos Neto, Coelho and de Castro (2020). See docs/ilstm.md."""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from pipeline.learners.interface import Batch, Learner, Setup, Shape, State
from pipeline.learners.weights import Layout, adam, flatten, gradient, regrow, trainable, unflatten
from pipeline.settings import setting

GATES = {"lstm": 4, "gru": 3}
EPSILON = 1e-7
USUAL_RATE = 0.1

# cuDNN wants each layer's weights in a storage of their own, and copies them into one.
warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")


class Ilstm(Learner):
    @dataclass(frozen=True)
    class Options:
        cell: Literal["lstm", "gru"] = setting("lstm", "The recurrent cell.")
        units: tuple[int, ...] = setting((150, 100, 50), "Each layer's size.", min_length=1)
        first_window: int = setting(300, "Labels to pre-train on.", ge=1, le=10_000)
        sub_batch: int = setting(60, "Rows in a sub-batch.", ge=1)
        stride: int = setting(40, "Rows from one sub-batch's start to the next.", ge=1)
        first_epochs: int = setting(60, "Epochs of pre-training.", ge=1)
        epochs: int = setting(4, "Epochs on every later window.", ge=1)
        extra_epochs: int = setting(56, "The most epochs to add while the loss is high.", ge=0)
        rate: float = setting(0.003, "Adam's learning rate.", gt=0, le=1)
        clip: float = setting(1.0, "The gradient's greatest norm. 0 sets no limit.", ge=0)
        decay: float = setting(0.0, "Weight decay.", ge=0)
        forget_bias: float = setting(1.0, "The forgetting gate's first bias.")

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {
            "stride": 1,
            "first_epochs": 300,
            "epochs": 60,
            "extra_epochs": 0,
            "rate": 0.001,
            "clip": 0.0,
            "decay": 0.0,
            "forget_bias": 1.0,
        }
    }
    sequential = True

    def __init__(self, options: Options, setup: Setup) -> None:
        super().__init__(options, setup)
        self.first_window = options.first_window

    def init(self, shape: Shape) -> State:
        generator = torch.Generator().manual_seed(self.setup.seed)
        parts = {name: torch.zeros(size) for name, size in self._layout(*shape[:2]).items()}
        for name, part in parts.items():
            if name.startswith("recurrent"):
                part.copy_(nn.init.orthogonal_(part.double(), generator=generator))
            elif part.dim() == 2:
                nn.init.xavier_uniform_(part, generator=generator)
            elif name.startswith("bias") and self.options.cell == "lstm":
                part.view(4, -1)[1] = self.options.forget_bias
        return trainable(flatten(parts)[None]) | {
            "carried": torch.zeros(1, 2, sum(self.options.units)),
            "windows": torch.zeros(1),
            "epoch": torch.zeros(1),
            "usual_loss": torch.zeros(1),
            "first_loss": torch.zeros(1),
        }

    def grow(self, state: State, old: Shape, new: Shape) -> State:
        return regrow(state, self.init(new), self._layout(*old[:2]), self._layout(*new[:2]))

    def predict(self, state: State, batch: Batch) -> Tensor:
        logits, _ = self._forward(state["weights"], state["carried"], batch)
        starts, length = self._starts(batch)
        outputs = self.activate(logits, batch).unflatten(1, (-1, length))
        total = outputs.new_zeros(*batch.labels.shape, outputs.shape[-1])
        count = torch.zeros_like(total)
        for start, output in zip(starts, outputs.unbind(1), strict=True):
            total[:, start : start + length] += output
            count[:, start : start + length] += 1
        return total / count

    def learn(self, state: State, batch: Batch) -> Tensor:
        options = self.options
        labels = self._sub_batches(batch.labels, batch).flatten(1)
        targets, known = self.targets(labels, batch), ~labels.isnan()
        ends = torch.empty_like(state["carried"])

        def loss(weights: Tensor) -> Tensor:
            logits, last = self._forward(weights, state["carried"], batch)
            ends.copy_(last.detach())
            return (self.loss(logits, targets, batch) * known).sum(1) / known.sum(1).clamp(min=1)

        slope, losses = gradient(loss, state["weights"])
        if options.clip:
            slope *= (options.clip / slope.norm(dim=1, keepdim=True)).clamp(max=1)
        adam(state, slope, options.rate, epsilon=EPSILON)
        epoch, first = state["epoch"].add_(1), state["windows"] == 0
        state["first_loss"].copy_(losses.where(epoch == 1, state["first_loss"]))
        high = (losses > state["usual_loss"]) & (epoch < options.epochs + options.extra_epochs)
        again = torch.where(first, epoch < options.first_epochs, (epoch < options.epochs) | high)
        state["usual_loss"] += (
            ~again * (state["first_loss"] - state["usual_loss"]) * torch.where(first, 1, USUAL_RATE)
        )
        state["windows"] += ~again
        epoch.mul_(again)
        state["carried"].copy_(state["carried"].where(again[:, None, None], ends))
        return again

    def _starts(self, batch: Batch) -> tuple[list[int], int]:
        rows = batch.labels.shape[1]
        length = min(self.options.sub_batch, rows)
        return [*range(0, rows - length, min(self.options.stride, length)), rows - length], length

    def _sub_batches(self, rows: Tensor, batch: Batch) -> Tensor:
        starts, length = self._starts(batch)
        return torch.stack([rows[:, start : start + length] for start in starts], 1)

    def _forward(self, weights: Tensor, carried: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        x = self._sub_batches(batch.scaled(batch.values)[:, :, 0], batch)
        layout = self._layout(x.shape[-1], batch.padding.shape[-1])
        lanes = [
            self._network(unflatten(flat, layout), start, rows)
            for flat, start, rows in zip(weights, carried, x, strict=True)
        ]
        logits, ends = zip(*lanes, strict=True)
        return torch.stack(logits), torch.stack(ends)

    def _network(self, parts: State, carried: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        ends, train = [], torch.is_grad_enabled()
        for layer, start in enumerate(carried.split(list(self.options.units), -1)):
            h, c = (s.expand(1, len(x), -1).contiguous() for s in start)
            own = [parts[f"{name}{layer}"] for name in ("kernel", "recurrent", "bias")]
            own.append(torch.zeros_like(own[-1]))
            if self.options.cell == "lstm":
                x, h, c = torch.lstm(x, (h, c), own, True, 1, 0.0, train, False, True)
            else:
                x, h = torch.gru(x, h, own, True, 1, 0.0, train, False, True)
            ends.append(torch.stack([h[0, -1], c[0, -1]]))
        logits = nn.functional.linear(x.flatten(0, 1), parts["output"], parts["output_bias"])
        return logits, torch.cat(ends, -1)

    def _layout(self, inputs: int, outputs: int) -> Layout:
        layout: Layout = {}
        for layer, units in enumerate(self.options.units):
            gates = GATES[self.options.cell] * units
            layout[f"kernel{layer}"] = gates, inputs
            layout[f"recurrent{layer}"] = gates, units
            layout[f"bias{layer}"] = (gates,)
            inputs = units
        return layout | {"output": (outputs, inputs), "output_bias": (outputs,)}
