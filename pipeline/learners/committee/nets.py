"""The members that are nets: what each sees, and which remembered rows it trains on."""

from functools import lru_cache
from math import ceil
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy import float32

from driftline.kernels import Indices, Matrices, Matrix, Vector, kernel
from driftline.learners.committee import network, replay, seeding
from driftline.learners.committee.elementwise import exp
from driftline.learners.committee.inputs import (
    PLAIN,
    VIEWS,
    WITH_CONTEXT,
    Batch,
    Scaler,
    Scales,
    scaled,
)
from driftline.learners.committee.member import Members
from driftline.learners.committee.options import Options
from driftline.learners.committee.pace import Pace
from driftline.learners.committee.stamps import STAMPS, stamped
from driftline.learners.committee.whitening import blank_preconditioner, fit_preconditioner
from driftline.learners.estimator import Arrays, Shape
from driftline.settings.model import ModelSettings


class Kind(NamedTuple):
    name: str
    step: int
    """Which of a row's inputs it sees."""
    quick: bool
    """A quick net gets squashed values and each row's age. A steady one gets standardised ones."""


KINDS = (
    Kind("steady_net", PLAIN, quick=False),
    Kind("quick_net", PLAIN, quick=True),
    Kind("steady_context_net", WITH_CONTEXT, quick=False),
    Kind("quick_context_net", WITH_CONTEXT, quick=True),
)
LAYERS = ("first", "second", "last")

CONTEXT_WAGE = 0.001
"""Only the nets with context can sleep. The plain ones cost less, and every stream needs some."""
STEADY_KNEE, QUICK_KNEE = 300.0, 70.0
"""Rows up to this age are drawn about equally often, and older ones in inverse to their age."""
WHITENING_ROWS = 192
DAMPING = 0.3
DECAY = 0.03
HOME = 0.3
"""Weights decay to this share of their first values. Decayed to 0, a dead unit would stay dead."""
PEAK_KEPT = 0.9
CREST = 4.0
"""In one step, a unit's steepest weight moves by at most this many times the rate."""
MOST_ROUNDS = 20
SKIMMED_STEPS = 0.5
AVERAGE_KEPT, SKIMMED_AVERAGE_KEPT = 0.65, 0.8


@kernel
def draw_ages(strata: Vector, jitter: float, count: int, knee: float) -> Indices:
    """Ages below `count`, by the inverse of their distribution function. `strata` are fractions."""
    ages = np.empty(len(strata), np.int64)
    span, shift = float32(np.log(count / knee + 1)), float32(jitter)
    for i in range(len(strata)):
        fraction = strata[i] + shift
        fraction -= float32(fraction >= 1)
        age = (exp(fraction * span) - float32(1)) * float32(knee)
        ages[i] = min(int(age), count - 1)
    return ages


@kernel
def draw_examples(
    ring: tuple[Matrix, Vector],
    seen: int,
    strata: Vector,
    jitter: float,
    knee: float,
    step: int,
    quick: bool,
    scales: Scales,
) -> network.Examples:
    """One remembered row for each of the strata, scaled for this kind of net."""
    ages = draw_ages(strata, jitter, min(seen, len(ring[1])), knee)
    at, labels = replay.find_in_ring(ages, seen, ring[1])
    return scaled(ring[0], at, step, quick, scales), ages, labels


class Effort(NamedTuple):
    """For one round of training."""

    steps: int
    rate: float
    decay: float
    average_kept: float
    whitens: bool
    """Whether it works out the preconditioners anew."""


class Net(Members):
    """It votes twice: with its latest weights, and with their moving average."""

    def __init__(self, kind: Kind, options: Options, window: int, draws: seeding.Draws) -> None:
        self.names = kind.name, f"{kind.name}_averaged"
        self._kind, self._options, self._window = kind, options, window
        self._draws = draws
        self.wage, self.lasting = CONTEXT_WAGE if kind.step == WITH_CONTEXT else 0, not kind.quick
        self._origins = lru_cache(16)(self._make_origins)
        self._homes = lru_cache(16)(self._make_homes)
        self._weights, self._averaged, self._peaks, self._preconditioners = (
            itemgetter(*(f"{kind.name}.{layer}.{part}" for layer in LAYERS))
            for part in ("weights", "averaged", "peaks", "preconditioner")
        )
        hundreds = window / 100
        self._rounds = _rounds(window)
        self._peak_kept = PEAK_KEPT ** min(hundreds, 1)
        self._knee = max(QUICK_KNEE if kind.quick else STEADY_KNEE, QUICK_KNEE * hundreds)
        rate = options.rate if kind.quick else options.steady_rate

        def effort(share: float, average_kept: float, whitens: bool) -> Effort:
            earned = _steps_a_round(options, window) * share
            # A window too short to earn a whole step gets a smaller one, with as much noise a row.
            smaller, decay = rate * (earned / ceil(earned)) ** 0.5, min(rate * DECAY * earned, 1)
            return Effort(ceil(earned), smaller * CREST, decay, average_kept**hundreds, whitens)

        self._efforts = {
            Pace.SKIM: effort(SKIMMED_STEPS, SKIMMED_AVERAGE_KEPT, whitens=False),
            Pace.TRAIN: effort(1, AVERAGE_KEPT, whitens=False),
            Pace.REFIT: effort(1, AVERAGE_KEPT, whitens=True),
        }
        # A batch has one draw from each stratum of ages, so that it has both old rows and new ones.
        strata = (np.arange(options.batch) + draws.offsets) / options.batch
        self._strata = strata.astype(float32).ravel()

    def init(self, shape: Shape) -> Arrays:
        inputs, units = STAMPS + VIEWS * shape.columns // self._kind.step, self._options.units
        last = np.zeros((units, shape.outputs), float32)
        state = {}
        for layer, weights in zip(LAYERS, [*self._origins(inputs), last], strict=True):
            name = f"{self._kind.name}.{layer}"
            state[f"{name}.weights"], state[f"{name}.averaged"] = weights.copy(), weights.copy()
            state[f"{name}.peaks"] = np.zeros(weights.shape[1], float32)
            state[f"{name}.preconditioner"] = blank_preconditioner(len(weights))
        return state

    def vote(self, state: Arrays, scaler: Scaler, batch: Batch, votes: Matrices) -> None:
        _, step, quick = self._kind
        x = batch.squashed if quick else batch.standardised
        both = self._weights(state), self._averaged(state)
        network.predict(both, x, step, quick, scaler.classes, votes)

    def learn(self, state: Arrays, scaler: Scaler, pace: Pace) -> None:
        effort = self._efforts[pace]
        weights = self._weights(state)
        homes = self._homes(len(weights[0]), weights[2].shape[1])
        for turn in range(self._rounds):
            self._descend(state, scaler, effort, turn)
            network.blend(weights, homes, effort.decay)
        share = min(max(self._window / replay.seen(state), 1 - effort.average_kept), 1)
        network.blend(self._averaged(state), weights, share)

    def is_whitened(self, state: Arrays) -> bool:
        """False for a new state or a grown one, which needs a refit before it can train."""
        return bool(self._preconditioners(state)[0][0, 0, 0])

    def projection(self, state: Arrays) -> Matrix:
        """[inputs, units]: the directions in which it has found the inputs to matter."""
        return self._averaged(state)[0][STAMPS:]

    def _descend(self, state: Arrays, scaler: Scaler, effort: Effort, turn: int) -> None:
        (_, step, quick), batch = self._kind, self._options.batch
        strata = self._strata if effort.whitens else self._strata[: effort.steps * batch]
        ring, jitter = (state["replay.rows"], state["replay.labels"]), replay.jitter(state, turn)
        x, ages, _ = examples = draw_examples(
            ring, replay.seen(state), strata, jitter, self._knee, step, quick, scaler.scales
        )
        weights, preconditioners = self._weights(state), self._preconditioners(state)
        if effort.whitens:
            sample = stamped(x, 1, 0, ages[:WHITENING_ROWS], quick)
            first, second, _ = network.forward(weights, sample, 0)
            for blocks, inputs in zip(preconditioners, (sample, first, second), strict=True):
                fit_preconditioner(blocks, inputs, DAMPING)
        arrays, sizes = (weights, self._peaks(state), preconditioners), (effort.steps, batch)
        network.train(*arrays, examples, quick, scaler.coding, *sizes, self._peak_kept, effort.rate)

    def _make_origins(self, inputs: int) -> list[Matrix]:
        """The hidden layers' first weights."""
        layers = self._draws.first.T.take(np.arange(inputs), 0, mode="wrap"), self._draws.second.T
        return [(layer / len(layer) ** 0.5).astype(float32, order="C") for layer in layers]

    def _make_homes(self, inputs: int, outputs: int) -> network.Layers:
        """What each layer decays towards. The last one's is not quite 0: denormals are slow."""
        first, second = (origin * HOME for origin in self._origins(inputs))
        return first, second, np.full((len(second), outputs), 1e-20, float32)


def build_nets(options: Options, settings: ModelSettings) -> list[Net]:
    """One of each kind."""
    batches = ceil(max(_steps_a_round(options, settings.window), WHITENING_ROWS / options.batch))
    draws = seeding.draw(settings.seed, len(KINDS), batches, options.batch, options.units)
    return [Net(kind, options, settings.window, d) for kind, d in zip(KINDS, draws, strict=True)]


def _rounds(window: int) -> int:
    """A window is trained on in rounds, each for up to 100 of its labels."""
    return min(ceil(window / 100), MOST_ROUNDS)


def _steps_a_round(options: Options, window: int) -> float:
    return options.steps * min(window / 100 / _rounds(window), 1)
