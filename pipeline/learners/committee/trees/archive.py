"""The trees' long memory: a weighted sample of the rows that have left the replay buffer.

A row's chance to be kept rises with the trees' error on it, so a rare class is kept whole. Its
weight is one over that chance, which keeps the trees' probabilities true. The archive takes no room
until its first row. It is a ring, so a snapshot rewrites little of it.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32

from driftline.kernels import Indices, Vector
from driftline.learners.committee.trees.binning import MISSING, Codes
from driftline.learners.estimator import Arrays

LEAST_SHARE = 0.05
"""The share of rows that is kept falls as the stream grows, down to this."""
EVEN_SHARE = 0.2
"""This much of the kept share is drawn whatever the error, so that no weight is huge."""
MOST_WEIGHT = 1.001 / (LEAST_SHARE * EVEN_SHARE)
EMPTY = -1
"""The number at a place of the ring that has had no row yet."""


class Rows(NamedTuple):
    codes: Codes
    """[rows, columns]"""
    labels: Vector
    weights: Vector
    numbers: Indices
    """How many rows the replay buffer had been given before each."""

    def picked(self, at: np.ndarray | slice) -> "Rows":
        return Rows(*(part[at] for part in self))

    def joined(self, later: "Rows") -> "Rows":
        return Rows(*map(np.concatenate, zip(self, later, strict=True)))


NAMES = tuple(f"archive.{part}" for part in Rows._fields)


def blank(rows: int, columns: int) -> Arrays:
    codes = np.full((rows, columns), MISSING, np.int16)
    parts = codes, np.zeros(rows, float32), np.zeros(rows, float32), np.full(rows, EMPTY, np.int64)
    return dict(zip(NAMES, parts, strict=True))


def read(state: Arrays) -> Rows:
    ring = Rows(*(state[name] for name in NAMES))
    return ring.picked(slice(np.count_nonzero(ring.numbers != EMPTY)))


def offer(state: Arrays, rows: Rows, errors: Vector, room: int, jitter: float) -> None:
    """Keep some of these rows, which are later than all in the archive."""
    share = max(room / 2 / (rows.numbers[-1] + 1), LEAST_SHARE)
    if share < 1:
        relative = errors / (errors.mean() + 1e-30)
        chances = np.minimum(share * (EVEN_SHARE + (1 - EVEN_SHARE) * relative), 1, dtype=float32)
        # Systematic sampling: a row is drawn where the sum of the chances passes a whole number.
        drawn = np.diff(np.floor(chances.cumsum(dtype=float) + jitter), prepend=0) > 0
        rows = rows._replace(weights=1 / chances).picked(drawn)
    if not len(state["archive.labels"]):
        state.update(blank(room, rows.codes.shape[1]))
    at = (state["archive.numbers"].argmin() + np.arange(len(rows.labels))) % room
    for name, part in zip(NAMES, rows, strict=True):
        state[name][at] = part
