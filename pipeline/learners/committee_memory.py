"""The rows that a committee remembers, and the forms in which its members get them."""

from math import nan
from typing import NamedTuple

import torch
from torch import Tensor

from pipeline.learners.interface import FEATURE_LIMIT, Batch, Learner, Shape, State

SAMPLE = 31
"""Remembered rows from which the inputs' medians and widths are corrected."""
SETTLING_ROWS = 5_000
NARROWEST = 0.05
"""The least width of an input's bulk, in spreads. A column that is mostly zeros has none."""
DEVIATIONS_PER_SPREAD = 1.5
"""A normal distribution's spread, in median absolute deviations."""


class Labelled(NamedTuple):
    values: Tensor
    """[streams, rows, inputs], as stored."""
    targets: Tensor
    """[streams, outputs, rows]"""
    known: Tensor
    """[streams, 1, rows]: 1 where there is a row and it has a label, else 0."""


class Memory:
    """A ring of the latest labelled rows, and where the bulk of each input lies."""

    def __init__(self, learner: Learner) -> None:
        self.views = learner.views
        self.sample = torch.arange(SAMPLE, device=learner.setup.device) / SAMPLE

    def init(self, shape: Shape) -> State:
        inputs = self.views * shape.columns
        return {
            "rows": torch.full((1, shape.rows, inputs), nan),
            "labels": torch.full((1, shape.rows), nan),
            "seen": torch.zeros(1, 1, dtype=torch.long),
            "median": torch.zeros(1, 1, inputs),
            "width": torch.ones(1, 1, inputs),
        }

    def remember(self, state: State, batch: Batch) -> None:
        seen = state["seen"]
        values, labels = batch.values[:, -room(state) :], batch.labels[:, -room(state) :]
        count = labels.shape[1]
        at = (seen + torch.arange(count, device=seen.device)) % room(state)
        streams = torch.arange(len(seen), device=seen.device)[:, None]
        state["rows"][streams, at], state["labels"][streams, at] = values, labels
        seen += count

    def find_bulk(self, state: State, batch: Batch, rows: Tensor) -> None:
        """`rows` is how many have come since the last call."""
        share = (rows / state["seen"].clamp(max=SETTLING_ROWS)).clamp_(max=1)
        ages = ((self.sample + jitter(state)).frac_() * remembered(state)).long()
        z, share = batch.scaled(_rows(state, _positions(state, ages))), share[..., None]
        median = blend(batch.scaled(state["median"]), _median(z), share)
        blend(state["width"], _median((z - median).abs_()) * DEVIATIONS_PER_SPREAD, share)
        state["width"].clamp_min_(NARROWEST)
        # In stored units, so that it stays on a column's commonest value when the scale moves.
        state["median"].copy_((batch.centre + median * batch.spread).nan_to_num_(0, 0, 0))


def room(state: State) -> int:
    return state["labels"].shape[1]


def remembered(state: State) -> Tensor:
    """[streams, 1]: how many rows the ring holds."""
    return state["seen"].clamp(max=room(state))


def latest(state: State, most: int) -> State:
    """One stream's ring with only its latest rows, oldest first, to move into another room."""
    count = remembered(state).clamp(max=most)
    at = _positions(state, torch.arange(int(count)).flip(0))
    return {"rows": _rows(state, at), "labels": state["labels"].gather(1, at), "seen": count}


def jitter(state: State, turn: int = 0) -> Tensor:
    """[streams, 1]: a fraction that changes with every window, in place of a random draw."""
    prime = 65_521
    count = (state["seen"] + turn) % prime
    return count * count * 40_503 % prime / prime


def recall(learner: Learner, state: State, batch: Batch, ages: Tensor) -> Labelled:
    """The rows of these ages, [streams, rows] or [rows], where the newest row's is 0."""
    at = _positions(state, ages)
    labels = state["labels"].gather(1, at).masked_fill_(ages >= remembered(state), nan)
    return labelled(learner, batch._replace(values=_rows(state, at), labels=labels))


def labelled(learner: Learner, batch: Batch) -> Labelled:
    targets = learner.targets(batch.labels, batch).mT.contiguous()
    return Labelled(batch.values, targets, (~batch.labels.isnan())[:, None].float())


def squashed(state: State, batch: Batch, values: Tensor, every: int = 1) -> Tensor:
    """Values on a scale that is linear in an input's bulk and logarithmic in its tails.

    The median and missing values are 0, and one spread from the median is 1. `every` skips inputs.
    """
    parts = values, state["median"], state["width"], batch.spread
    values, median, width, spread = (p[..., ::every] if every > 1 else p for p in parts)
    u = (values - median).mul_(1 / (width * spread)).nan_to_num_(0.0)
    # asinh and log1p are ten times slower than log.
    z = u.abs().add_(1).log_().copysign_(u).mul_(1 / width.reciprocal().add_(1).log_())
    return z.clamp_(-FEATURE_LIMIT, FEATURE_LIMIT)


def blend(old: Tensor, new: Tensor, share: Tensor | float) -> Tensor:
    """`lerp_`, in operations that a compiled step can fuse."""
    return old.add_((new - old).mul_(share))


def activate(learner: Learner, logits: Tensor, batch: Batch) -> Tensor:
    """`Learner.activate` for logits whose last axes are [outputs, rows]."""
    if learner.setup.regression:
        return logits
    by_stream = logits.view(len(batch.padding), -1, *logits.shape[-2:])
    return (by_stream + batch.padding[..., None]).softmax(2).view_as(logits)


def _positions(state: State, ages: Tensor) -> Tensor:
    return (state["seen"] - 1 - ages) % room(state)


def _rows(state: State, at: Tensor) -> Tensor:
    streams, rows, inputs = state["rows"].shape
    at = at + rows * torch.arange(streams, device=at.device)[:, None]
    return state["rows"].flatten(0, 1).index_select(0, at.flatten()).view(streams, -1, inputs)


def _median(z: Tensor) -> Tensor:
    return z.median(1, keepdim=True).values
