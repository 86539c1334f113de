"""A simple model with a long memory. It cannot adapt quickly, so it cannot hide a drift."""

from dataclasses import dataclass
from math import isnan, sqrt

import numpy as np

from driftline.examples import NOTHING, widen
from driftline.kernels import DoubleMatrix, Doubles, Flags, Indices, checked_kernel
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

    def admit(
        self, values: np.ndarray, targets: np.ndarray, centre: np.ndarray, spread: np.ndarray
    ) -> None:
        """Make room for a batch's targets, and for the slots that have begun to vary."""
        if self.cross.shape[-1] < (width := targets.shape[1]):
            self.cross, self.noise, self.fits = (
                widen(a, width, 0.0) for a in (self.cross, self.noise, self.fits)
            )
        if len(self.slots) == MOST_TERMS or len(set(self.slots)) == values.shape[1]:
            return
        new = np.array(sorted({*(spread > 0).nonzero()[0].tolist()} - {*self.slots}), int)
        if len(new) and width > 1:  # A boundary that moves with a counter is drifting.
            new = new[(values[1:, new] > values[:-1, new]).mean(0) < 0.9]
        if len(new):
            self._choose(new, values, targets, centre, spread)

    def terms(self, values: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """[rows, terms]. `centre` and `spread` are the slots' present ones."""
        terms, slots = np.ones((len(values), 1 + len(self.slots))), np.array(self.slots, np.int64)
        _terms(values, centre, spread, slots, self.bent[None], self.centre, self.spread, terms)
        return terms

    def predict(self, terms: np.ndarray) -> np.ndarray:
        return terms @ self.fits[0]

    def mean(self) -> np.ndarray:
        return self.cross[0, 0] / max(self.gram[0, 0, 0], 1)

    def displacements(self, terms: np.ndarray) -> tuple[float, float]:
        """How far a batch's mean is from the rows learned so far, in their deviations.

        First at the furthest term, then on average over the terms that the rule relies on.
        """
        return _displacements(terms, self.gram[0], self.fits[0])

    def learn(self, terms: np.ndarray, targets: np.ndarray, residuals: np.ndarray) -> None:
        self.gram = KEPT * self.gram + terms.T @ terms
        self.cross = KEPT * self.cross + terms.T @ np.array([targets, residuals])
        self.noise = KEPT[1] * self.noise + np.square(terms).T @ np.square(residuals)
        self.batches += 1
        if self.batches >= self.refit:  # Weights wait their turn, or they would soak up a drift.
            wait, newest = min(self.batches // 8, LONGEST_WAIT), self._fit()
            self.fits = np.array([self.fits[1] if wait else newest, newest])
            self.refit = self.batches + wait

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
        scaled = np.nan_to_num(((values[:, new] - centre[new]) / spread[new]).clip(-REACH, REACH))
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


@checked_kernel
def _terms(
    values: DoubleMatrix,
    centre: Doubles,
    spread: Doubles,
    slots: Indices,
    bent: Flags,
    origin: Doubles,
    unit: Doubles,
    terms: DoubleMatrix,
) -> None:
    for term in range(len(slots)):
        slot, start, size, is_bent = slots[term], origin[term], unit[term], bent[0, term]
        low, high = centre[slot] - REACH * spread[slot], centre[slot] + REACH * spread[slot]
        for row in range(len(values)):
            value = values[row, slot]
            scaled = min(max((min(max(value, low), high) - start) / size, -LIMIT), LIMIT)
            terms[row, 1 + term] = 0 if isnan(value) else abs(scaled) if is_bent else scaled


@checked_kernel
def _displacements(
    terms: DoubleMatrix, gram: DoubleMatrix, weights: DoubleMatrix
) -> tuple[float, float]:
    count, furthest, moved, usual = max(gram[0, 0], 1.0), 0.0, 0.0, 1e-290
    for term in range(1, len(gram)):
        mean, total, reliance = gram[0, term] / count, 0.0, 0.0
        for row in range(len(terms)):
            total += terms[row, term]
        for target in range(weights.shape[1]):
            reliance += weights[term, target] ** 2
        shift = (total / len(terms) - mean) ** 2
        variance = abs(gram[term, term] / count - mean**2) + RIDGE / count
        furthest = max(furthest, shift / variance)
        moved, usual = moved + reliance * shift, usual + reliance * variance
    return sqrt(furthest), sqrt(moved / usual)


def _lengthen(array: np.ndarray, terms: int) -> np.ndarray:
    """Pad the last axis but one with zeros."""
    return widen(array.mT, terms, 0.0).mT.copy()


def _penalised(gram: np.ndarray) -> np.ndarray:
    penalty = np.full(len(gram), RIDGE)
    penalty[0] = 1e-12
    return gram + np.diag(penalty)
