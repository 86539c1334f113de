"""The default learner: nets and neighbours, mixed by how well each has done lately."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from pipeline.learners.committee_linear import Linear
from pipeline.learners.committee_memory import Memory, latest
from pipeline.learners.committee_mixer import Mixer
from pipeline.learners.committee_neighbours import Neighbours
from pipeline.learners.committee_nets import Nets
from pipeline.learners.committee_pace import Pace
from pipeline.learners.committee_threshold import Threshold
from pipeline.learners.interface import CONTEXT_RATES, Batch, Learner, Setup, Shape, State, embed
from pipeline.settings import setting

WIDE = 512
"""A stream with more columns than this remembers fewer rows, and so takes no more memory."""

OPTIONS: dict[str, dict[str, Any]] = {
    "memory": {"help": "The most rows to remember.", "ge": 256, "le": 1_000_000},
    "neighbours": {"help": "How many of the latest rows can be neighbours.", "ge": 1, "le": 50_000},
    "units": {"help": "Units in each hidden layer.", "ge": 4, "le": 1_024},
    "steps": {
        "help": "Training steps per 100 labels, unless they are skimmed.",
        "ge": 1,
        "le": 256,
    },
    "batch": {"help": "Rows that each net draws for a step.", "ge": 8, "le": 4_096},
    "rate": {"help": "The quick nets' learning rate.", "gt": 0, "le": 1},
    "steady_rate": {"help": "The steady nets' learning rate.", "gt": 0, "le": 1},
}


class Committee(Learner):
    """Inside it, a row's inputs are one axis, and votes are [streams, members, outputs, rows].

    With rows last, a softmax or a sum over a few classes is several times quicker.
    """

    @dataclass(frozen=True)
    class Options:
        memory: int = setting(10_000, **OPTIONS["memory"])
        neighbours: int = setting(800, **OPTIONS["neighbours"])
        units: int = setting(32, **OPTIONS["units"])
        steps: int = setting(8, **OPTIONS["steps"])
        batch: int = setting(64, **OPTIONS["batch"])
        rate: float = setting(0.022, **OPTIONS["rate"])
        steady_rate: float = setting(0.013, **OPTIONS["steady_rate"])

    views = 1 + len(CONTEXT_RATES)
    snug = True  # Whitening's cost rises with the square of the columns.

    def __init__(self, options: Options, setup: Setup) -> None:
        super().__init__(options, setup)
        self.memory = options.memory
        self.rows, self.pace, self.nets = Memory(self), Pace(self), Nets(self)
        self.groups: list[Nets | Neighbours | Threshold | Linear]
        self.groups = [self.nets, Neighbours(self, self.nets), Threshold(self)]
        if setup.regression:
            self.groups.append(Linear(self))
        self.names = [name for group in self.groups for name in group.names]
        self.members = len(self.names)
        self.mixer = Mixer(self)

    def init(self, shape: Shape) -> State:
        state = self.rows.init(shape) | self.mixer.init() | self.pace.init()
        for group in self.groups:
            state |= group.init(shape)
        return state

    @torch.inference_mode()  # It needs no autograd, whose bookkeeping costs a tenth of a step.
    def predict(self, state: State, batch: Batch) -> Tensor:
        batch = _flatten(batch)
        votes = torch.cat([group.vote(state, batch) for group in self.groups], 1)
        mixed = self.mixer.mix(state, batch, votes)
        if self.setup.regression:  # In stored units, since the scale moves before they are judged.
            spread = batch.label_spread.nan_to_num(0, 0)
            votes = votes * spread[..., None] + batch.label_centre[..., None]
        return torch.cat([mixed, votes.flatten(1, 2)], 1).mT.contiguous()

    @torch.inference_mode()
    def learn(self, state: State, batch: Batch) -> None:
        batch = _flatten(batch)
        self._take(state, batch)
        self.rows.find_bulk(state, batch, state["skimmed"] + batch.labels.shape[1])
        for group in self.groups:
            group.learn(state, batch)
        self.pace.note(state, batch, skimmed=False)

    def most_rows(self, columns: int) -> int:
        return min(self.memory, max(self.memory * WIDE // columns, 256))

    def may_skim(self, state: State) -> bool:
        """A number's error goes on falling with more training, long after a class's has stopped."""
        return not self.setup.regression and bool(state["may_skim"])

    @torch.inference_mode()
    def skim(self, state: State, batch: Batch) -> None:
        batch = _flatten(batch)
        self._take(state, batch)
        self.nets.train(state, batch, self.nets.light)
        self.pace.note(state, batch, skimmed=True)

    def grow(self, state: State, old: Shape, new: Shape) -> State:
        """The preconditioners' blocks may change, so the next window is learned in full."""
        fresh = self.init(new)
        if new.rows != old.rows:
            state = state | latest(state, min(old.rows, new.rows))
        kept = (name for name in fresh if not name.startswith(("whitening_", "may_skim")))
        return fresh | {name: embed(state[name], fresh[name]) for name in kept}

    def gauges(self, state: State) -> dict[str, float]:
        shares = state["shares"][0].tolist()
        return {f"share_{name}": share for name, share in zip(self.names, shares, strict=True)}

    def _take(self, state: State, batch: Batch) -> None:
        """Judge the members on a window, and remember it."""
        votes = batch.votes.permute(0, 2, 3, 1).contiguous()
        if self.setup.regression:
            votes = (votes - batch.label_centre[..., None]) / batch.label_spread[..., None]
        self.mixer.learn(state, batch, votes)
        self.rows.remember(state, batch)


class LargeCommittee(Committee):
    @dataclass(frozen=True)
    class Options(Committee.Options):
        memory: int = setting(20_000, **OPTIONS["memory"])
        neighbours: int = setting(3_000, **OPTIONS["neighbours"])
        units: int = setting(96, **OPTIONS["units"])
        steps: int = setting(16, **OPTIONS["steps"])
        batch: int = setting(128, **OPTIONS["batch"])
        rate: float = setting(0.01, **OPTIONS["rate"])
        steady_rate: float = setting(0.003, **OPTIONS["steady_rate"])


def _flatten(batch: Batch) -> Batch:
    """Join the views and the columns, column by column, so that a new column's inputs come last."""
    values, centre, spread = (
        part.mT.flatten(2) for part in (batch.values, batch.centre, batch.spread)
    )
    return batch._replace(values=values, centre=centre, spread=spread)
