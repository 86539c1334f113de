"""The linear classifiers of AOIL's tables that neither River nor CapyMOA has. Two classes only."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from math import atan, inf, pi, sqrt
from statistics import NormalDist

import numpy as np

from benchmarks.data import Table
from benchmarks.peers.encoding import vectors
from benchmarks.peers.prequential import Peer

CONFIDENCE = NormalDist().inv_cdf(0.75)
Rule = Callable[[float, float], tuple[float, float] | None]
"""From a row's margin y w·x and variance xΣx, to (a, b) in w += a y Σx and Σ -= b Σx xΣ."""


def arow(margin: float, variance: float) -> tuple[float, float] | None:
    """Crammer, Kulesza and Dredze 2009, with r = 1."""
    return ((1 - margin) / (variance + 1), 1 / (variance + 1)) if margin < 1 else None


def sop(margin: float, variance: float) -> tuple[float, float] | None:
    """Cesa-Bianchi, Conconi and Gentile 2005, with a = 1: AROW's step, on mistakes alone."""
    return arow(margin, variance) if margin <= 0 else None


def narow(margin: float, variance: float) -> tuple[float, float] | None:
    """Orabona and Crammer 2010, with b = 1: w = Σθ, where Σ stops shrinking at a variance of 1."""
    shrink = (variance - 1) / variance**2 if variance > 1 else 0.0
    return (1 - shrink * (variance + margin), shrink) if margin < max(variance, 1) else None


def nherd(margin: float, variance: float) -> tuple[float, float] | None:
    """Crammer and Lee 2010, with C = 1 and the full matrix."""
    if margin >= 1:
        return None
    return (1 - margin) / (variance + 1), (variance + 2) / (variance + 1) ** 2


def cw(margin: float, variance: float, most: float = inf) -> tuple[float, float] | None:
    """Crammer, Dredze and Pereira 2008. With `most`, SCW-I: Wang, Zhao and Hoi 2012."""
    phi = CONFIDENCE
    # On data that no line separates, CW shrinks Σ until rounding is all that is left of it.
    if variance < 1e-100 or margin >= phi * sqrt(variance):
        return None
    root = sqrt(margin**2 * phi**4 / 4 + variance * phi**2 * (1 + phi**2))
    step = min((root - margin * (1 + phi**2 / 2)) / (variance * (1 + phi**2)), most)
    pull = step * variance * phi
    return step, step * phi / ((sqrt(pull**2 + 4 * variance) + pull) / 2)


RULES: dict[str, Rule] = {
    "arow": arow,
    "sop": sop,
    "narow": narow,
    "nherd": nherd,
    "cw": cw,
    "scw": partial(cw, most=1.0),
}


class Linear(Peer):
    def __init__(self, columns: int) -> None:
        self.weights = np.zeros(columns)

    def inputs(self, table: Table) -> Iterable[np.ndarray]:
        return vectors(table)

    def predict(self, row: np.ndarray) -> tuple[float, float]:
        """Not probabilities, but in the order of the distance from the boundary, for the AUC."""
        length = sqrt(self.weights.dot(self.weights)) or 1.0
        side = atan(self.weights.dot(row) / length) / pi
        return 0.5 - side, 0.5 + side

    def learn(self, row: np.ndarray, label: int) -> None:
        self.update(row if label else -row)

    @abstractmethod
    def update(self, signed: np.ndarray) -> None:
        """Learn from y x."""


class SecondOrder(Linear):
    def __init__(self, columns: int, rule: Rule) -> None:
        super().__init__(columns)
        self.rule, self.covariance = rule, np.eye(columns)

    def update(self, signed: np.ndarray) -> None:
        direction = self.covariance.dot(signed)
        if step := self.rule(float(self.weights.dot(signed)), float(direction.dot(signed))):
            self.weights += step[0] * direction
            self.covariance -= step[1] * np.outer(direction, direction)


class Romma(Linear):
    """Li and Long 2002. Its w overflows on noisy data, so this keeps w/|w| and the margin 1/|w|."""

    def __init__(self, columns: int, aggressive: bool) -> None:
        super().__init__(columns)
        self.aggressive, self.margin = aggressive, inf

    def update(self, signed: np.ndarray) -> None:
        along = float(self.weights.dot(signed))
        if along >= self.margin or (along > 0 and not self.aggressive):
            return
        across, square = signed - along * self.weights, float(signed.dot(signed))
        room = float(across.dot(across))
        if self.margin == inf or along * self.margin >= square or room < 1e-12 * square:
            self.weights, self.margin = signed / sqrt(square), sqrt(square)
        else:
            weights = self.weights + (self.margin - along) / room * across
            length = sqrt(weights.dot(weights))
            self.weights, self.margin = weights / length, self.margin / length


def build(name: str, table: Table, seed: int) -> Peer:
    if len(table.classes) != 2:
        raise ValueError(f"{name} needs two classes, not {len(table.classes)}.")
    columns = len(next(vectors(table)))
    if name in RULES:
        return SecondOrder(columns, RULES[name])
    return Romma(columns, aggressive={"romma": False, "aromma": True}[name])
