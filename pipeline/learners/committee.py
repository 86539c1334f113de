"""The default learner: nets and neighbours with different memories, mixed by their recent loss."""

from dataclasses import dataclass
from math import ceil, nan

import torch
from torch import Tensor

from pipeline.learners import weights
from pipeline.learners.interface import CONTEXT_RATES, Batch, Learner, Setup, Shape, State
from pipeline.settings import setting

HORIZONS = (150, 1_000, 1_000_000, 500, 1_000_000)
SEES_CONTEXT = (False, False, False, True, True)
NEIGHBOURS = (200, 1_000)


class Committee(Learner):
    @dataclass(frozen=True)
    class Options:
        memory: int = setting(10_000, "The most rows to remember.", ge=256, le=1_000_000)
        units: int = setting(32, "Units in each hidden layer.", ge=4, le=1_024)
        steps: int = setting(4, "Training steps per 100 labels.", ge=1, le=256)
        batch: int = setting(64, "Rows per net in a step.", ge=8, le=4_096)
        rate: float = setting(0.01, "The nets' learning rate.", gt=0, le=1)

    views = 1 + len(CONTEXT_RATES)

    def __init__(self, options: Options, setup: Setup) -> None:
        super().__init__(options, setup)
        self.memory = options.memory
        steps = ceil(options.steps * setup.window / 100)
        random = torch.Generator().manual_seed(setup.seed)
        draws = torch.rand(steps, len(HORIZONS), options.batch, generator=random)
        self.draws = draws.to(setup.device)
        self.shifts = torch.rand(1_009, generator=random).to(setup.device)
        self.horizons = torch.tensor(HORIZONS, device=setup.device)[:, None]
        sees = [[view == 0 or context for view in range(self.views)] for context in SEES_CONTEXT]
        self.sees = torch.tensor(sees, device=setup.device)[:, None, :, None].float()

    def init(self, shape: Shape) -> State:
        random = torch.Generator().manual_seed(self.setup.seed)
        parts = [
            torch.randn(len(HORIZONS), *size, generator=random).flatten(1)
            * (name in ("first", "second"))
            / (size[0] * (self.views if name == "first" else 1)) ** 0.5
            for name, size in self._layout(shape.columns, shape.outputs).items()
        ]
        return weights.trainable(torch.cat(parts, 1)[None]) | {
            "rows": torch.full((1, shape.rows, self.views, shape.columns), nan),
            "labels": torch.full((1, shape.rows), nan),
            "seen": torch.zeros(1, 1, dtype=torch.long),
            "losses": torch.zeros(1, len(HORIZONS) + len(NEIGHBOURS)),
        }

    def grow(self, state: State, old: Shape, new: Shape) -> State:
        layouts = (self._layout(shape.columns, shape.outputs) for shape in (old, new))
        return weights.regrow(state, self.init(new), *layouts)

    def predict(self, state: State, batch: Batch) -> Tensor:
        shares = (-20 * state["losses"]).softmax(1)
        return (self._votes(state, batch) * shares[..., None, None]).sum(1)

    def learn(self, state: State, batch: Batch) -> None:
        errors = self._votes(state, batch) - self.targets(batch.labels, batch)[:, None]
        losses = (errors.square().sum(-1) * ~batch.labels.isnan()[:, None]).mean(-1)
        state["losses"].lerp_(losses, 1 - 0.7 ** (self.setup.window / 100))
        room, seen = state["labels"].shape[1], state["seen"]
        values, labels = batch.values[:, -room:], batch.labels[:, -room:]
        at = (seen + torch.arange(labels.shape[1], device=seen.device)) % room
        state["rows"].scatter_(1, at[..., None, None].expand_as(values), values)
        state["labels"].scatter_(1, at, labels)
        seen += labels.shape[1]
        shift = self.shifts[seen % len(self.shifts)][..., None]
        reach = torch.minimum(self.horizons, seen.clamp(max=room)[..., None])
        for draws in self.draws:
            ages = ((draws + shift).frac() * reach).long()
            z, y, known = (
                part.unflatten(1, draws.shape)
                for part in self._recall(state, batch, ages.flatten(1))
            )
            with torch.enable_grad():
                flat = state["weights"].detach().requires_grad_()
                logits = self._logits(flat, z, batch)
            error = self.activate(logits.flatten(1, 2), batch).view_as(y) - y
            (slope,) = torch.autograd.grad(logits, flat, error * known[..., None])
            weights.adam(state, slope, self.options.rate, (0.8, 0.99))

    def gauges(self, state: State) -> dict[str, float]:
        shares = (-20 * state["losses"][0]).softmax(0).tolist()
        return {f"share_{member}": share for member, share in enumerate(shares)}

    def _layout(self, columns: int, outputs: int) -> weights.Layout:
        units = self.options.units
        return {
            "first": (columns, self.views, units),
            "second": (units, units),
            "last": (units, outputs),
            "skip": (columns, self.views, outputs),
            "first_bias": (1, units),
            "second_bias": (1, units),
            "last_bias": (1, outputs),
        }

    def _logits(self, flat: Tensor, z: Tensor, batch: Batch) -> Tensor:
        w = weights.unflatten(flat, self._layout(z.shape[-1], batch.padding.shape[-1]))
        x = (z * self.sees).mT.flatten(-2)
        hidden = (x @ w["first"].flatten(2, 3) + w["first_bias"]).relu()
        hidden = (hidden @ w["second"] + w["second_bias"]).relu()
        return hidden @ w["last"] + x @ w["skip"].flatten(2, 3) + w["last_bias"]

    def _recall(self, state: State, batch: Batch, ages: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        at = (state["seen"] - 1 - ages) % state["labels"].shape[1]
        streams = torch.arange(len(at), device=at.device)[:, None]
        labels = state["labels"].gather(1, at)
        z = batch.scaled(state["rows"][streams, at])
        return z, self.targets(labels, batch), ~labels.isnan()

    def _votes(self, state: State, batch: Batch) -> Tensor:
        z = batch.scaled(batch.values)
        logits = self._logits(state["weights"], z[:, None], batch)
        votes = [self.activate(logits.flatten(1, 2), batch).view_as(logits)]
        ages = torch.arange(min(NEIGHBOURS[-1], state["labels"].shape[1]), device=z.device)
        rows, targets, known = self._recall(state, batch, ages)
        rows, z = rows[:, :, 0], z[:, :, 0]
        distance = (rows.square().sum(-1) + 1e9 * ~known)[:, None].baddbmm(z, rows.mT, alpha=-2)
        distance.add_(z.square().sum(-1, keepdim=True)).clamp_min_(1e-3)
        for count in NEIGHBOURS:
            near = distance[..., :count]
            pull = (near.amin(-1, keepdim=True) / near).clamp_min_(1e-4)
            pull.square_().square_().square_()
            votes.append((pull @ targets[:, :count] / pull.sum(-1, keepdim=True))[:, None])
        return torch.cat(votes, 1)


class LargeCommittee(Committee):
    @dataclass(frozen=True)
    class Options(Committee.Options):
        units: int = setting(128, "Units in each hidden layer.", ge=4, le=1_024)
        steps: int = setting(8, "Training steps per 100 labels.", ge=1, le=256)
        batch: int = setting(128, "Rows per net in a step.", ge=8, le=4_096)
        rate: float = setting(0.004, "The nets' learning rate.", gt=0, le=1)
