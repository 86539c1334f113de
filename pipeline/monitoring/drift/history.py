"""The test behind both alarms: has a signal left its own past, by more than it wanders anyway?

Signals are laid out as [kinds, slots].
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from driftline.examples import BLOCK, NOTHING, widen
from driftline.kernels import (
    DoubleGrid,
    DoubleMatrices,
    DoubleMatrix,
    Flags,
    checked_kernel,
)
from driftline.monitoring.drift.scores import (
    COUNT,
    NOISE,
    STEP,
    USUAL_CLUMPING,
    VARIANCE,
    WINDOWS,
    score,
)
from driftline.monitoring.drift.summary import CLUMPING, MEAN, OWN, SEEN
from driftline.storage.fields import stored

DEPTH = int(WINDOWS[-1]) + 3
REMEMBERED = 2_000
SETTLED = 24
"""The age in blocks at which a start that was unlike all that followed is dropped."""
SHARE = 0.25
"""Of the tolerated false alarms, for each kind. The other half is a margin for approximations."""
SUPPORT = 0.6
"""A score that crosses its threshold needs this share of it in the block before or after."""


class Scores(NamedTuple):
    """The evidence of each window, as [windows, kinds, slots]."""

    z: np.ndarray
    """Standard normal, or smaller, while nothing changes. Positive for a rise."""
    before: np.ndarray
    after: np.ndarray

    def strongest_window(self) -> int:
        return int(self.z.max((1, 2)).argmax())


class Verdict(NamedTuple):
    """On a block in which a signal has moved."""

    scores: Scores
    strength: np.ndarray
    limit: float
    crossed: np.ndarray
    """Which of [kinds, slots] have moved."""


@lru_cache(1_024)
def threshold(false_alarms: float, tests: int) -> float:
    """The score at which the signals that vary spend their SHARE of the tolerated false alarms."""
    # The windows overlap and a crossing needs support, so together they count as one test.
    chance = SHARE * false_alarms * BLOCK / 1e6 / max(tests, 1)
    return -NormalDist().inv_cdf(max(chance, 1e-300))


@dataclass
class SignalHistory:
    recency: int = stored("recency", 0)
    """The past weighs its k-th block as k to about this power."""
    recent: np.ndarray = stored("recent", NOTHING)
    """The latest summaries, newest first: [DEPTH, 4, kinds, slots]."""
    past: np.ndarray = stored("past", NOTHING)
    """For the blocks before each window: [6, windows, kinds, slots]."""
    strength: np.ndarray = stored("strength", NOTHING)
    """Each signal's score at the block before."""

    def make_room(self, kinds: int, slots: int) -> None:
        if not self.recent.size:
            self.recent = np.zeros((DEPTH, 4, kinds, 0))
            self.past = np.zeros((6, len(WINDOWS), kinds, 0))
            self.strength = np.zeros((kinds, 0))
        if self.strength.shape[1] < slots:
            self.recent, self.past, self.strength = (
                widen(array, slots, 0.0) for array in (self.recent, self.past, self.strength)
            )

    def backdate(self, slot: int, like: int) -> None:
        """Record that a new slot was 0 for as long as another has been watched."""
        self.recent[:, 0, :, slot] = self.recent[:, 0, :, like]
        self.past[0, ..., slot] = self.past[0, ..., like]

    def forget(self, slots: np.ndarray) -> None:
        self.recent[..., slots] = self.past[..., slots] = self.strength[..., slots] = 0

    def add(
        self,
        summary: np.ndarray,
        false_alarms: float,
        sides: int,
        mask: Callable[[np.ndarray, np.ndarray, np.ndarray], None] | None = None,
    ) -> Verdict | None:
        """Take a block. `mask` may zero scores. It also gets the past means and `recent`."""
        self.make_room(*summary.shape[1:])
        if _follow(summary, self.recency, self.recent, self.past):
            self._drop_rough_start()
        z, after = score(self.recent, self.past)
        if mask:
            mask(z, self.past[MEAN], self.recent)
        before, self.strength = self.strength, np.zeros(self.strength.shape)
        limit = threshold(false_alarms, sides * _strongest(z, sides, self.strength))
        if not _cross(before, self.strength, limit, crossed := np.empty(before.shape, bool)):
            return None
        scores = Scores(z, self.past[MEAN].copy(), after)
        return Verdict(scores, self.strength.copy(), limit, crossed)

    def _drop_rough_start(self) -> None:
        """Error codes, or a model still learning, would otherwise blunt the test for ages."""
        recent, fresh = np.zeros_like(self.recent), np.zeros_like(self.past)
        for summary in self.recent[::-1]:
            _follow(summary, self.recency, recent, fresh)
        is_due = (self.past[COUNT, 0] == SETTLED) & (self.recent[2, SEEN] > 0)
        usual = np.maximum(fresh[VARIANCE, 0], fresh[NOISE, 0])
        np.copyto(self.past, fresh, where=is_due & (self.past[VARIANCE, 0] > 4 * usual))


@checked_kernel
def _follow(summary: DoubleMatrices, recency: int, recent: DoubleGrid, past: DoubleGrid) -> bool:
    """Add a block. True if that brings some signal's past to the age SETTLED."""
    flat, size, is_settled = recent.ravel(), summary.size, False
    for at in range(len(flat) - 1, -1, -1):
        flat[at] = flat[at - size] if at >= size else summary.flat[at]
    for window in range(len(WINDOWS)):
        block, earlier = recent[WINDOWS[window] + 1], recent[WINDOWS[window] + 2]
        for kind in range(past.shape[2]):
            for slot in range(past.shape[3]):
                if not block[SEEN, kind, slot]:
                    continue
                own, value = past[:, window, kind, slot], block[MEAN, kind, slot]
                own[COUNT] = count = min(own[COUNT] + 1, float(REMEMBERED))
                is_settled |= window == 0 and count == SETTLED
                gain = (1 + recency) / (count + recency)
                square = (value - own[MEAN]) ** 2 if count > 1 else 0.0
                step = (
                    (value - earlier[MEAN, kind, slot]) ** 2
                    if earlier[SEEN, kind, slot]
                    else square
                )
                own[MEAN] += gain * (value - own[MEAN])
                own[VARIANCE] += gain * ((1 - gain) * square - own[VARIANCE])
                own[STEP] += gain * (step / 2 - own[STEP])
                own[NOISE] += gain * (block[OWN, kind, slot] - own[NOISE])
                own[USUAL_CLUMPING] += gain * (block[CLUMPING, kind, slot] - own[USUAL_CLUMPING])
    return is_settled


@checked_kernel
def _strongest(z: DoubleMatrices, sides: int, strength: DoubleMatrix) -> int:
    """Each signal's highest score in any window. Gives how many signals vary."""
    tests = 0
    for kind in range(z.shape[1]):
        for slot in range(z.shape[2]):
            tests += z[0, kind, slot] != 0
            for window in range(len(z)):
                found = abs(z[window, kind, slot]) if sides == 2 else z[window, kind, slot]
                strength[kind, slot] = max(strength[kind, slot], found)
    return tests


@checked_kernel
def _cross(before: DoubleMatrix, now: DoubleMatrix, limit: float, crossed: Flags) -> bool:
    """Waiting for support lets a whole block show the new level."""
    found = False
    for kind in range(len(now)):
        for slot in range(now.shape[1]):
            first, second = before[kind, slot], now[kind, slot]
            crossed[kind, slot] = (
                max(first, second) > limit and min(first, second) > SUPPORT * limit
            )
            found |= crossed[kind, slot]
    return found
