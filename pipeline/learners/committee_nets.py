"""The committee's nets: two hidden layers each, trained as one stack on remembered rows.

Weights are [outputs, inputs] and activations [units, rows]. Only the first layer has a bias, as a
constant input. Gradients are written out, since at this size autograd costs more than they do.
"""

from math import ceil
from typing import NamedTuple

import torch
from torch import Tensor

from pipeline.learners.committee_inputs import NETS, PAIR, STAMPS, Inputs, Lesson
from pipeline.learners.committee_memory import activate, blend
from pipeline.learners.committee_whitening import blank_preconditioner, preconditioner, transform
from pipeline.learners.interface import Batch, Learner, Shape, State

LAYERS = {
    "plain": slice(PAIR),
    "context": slice(PAIR, None),
    "second": slice(None),
    "last": slice(None),
}
"""The nets that have each layer. The first two are first layers, for the two widths of input."""

WHITENING_ROWS = 192
DAMPING = 0.3
DECAY = 0.03
HOME = 0.3
"""Weights decay to this share of their first values. Decayed to 0, a dead unit would stay dead."""
ORIGIN_INPUTS = 401
PEAK_KEPT = 0.9
LEAST_PEAK = 0.005
"""Smaller gradients take smaller steps, or a long run of one class would inflate the logits."""
CREST = 4.0
"""In one step, a unit's steepest weight moves by at most this many times the rate."""
HUBER = 1.0
"""In regression, errors of more spreads than this pull no harder."""
MOST_ROUNDS = 20
SKIMMED_STEPS = 0.5
AVERAGE_KEPT, SKIMMED_AVERAGE_KEPT = 0.65, 0.8


class Effort(NamedTuple):
    """For one round of training."""

    steps: int
    rates: Tensor
    """[nets, 1, 1]"""
    decay: Tensor
    average_kept: float
    whitens: bool
    """Whether it works out the preconditioners anew."""


class Nets:
    """Each net votes twice: with its latest weights, and with their moving average."""

    def __init__(self, learner: Learner) -> None:
        self.learner, options, setup = learner, learner.options, learner.setup
        self.names = [net + kind for kind in ("", "_averaged") for net in NETS]
        hundreds = setup.window / 100
        self.rounds = min(ceil(hundreds), MOST_ROUNDS)
        self.peak_kept = PEAK_KEPT ** min(hundreds, 1)
        rates = torch.tensor([options.steady_rate, options.rate] * 2, device=setup.device)

        def effort(share: float, average_kept: float, whitens: bool) -> Effort:
            earned = options.steps * share * min(hundreds / self.rounds, 1)
            # A window too short to earn a whole step gets a smaller one, with as much noise a row.
            smaller = rates.view(-1, 1, 1) * (earned / ceil(earned)) ** 0.5
            decay = (rates.view(-1, 1, 1) * DECAY * earned).clamp(max=1)
            return Effort(ceil(earned), smaller * CREST, decay, average_kept**hundreds, whitens)

        self.full = effort(1, AVERAGE_KEPT, whitens=True)
        self.light = effort(SKIMMED_STEPS, SKIMMED_AVERAGE_KEPT, whitens=False)
        self.batches = max(self.full.steps, ceil(WHITENING_ROWS / options.batch))
        random = torch.Generator().manual_seed(setup.seed)
        self.inputs = Inputs(learner, self.batches, random)
        self.origins = [
            torch.randn(len(NETS), options.units, inputs, generator=random)
            for inputs in (ORIGIN_INPUTS, options.units)
        ]
        self.homes = [(origin * HOME).to(setup.device) for origin in self.origins]

    def init(self, shape: Shape) -> State:
        widths = [STAMPS + views * shape.columns for views in (1, self.learner.views)]
        last = torch.zeros(len(NETS), shape.outputs, self.learner.options.units)
        state = {}
        for layer, weights in zip(LAYERS, [*_fit(self.origins, widths), last], strict=True):
            state[layer] = weights[None].clone()
            state[f"averaged_{layer}"] = weights[None].clone()
            state[f"peak_{layer}"] = torch.zeros(1, *weights.shape[:2], 1)
            state[f"whitening_{layer}"] = blank_preconditioner(weights)[None]
        return state

    def vote(self, state: State, batch: Batch) -> Tensor:
        xs = self.inputs.of_new_rows(state, batch)
        logits = [
            _forward(_layers(state, kind), xs)[-1].unflatten(0, (-1, len(NETS)))
            for kind in ("", "averaged_")
        ]
        return activate(self.learner, torch.cat(logits, 1), batch)

    def project(self, state: State, z: Tensor) -> Tensor:
        """Squashed rows along the directions that the last net has found to matter."""
        return z.bmm(state["averaged_context"][:, -1, :, STAMPS:].mT)

    def learn(self, state: State, batch: Batch) -> None:
        self.train(state, batch, self.full)

    def train(self, state: State, batch: Batch, effort: Effort) -> None:
        widths = [state["plain"].shape[-1], state["context"].shape[-1]]
        # The floor keeps an unused class's weights from decaying into denormals, which are slow.
        homes = *_fit(self.homes, widths), effort.decay * 1e-20
        for turn in range(self.rounds):
            batches = self.batches if effort.whitens else effort.steps
            lesson = self.inputs.draw(state, batch, turn, batches)
            if effort.whitens:
                _whiten(state, lesson)
            self._descend(state, batch, lesson, effort)
            for (layer, nets), home in zip(LAYERS.items(), homes, strict=True):
                blend(state[layer], home, effort.decay[nets])
        share = (batch.labels.shape[1] / state["seen"]).clamp_(1 - effort.average_kept, 1)
        for layer in LAYERS:
            blend(state[f"averaged_{layer}"], state[layer], share[..., None, None])

    def _descend(self, state: State, batch: Batch, lesson: Lesson, effort: Effort) -> None:
        """Whitened gradient steps, each unit's divided by its largest recent gradient."""
        weights, peaks, matrices = (_layers(state, kind) for kind in ("", "peak_", "whitening_"))
        for peak in peaks:
            peak.mul_(self.peak_kept).clamp_min_(LEAST_PEAK)
        rates = [effort.rates[nets].repeat(len(batch.values), 1, 1) for nets in LAYERS.values()]
        parts = (part.split(self.learner.options.batch, 2)[: effort.steps] for part in lesson)
        for *xs, targets, known in zip(*parts, strict=True):
            *inputs, logits = _forward(weights, xs)
            error = activate(self.learner, logits, batch).sub_(targets).mul_(known)
            if self.learner.setup.regression:
                error.clamp_(-HUBER, HUBER)
            second = _through_relu(weights[3].mT.bmm(error), inputs[3])
            first = _through_relu(weights[2].mT.bmm(second), inputs[2]).unflatten(0, (-1, 2, PAIR))
            errors = first[:, 0].flatten(0, 1), first[:, 1].flatten(0, 1), second, error
            for layer, error in enumerate(errors):
                slope = transform(error.bmm(inputs[layer].mT), matrices[layer])
                peak = peaks[layer].clamp_min_(slope.abs().amax(2, keepdim=True))
                weights[layer].sub_(slope.mul_(rates[layer] / peak))


def _whiten(state: State, lesson: Lesson) -> None:
    sample = [x[..., :WHITENING_ROWS] for x in (lesson.plain, lesson.context)]
    inputs = _forward(_layers(state, ""), sample)[:-1]
    for matrices, x in zip(_layers(state, "whitening_"), inputs, strict=True):
        matrices.copy_(preconditioner(x.mT, DAMPING))


def _layers(state: State, kind: str) -> list[Tensor]:
    return [state[kind + layer].view(-1, *state[kind + layer].shape[2:]) for layer in LAYERS]


def _forward(weights: list[Tensor], xs: list[Tensor]) -> list[Tensor]:
    """Each layer's inputs, and then the logits."""
    pairs = [weights[n].bmm(x).unflatten(0, (-1, PAIR)) for n, x in enumerate(xs)]
    first = torch.cat(pairs, 1).flatten(0, 1).relu_()
    second = weights[2].bmm(first).relu_()
    return [*xs, first, second, weights[3].bmm(second)]


def _through_relu(error: Tensor, outputs: Tensor) -> Tensor:
    return torch.ops.aten.threshold_backward.default(error, outputs, 0)


def _fit(origins: list[Tensor], widths: list[int]) -> list[Tensor]:
    """The hidden layers' first weights, for the pairs' numbers of inputs."""
    first, second = origins
    if widths[1] > ORIGIN_INPUTS:
        first = first.repeat(1, 1, ceil(widths[1] / ORIGIN_INPUTS))
    layers = first[:PAIR, :, : widths[0]], first[PAIR:, :, : widths[1]], second
    return [weights / weights.shape[2] ** 0.5 for weights in layers]
