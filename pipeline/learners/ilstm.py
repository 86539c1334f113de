"""The Incremental LSTM of Lemos Neto, Coelho and de Castro. docs/ilstm.md maps it to the paper."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from driftline.errors import DriftlineError
from driftline.learners.ilstm_network import Network
from driftline.learners.interface import Batch, Learner, Setup, Shape, State
from driftline.learners.weights import adam, flatten, gradient, regrow, trainable, unflatten
from driftline.settings import setting

EPSILON = 1e-7
STEEPEST = 1e6
PAPER_WINDOW = 100
"""The window that the options are meant for. A shorter one has less say, in proportion."""
USUAL_SHARE = 0.1
"""A window's share in the usual loss."""
MARGIN = 0.02
"""A loss is high if it is this far above the usual one."""
CATCH_UP = 0.5
"""An epoch's least share in the averaged weights, while the model is far from fitting."""


class Ilstm(Learner):
    @dataclass(frozen=True)
    class Options:
        cell: Literal["lstm", "gru"] = setting("lstm", "The recurrent cell.")
        units: tuple[int, ...] = setting((150, 100, 50), "Each layer's size.")
        first_window: int = setting(300, "Labels to pre-train on.", ge=1, le=10_000)
        sub_batch: int = setting(60, "Rows in a sub-batch.", ge=1)
        stride: int = setting(40, "Rows from one sub-batch's start to the next.", ge=1)
        first_epochs: int = setting(40, "Epochs of pre-training.", ge=1)
        epochs: int = setting(4, "Epochs on every later window.", ge=1)
        extra_epochs: int = setting(56, "The most epochs to add while the loss is high.", ge=0)
        rate: float = setting(0.001, "Adam's learning rate.", gt=0, le=1)
        outer_rate: float = setting(
            10.0, "Multiplies the rate of the input's and the output's weights.", gt=0, le=100
        )
        momentum: float = setting(0.7, "Adam's β1.", ge=0, lt=1)
        clip: float = setting(1.0, "The gradient's greatest norm. 0 sets no limit.", ge=0)
        decay: float = setting(0.005, "The recurrent weights' share lost each epoch.", ge=0, le=1)
        forget_bias: float = setting(-2.0, "The forgetting gate's first bias.", ge=-10, le=10)
        average_share: float = setting(
            0.05, "An epoch's share in the weights that predict. 1 turns averaging off.", gt=0, le=1
        )

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {  # Section 4.2, and Keras's defaults where it is silent.
            "stride": 1,
            "first_epochs": 300,
            "epochs": 60,
            "extra_epochs": 0,
            "rate": 0.001,
            "outer_rate": 1.0,
            "momentum": 0.9,
            "clip": 0.0,
            "decay": 0.0,
            "forget_bias": 1.0,
            "average_share": 1.0,
        }
    }
    sequential = recurrent = True

    def __init__(self, options: Options, setup: Setup) -> None:
        super().__init__(options, setup)
        if min(options.units, default=0) < 1:
            raise DriftlineError("learner.units needs one or more layers, each of 1 unit or more.")
        self.first_window = options.first_window
        self.network = Network(options.cell, tuple(options.units))

    def init(self, shape: Shape) -> State:
        layout = self.network.layout(shape.columns, shape.outputs)
        weights = flatten(self.network.initial(layout, self.options.forget_bias, self.setup.seed))
        return trainable(weights[None]) | {
            "average_offset": torch.zeros(1, len(weights)),  # The averaged weights less `weights`.
            "carried": torch.zeros(1, 2, sum(self.options.units)),  # Every layer's h, and its c.
            "epoch": torch.zeros(1),
            "last_epochs": torch.zeros(1),  # 0 until pre-training is over.
            "usual_loss": torch.zeros(1),
            "unseen_loss": torch.zeros(1),  # This window's, before any training on it.
        }

    def grow(self, state: State, old: Shape, new: Shape) -> State:
        """The averaged weights become the weights, so that predictions do not jump."""
        kept = state | {"weights": state["weights"] + state["average_offset"]}
        del kept["average_offset"]
        layouts = (self.network.layout(shape.columns, shape.outputs) for shape in (old, new))
        return regrow(kept, self.init(new), *layouts)

    def predict(self, state: State, batch: Batch) -> Tensor:
        """Each row's mean over the sub-batches that hold it."""
        weights = state["weights"] + state["average_offset"]
        logits, _ = self._forward(weights, state["carried"], batch)
        spans = self.spans(batch.labels.shape[1])
        total = logits.new_zeros(*batch.labels.shape, logits.shape[-1])
        count = torch.zeros_like(total)
        outputs = self.activate(logits, batch).chunk(len(spans), 1)
        for span, output in zip(spans, outputs, strict=True):
            total[:, span] += output
            count[:, span] += 1
        return total / count

    def learn(self, state: State, batch: Batch) -> Tensor:
        """One epoch: a step on all the sub-batches, with a loss at every labelled row."""
        labels = self._sub_batches(batch.labels).flatten(1)
        targets, known = self.targets(labels, batch), ~labels.isnan()
        ends = torch.empty_like(state["carried"])

        def loss(weights: Tensor) -> Tensor:
            logits, last = self._forward(weights, state["carried"], batch)
            ends.copy_(last)
            return (self.loss(logits, targets, batch) * known).sum(1) / known.sum(1).clamp(min=1)

        slope, losses = gradient(loss, state["weights"])
        say = min(batch.labels.shape[1] / PAPER_WINDOW, 1.0)
        self._step(state, slope, batch, say)
        again = self._count_epoch(state, losses, say)
        # Section 3: the next window starts from this one's last h and c, in place of zeros.
        state["carried"].copy_(state["carried"].where(again[:, None, None], ends))
        return again

    def gauges(self, state: State) -> dict[str, float]:
        return {"epochs": state["last_epochs"].item(), "usual_loss": state["usual_loss"].item()}

    def spans(self, rows: int) -> list[slice]:
        """Figure 3's sliding sub-batches. They cover every row; the last ends with the newest."""
        length = min(self.options.sub_batch, rows)
        starts = [*range(0, rows - length, min(self.options.stride, length)), rows - length]
        return [slice(start, start + length) for start in starts]

    def _sub_batches(self, window: Tensor) -> Tensor:
        return torch.stack([window[:, span] for span in self.spans(window.shape[1])], 1)

    def _forward(self, weights: Tensor, carried: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """The fused kernels take one set of weights, so streams go one by one."""
        x = self._sub_batches(batch.scaled(batch.values)[:, :, 0])
        streams = [
            self.network.run(self._parts(its_weights, batch), start, rows)
            for its_weights, start, rows in zip(weights, carried, x, strict=True)
        ]
        logits, ends = zip(*streams, strict=True)
        return torch.stack(logits), torch.stack(ends)

    def _parts(self, flat: Tensor, batch: Batch) -> dict[str, Tensor]:
        return unflatten(flat, self.network.layout(batch.values.shape[-1], batch.padding.shape[-1]))

    def _step(self, state: State, slope: Tensor, batch: Batch, say: float) -> None:
        options, weights = self.options, state["weights"]
        slope.nan_to_num_(0.0).clamp_(-STEEPEST, STEEPEST)
        if options.clip:
            slope *= options.clip / slope.norm(dim=1, keepdim=True).clamp(min=options.clip)
        average = state["average_offset"].add_(weights)
        rates = torch.full_like(weights, options.rate * say**0.5)
        for name, rate in self._parts(rates, batch).items():
            if name in ("kernel0", "output", "output_bias"):
                rate *= options.outer_rate
        adam(state, slope, rates, (options.momentum, 0.999), EPSILON)
        for name, part in self._parts(weights, batch).items():
            if name.startswith("recurrent"):
                part *= (1 - options.decay) ** say
        settled = (state["last_epochs"] > 0) & (state["epoch"] < options.epochs)
        kept = (1 - options.average_share) ** say
        hurried = min(kept, (1 - CATCH_UP) ** say)
        average.sub_(weights).mul_(torch.where(settled, kept, hurried)[:, None])

    def _count_epoch(self, state: State, losses: Tensor, say: float) -> Tensor:
        """Whether the window needs another epoch."""
        options, epoch, usual = self.options, state["epoch"].add_(1), state["usual_loss"]
        pretraining, bar = state["last_epochs"] == 0, usual + MARGIN / say
        later = options.epochs + options.extra_epochs * (losses > bar)
        again = epoch < torch.where(pretraining, options.first_epochs, later)

        unseen = state["unseen_loss"].copy_(losses.where(epoch == 1, state["unseen_loss"]))
        # Uncapped, one drift's loss would raise the bar just when the next windows need epochs.
        moved = usual + USUAL_SHARE * say * (unseen.minimum(2 * bar) - usual)
        usual.copy_(usual.where(again, unseen.where(pretraining, moved)))
        state["last_epochs"].copy_(state["last_epochs"].where(again, epoch))
        epoch *= again
        return again
