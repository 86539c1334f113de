"""A linear model with a long memory. It cannot adapt quickly, so it cannot hide a drift."""

from dataclasses import dataclass, field

import numpy as np

from pipeline.core.examples import NOTHING, widen
from pipeline.core.scaling import Moments

MOST_SLOTS = 64
REACH = 5.0
"""Values are clipped at this many spreads."""
RIDGE = 5.0
REMEMBERED = 500
LATELY = 4
"""About how many batches tell which columns' effects have changed."""
CLEAR = 4.0
"""The standard errors from which a change in a column's effect is named."""


@dataclass
class Reference:
    """Ridge regression on numbers or one-hot classes, in the units of its first batch."""

    batches: int = 0
    slots: list[int] = field(default_factory=list)
    centre: np.ndarray = field(default_factory=lambda: NOTHING)
    spread: np.ndarray = field(default_factory=lambda: NOTHING)
    gram: np.ndarray = field(default_factory=lambda: np.zeros((1, 1)))
    """The sums of products of a constant 1 and the chosen slots."""
    cross: np.ndarray = field(default_factory=lambda: np.zeros((1, 0)))
    pull: np.ndarray = field(default_factory=lambda: np.zeros((2, 1, 0)))
    """Discounted sums of inputs times residuals, and their variances."""

    def inputs(self, values: np.ndarray, targets: np.ndarray, moments: Moments) -> np.ndarray:
        if len(self.slots) < min(MOST_SLOTS, values.shape[1]):
            self._choose(values, targets, moments)
        self.cross, self.pull = (widen(a, targets.shape[1], 0.0) for a in (self.cross, self.pull))
        inputs = np.ones((len(values), len(self.gram)))
        inputs[:, 1:] = _scale(values[:, self.slots], self.centre, self.spread)
        return inputs

    def weights(self) -> np.ndarray:
        return np.linalg.solve(self._penalised(), self.cross)

    def mean(self) -> np.ndarray:
        return self.cross[0] / max(self.gram[0, 0], 1)

    def learn(self, inputs: np.ndarray, targets: np.ndarray, residuals: np.ndarray) -> None:
        keep, fade = 1 - 1 / REMEMBERED, 1 - 1 / LATELY
        self.gram = keep * self.gram + inputs.T @ inputs
        self.cross = keep * self.cross + inputs.T @ targets
        centred = inputs - self.gram[0] / self.gram[0, 0]
        if self.batches:
            self.pull[0] = fade * self.pull[0] + centred.T @ residuals
            self.pull[1] = fade**2 * self.pull[1] + np.square(centred).T @ np.square(residuals)
        self.batches += 1

    def changed_effects(self) -> list[tuple[int, bool]]:
        """The slots whose weights the latest labels dispute, most first, and whether upwards.

        Upwards is said of the first target.
        """
        inverse = np.linalg.inv(self._penalised())[1:, 1:]
        pull, variance = self.pull[:, 1:]
        # The residuals' variance, as the rows that weigh on each slot have it.
        variance = variance * (np.diag(inverse) / np.diag(self._penalised())[1:])[:, None]
        z = inverse @ pull / np.sqrt(variance + 1e-290)
        strength = np.abs(z).max(1, initial=0)
        order = np.argsort(-strength, kind="stable")
        return [(self.slots[i], bool(z[i, 0] > 0)) for i in order if strength[i] > CLEAR]

    def _penalised(self) -> np.ndarray:
        penalty = np.full(len(self.gram), RIDGE)
        penalty[0] = 1e-12
        return self.gram + np.diag(penalty)

    def _choose(self, values: np.ndarray, targets: np.ndarray, moments: Moments) -> None:
        """Take in the slots that have begun to vary: the most telling, if there is no room."""
        varying = moments.spread[0] > 0
        varying[self.slots] = False
        if not (new := np.flatnonzero(varying)).size:
            return
        centre, spread = moments.centre[0], moments.spread[0]
        scaled = _scale(values[:, new], centre[new], spread[new])
        telling = np.abs(scaled.T @ (targets - targets.mean(0))).max(1)
        new = new[np.argsort(-telling, kind="stable")[: MOST_SLOTS - len(self.slots)]]
        self.slots += new.tolist()
        self.centre = np.append(self.centre, centre[new])
        self.spread = np.append(self.spread, spread[new])
        self.gram = np.pad(self.gram, (0, len(new)))
        self.cross = np.pad(self.cross, ((0, len(new)), (0, 0)))
        self.pull = np.pad(self.pull, ((0, 0), (0, len(new)), (0, 0)))


def _scale(values: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    reach = REACH * spread
    scaled = np.minimum(np.maximum(values - centre, -reach), reach) / spread
    scaled[np.isnan(scaled)] = 0
    return scaled
