"""The committee's nets: two hidden layers each, trained as one stack on remembered rows.

Weights are [outputs, inputs] and activations [units, rows]. Only the first layer has a bias, as a
constant input. Gradients are written out, since at this size autograd costs more than they do.
"""

from math import ceil
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pipeline.learners.committee_memory import activate, blend, jitter, recall, remembered, squashed
from pipeline.learners.committee_whitening import preconditioner, transform
from pipeline.learners.interface import Batch, Learner, Shape, State


class Net(NamedTuple):
    name: str
    quick: bool
    """Whether it gets squashed values and each row's age, or standardised values alone."""
    sees_context: bool
    knee: int
    """Rows up to this age are drawn about equally often, and older ones in inverse to their age."""


# The steady ones come first, and the one that sees the most comes last.
NETS = (
    Net("steady_net", quick=False, sees_context=False, knee=300),
    Net("steady_context_net", quick=False, sees_context=True, knee=300),
    Net("quick_net", quick=True, sees_context=False, knee=100),
    Net("quick_context_net", quick=True, sees_context=True, knee=100),
)
STEADY = sum(not net.quick for net in NETS)
LAYERS = ("first", "second", "last")

# A row's stamps are the bias, then two inputs that rise with its age. Trained with them, a net can
# learn from old rows without taking them for today's rule. It predicts with the stamps of age 0.
NEWEST_STAMPS = (1.0, -1.0, -0.6)
STAMP_RANGES = (0.0, 2.0, 2.0)
STAMP_HALF_AGES = (1.0, 200.0, 2_000.0)

WHITENING_ROWS = 192
DAMPING = 0.3
DECAY = 0.025
HOME = 0.3
"""Weights decay to this share of their first values. Decayed to 0, a dead unit would stay dead."""
ORIGIN_INPUTS = 401
AVERAGE_KEPT = 0.65
PEAK_KEPT = 0.9
LEAST_PEAK = 0.01
"""Smaller gradients take smaller steps, or a long run of one class would inflate the logits."""
HUBER = 1.0
"""In regression, errors of more spreads than this pull no harder."""
MOST_ROUNDS = 20


class Nets:
    """Each net votes twice: with its latest weights, and with their moving average."""

    def __init__(self, learner: Learner) -> None:
        self.learner, options, setup = learner, learner.options, learner.setup
        self.names = [net.name + kind for kind in ("", "_averaged") for net in NETS]

        def table(rows: list[Any]) -> Tensor:
            return torch.tensor(rows, dtype=torch.float32, device=setup.device)[:, None]

        hundreds = setup.window / 100
        self.rounds = min(ceil(hundreds), MOST_ROUNDS)
        earned = options.steps * min(hundreds / self.rounds, 1)
        self.steps = ceil(earned)
        rates = table([[options.rate if net.quick else options.steady_rate] for net in NETS])
        # A window too short to earn a whole step gets a smaller one, with the same noise per row.
        self.rates = rates * (earned / self.steps) ** 0.5
        self.decay = (rates * DECAY * earned).clamp(max=1)
        self.average_kept, self.peak_kept = AVERAGE_KEPT**hundreds, PEAK_KEPT ** min(hundreds, 1)

        self.knees = table([max(net.knee, setup.window) for net in NETS])
        self.sees = table([[1] + [net.sees_context] * (learner.views - 1) for net in NETS])
        stamped = table([[True, net.quick, net.quick] for net in NETS])
        self.newest_stamps = stamped * table([NEWEST_STAMPS])
        self.stamp_ranges = stamped * table([STAMP_RANGES])
        self.stamp_half_ages = table([STAMP_HALF_AGES])

        random = torch.Generator().manual_seed(setup.seed)
        batches = max(self.steps, ceil(WHITENING_ROWS / options.batch))
        offsets = torch.rand(len(NETS), batches, options.batch, generator=random)
        # One draw from each stratum of ages, so that every step sees both old rows and new ones.
        self.draws = ((torch.arange(options.batch) + offsets) / options.batch).flatten(1)
        self.draws = self.draws.to(setup.device)
        self.origins = [
            torch.randn(len(NETS), options.units, inputs, generator=random)
            for inputs in (ORIGIN_INPUTS, options.units)
        ]
        self.homes = [(origin * HOME).to(setup.device) for origin in self.origins]

    def init(self, shape: Shape) -> State:
        hidden = _fit(self.origins, len(NEWEST_STAMPS) + self.learner.views * shape.columns)
        last = torch.zeros(len(NETS), shape.outputs, self.learner.options.units)
        state = {}
        for layer, weights in zip(LAYERS, [*hidden, last], strict=True):
            state[layer] = weights[None].clone()
            state[f"averaged_{layer}"] = weights[None].clone()
            state[f"peak_{layer}"] = torch.zeros(1, *weights.shape[:2], 1)
        return state

    def vote(self, state: State, batch: Batch) -> Tensor:
        values = batch.values[:, None].expand(-1, len(NETS), -1, -1)
        x = self._inputs(state, batch, values, self.newest_stamps).mT
        logits = [
            _forward(_layers(state, kind), x)[-1].unflatten(0, (-1, len(NETS)))
            for kind in ("", "averaged_")
        ]
        return activate(self.learner, torch.cat(logits, 1), batch)

    def project(self, state: State, z: Tensor) -> Tensor:
        """Squashed rows along the directions that the last net has found to matter."""
        return z.bmm(state["averaged_first"][:, -1, :, len(NEWEST_STAMPS) :].mT)

    def learn(self, state: State, batch: Batch) -> None:
        # The floor keeps an unused class's weights from decaying into denormals, which are slow.
        homes = *_fit(self.homes, state["first"].shape[-1]), self.decay * 1e-20
        for turn in range(self.rounds):
            self._train(state, batch, *self._draw(state, batch, turn))
            for layer, home in zip(LAYERS, homes, strict=True):
                blend(state[layer], home, self.decay)
        share = (batch.labels.shape[1] / state["seen"]).clamp_(1 - self.average_kept, 1)
        for layer in LAYERS:
            blend(state[f"averaged_{layer}"], state[layer], share[..., None, None])

    def _train(self, state: State, batch: Batch, x: Tensor, targets: Tensor) -> None:
        """Whitened gradient steps, each unit's divided by its largest recent gradient."""
        weights, peaks = _layers(state, ""), _layers(state, "peak_")
        sample = _forward(weights, x[..., :WHITENING_ROWS])[:-1]
        matrices = [preconditioner(inputs.mT, DAMPING) for inputs in sample]
        for peak in peaks:
            peak.mul_(self.peak_kept).clamp_min_(LEAST_PEAK)
        rate = self.rates.expand(len(batch.values), -1, -1, -1).flatten(0, 1)
        rates = [rate * layer.shape[2] ** 0.5 for layer in weights]
        xs, ys = (part.split(self.learner.options.batch, 2) for part in (x, targets))
        for step in range(self.steps):
            *inputs, logits = _forward(weights, xs[step])
            error = activate(self.learner, logits, batch).sub_(ys[step])
            if self.learner.setup.regression:
                error.clamp_(-HUBER, HUBER)
            for layer in reversed(range(len(LAYERS))):
                slope = transform(error.bmm(inputs[layer].mT), matrices[layer])
                if layer:
                    error = weights[layer].mT.bmm(error).mul_(inputs[layer].sign())
                peak = peaks[layer].clamp_min_(torch.linalg.vector_norm(slope, dim=2, keepdim=True))
                weights[layer].sub_(slope.mul_(rates[layer] / peak))

    def _draw(self, state: State, batch: Batch, turn: int) -> tuple[Tensor, Tensor]:
        """Each net's inputs and targets for a round of steps, as [streams * nets, …, rows]."""
        count = remembered(state)[..., None]
        fractions = (self.draws + jitter(state, turn)[..., None]).frac_()
        ages = fractions.mul_((count / self.knees + 1).log_()).exp_().sub_(1).mul_(self.knees)
        drawn = recall(self.learner, state, batch, ages.long().minimum(count - 1).flatten(1))
        ages = ages[:, :, None]
        oldness = ages / (ages + self.stamp_half_ages.mT)
        stamps = (self.newest_stamps.mT + oldness * self.stamp_ranges.mT).mT
        x = self._inputs(state, batch, drawn.values.unflatten(1, self.draws.shape), stamps)
        targets = drawn.targets.unflatten(2, self.draws.shape).transpose(1, 2).flatten(0, 1)
        # A row of zeros, bias included, has no gradient.
        return x.mul_(drawn.known.view(len(x), -1, 1)).mT, targets

    def _inputs(self, state: State, batch: Batch, values: Tensor, stamps: Tensor) -> Tensor:
        """[streams * nets, rows, inputs] for values of [streams, nets, rows, inputs]."""
        steady, quick = values[:, :STEADY].flatten(1, 2), values[:, STEADY:].flatten(1, 2)
        z = torch.cat([batch.scaled(steady), squashed(state, batch, quick)], 1).view(values.shape)
        columns = z.shape[-1] // self.learner.views
        z.mul_(self.sees.expand(-1, columns, -1).reshape(len(NETS), 1, -1))
        return torch.cat([stamps.expand(*z.shape[:-1], -1), z], -1).flatten(0, 1)


def _layers(state: State, kind: str) -> list[Tensor]:
    return [state[kind + layer].view(-1, *state[kind + layer].shape[2:]) for layer in LAYERS]


def _forward(weights: list[Tensor], x: Tensor) -> list[Tensor]:
    """Each layer's inputs, and then the logits."""
    first = weights[0].bmm(x).relu_()
    second = weights[1].bmm(first).relu_()
    return [x, first, second, weights[2].bmm(second)]


def _fit(origins: list[Tensor], inputs: int) -> list[Tensor]:
    """The hidden layers' first weights, for this many inputs."""
    first, second = origins
    if inputs > ORIGIN_INPUTS:
        first = first.repeat(1, 1, ceil(inputs / ORIGIN_INPUTS))
    return [weights / weights.shape[2] ** 0.5 for weights in (first[..., :inputs], second)]
