"""A simple model with a long memory. It cannot adapt quickly, so it cannot hide a drift."""

from dataclasses import dataclass

import numpy as np

from driftline.examples import NOTHING, widen
from driftline.storage.fields import stored

MOST_TERMS = 64
MOST_BENT = 24
"""Up to this many slots, each also enters by its distance from its centre, to follow curves."""
EARNED = [0.15, 0.4]
"""The shares of all that the fit explains between which the bends come into use."""
REACH = 5.0
"""Values are clipped at this many of their present spreads."""
LIMIT = 1e3
"""And at this many of their first spreads, which keeps the equations well conditioned."""
RIDGE = 5.0
KEPT = np.array([0.998, 0.6])[:, None, None]
"""What each batch keeps of the long memory, and of the short one that names columns."""
LONGEST_WAIT = 8
CLEAR = 5.0
"""The standard errors from which a change in a column's effect is named."""


@dataclass
class Reference:
    """Ridge regression on numbers or one-hot classes, in the units of its first batch."""

    batches: int = stored("batches", 0)
    slots: list[int] = stored("slots", list)
    """The slot of each term but the first, which is a constant 1."""
    bent: np.ndarray = stored("bent", lambda: np.empty(0, bool))
    centre: np.ndarray = stored("centre", NOTHING)
    spread: np.ndarray = stored("spread", NOTHING)
    gram: np.ndarray = stored("gram", lambda: np.zeros((2, 1, 1)))
    """The terms' sums of products, in the long memory and the short."""
    cross: np.ndarray = stored("cross", lambda: np.zeros((2, 1, 0)))
    """The terms times the targets in the long memory, and times the residuals in the short."""
    noise: np.ndarray = stored("noise", lambda: np.zeros((1, 0)))
    """The squared terms times the squared residuals, in the short memory."""
    fits: np.ndarray = stored("fits", lambda: np.zeros((2, 1, 0)))
    """The weights in use, and the newer ones that will follow them."""
    refit: int = stored("refit", 0)

    def admit(self, values: np.ndarray, targets: np.ndarray, scales: np.ndarray) -> int:
        """Make room for the first of some batches, and count those for which that is enough."""
        self.cross, self.noise, self.fits = (
            widen(a, targets.shape[2], 0.0) for a in (self.cross, self.noise, self.fits)
        )
        if len(self.slots) == MOST_TERMS or len(set(self.slots)) == values.shape[2]:
            return len(values)
        varying = scales[:, 1] > 0
        if targets.shape[2] > 1:  # A boundary that moves with a counter is drifting.
            varying &= (values[:, 1:] > values[:, :-1]).mean(1) < 0.9
        varying[:, self.slots] = False
        if varying[0].any():
            self._choose(np.flatnonzero(varying[0]), values[0], targets[0], *scales[0])
            return 1
        return int(np.append(varying.any(1), True).argmax())

    def terms(self, values: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """[batches, rows, terms]. `scales` has each batch's centres and spreads."""
        slots = np.array(self.slots, int)
        centre, reach = scales[:, :1, slots], REACH * scales[:, 1:, slots]
        clipped = np.minimum(np.maximum(values.take(slots, 2), centre - reach), centre + reach)
        scaled = _scale(clipped, self.centre, self.spread, LIMIT)
        terms = np.ones((*values.shape[:2], 1 + len(slots)))
        terms[..., 1:] = np.where(self.bent, np.abs(scaled), scaled)
        return terms

    def predict(self, terms: np.ndarray) -> np.ndarray:
        return terms @ self.fits[0]

    def mean(self) -> np.ndarray:
        return self.cross[0, 0] / max(self.gram[0, 0, 0], 1)

    def after(self, terms: np.ndarray, targets: np.ndarray, residuals: np.ndarray) -> "Reference":
        """This reference once it has learned a batch."""
        new = Reference(**vars(self))
        new.gram = KEPT * self.gram + terms.T @ terms
        new.cross = KEPT * self.cross + terms.T @ np.array([targets, residuals])
        new.noise = KEPT[1] * self.noise + np.square(terms).T @ np.square(residuals)
        new.batches += 1
        if new.batches >= new.refit:  # Weights wait their turn, or they would soak up a drift.
            wait = min(new.batches // 8, LONGEST_WAIT)
            newest = new._fit()
            new.fits = np.array([self.fits[1] if wait else newest, newest])
            new.refit = new.batches + wait
        return new

    def changed_effects(self) -> list[tuple[int, bool]]:
        """The slots whose slopes the latest labels dispute, most first, and whether upwards.

        Upwards is said of the first target.
        """
        straight = self._straight()
        gram = _penalised(self.gram[1][np.ix_(straight, straight)])
        inverse = np.linalg.inv(gram)
        # The residuals' variance as the rows that weigh on each term have it, or else as all do.
        variance = self.noise[straight] / gram.diagonal()[:, None]
        variance = np.maximum(variance, variance[0]) * np.abs(inverse.diagonal())[:, None]
        z = (inverse @ self.cross[1, straight] / np.sqrt(variance / (1 + KEPT[1]) + 1e-290))[1:]
        strength = np.abs(z).max(1)
        clear = max(CLEAR, strength.max(initial=0) / 2)
        return [
            (self.slots[straight[term + 1] - 1], bool(z[term, 0] > 0))
            for term in np.argsort(-strength, kind="stable")
            if strength[term] > clear
        ]

    def _fit(self) -> np.ndarray:
        gram, cross = _penalised(self.gram[0]), self.cross[0]
        curved = np.linalg.solve(gram, cross)
        if cross.shape[1] == 1 or not self.bent.any():
            return curved
        # Bends distort a straight boundary between classes, so they must earn their place.
        straight, flat = self._straight(), np.zeros_like(curved)
        flat[straight] = np.linalg.solve(gram[straight][:, straight], cross[straight])
        without = (self.mean() * cross[0]).sum()
        gain = ((curved - flat) * cross).sum() / max((curved * cross).sum() - without, 1e-9)
        return flat + np.interp(gain, EARNED, [0, 1]) * (curved - flat)

    def _straight(self) -> np.ndarray:
        return np.flatnonzero(np.append(True, ~self.bent))

    def _choose(
        self,
        new: np.ndarray,
        values: np.ndarray,
        targets: np.ndarray,
        centre: np.ndarray,
        spread: np.ndarray,
    ) -> None:
        """Take in the slots that have begun to vary: the most telling, if there is no room."""
        scaled = _scale(values[:, new], centre[new], spread[new], REACH)
        telling = np.abs(scaled.T @ (targets - targets.mean(0))).max(1)
        new = new[np.argsort(-telling, kind="stable")]
        copies = 2 if values.shape[1] <= MOST_BENT else 1
        bent = np.arange(copies * len(new))[: MOST_TERMS - len(self.slots)] >= len(new)
        new = np.tile(new, copies)[: len(bent)]
        self.slots += new.tolist()
        self.bent = np.append(self.bent, bent)
        self.centre = np.append(self.centre, centre[new])
        self.spread = np.append(self.spread, spread[new])
        terms = 1 + len(self.slots)
        self.gram = widen(_lengthen(self.gram, terms), terms, 0.0)
        self.cross, self.fits, self.noise = (
            _lengthen(a, terms) for a in (self.cross, self.fits, self.noise)
        )


def displacements(references: list[Reference], terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each batch's mean is from the rows that its reference learned, in their deviations.

    First at the furthest term, then on average over the terms that the rule relies on.
    """
    grams = np.array([reference.gram[0] for reference in references])
    count = np.maximum(grams[:, 0, :1], 1)
    mean = grams[:, 0, 1:] / count
    shift = np.square(terms.sum(1)[:, 1:] / terms.shape[1] - mean)
    variance = np.abs(grams.diagonal(0, 1, 2)[:, 1:] / count - mean**2) + RIDGE / count
    reliance = np.square([reference.fits[0, 1:] for reference in references]).sum(2)
    swing = (reliance * shift).sum(1) / ((reliance * variance).sum(1) + 1e-290)
    return np.sqrt((shift / variance).max(1, initial=0)), np.sqrt(swing)


def _lengthen(array: np.ndarray, terms: int) -> np.ndarray:
    """Pad the last axis but one with zeros."""
    return widen(array.mT, terms, 0.0).mT.copy()


def _penalised(gram: np.ndarray) -> np.ndarray:
    penalty = np.full(len(gram), RIDGE)
    penalty[0] = 1e-12
    return gram + np.diag(penalty)


def _scale(values: np.ndarray, centre: np.ndarray, spread: np.ndarray, limit: float) -> np.ndarray:
    reach = limit * spread
    scaled = np.minimum(np.maximum(values - centre, -reach), reach) / spread
    scaled[np.isnan(scaled)] = 0
    return scaled
