"""The test behind both alarms: has a signal left its own past, by more than it wanders anyway?

A signal is the mean of some quantity over a block of rows. Signals are laid out as [kinds, slots].
"""

from dataclasses import dataclass, field
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pipeline.core.examples import BLOCK, NOTHING, widen

WINDOWS = np.array([1, 2, 4, 8, 16])
"""How many of the latest blocks are compared with the past. The block before them counts as
neither, since a jump may lie inside it."""
DEPTH = int(WINDOWS[-1]) + 3
LENGTHS = WINDOWS[:, None, None].astype(float)
REMEMBERED = 2_000
LEAST_PAST = 3
LEAST_VALUES = 5
RUNS = 5
HIDDEN_WANDER = 4.0
"""A past of n blocks may hide a slow wander of about this many block variances, divided by n."""
SHARED_WANDER = 60.0
"""And this many more, where all the other slots are seen to wander."""
INDEPENDENT_FREEDOM = 60.0
"""The degrees of freedom added where blocks vary as independent rows would make them."""
MILD = 3.0
"""Up to this clumping, rows forget each other well within a block."""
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


def threshold(false_alarms: float, scores: Scores, sides: int) -> float:
    """The score at which the signals that vary spend their SHARE of the tolerated false alarms."""
    tests = sides * int(np.count_nonzero(scores.z[0]))
    # The windows overlap and a crossing needs support, so together they count as one test.
    chance = SHARE * false_alarms * BLOCK / 1e6 / max(tests, 1)
    return -NormalDist().inv_cdf(max(chance, 1e-300))


def summarise(quantities: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Turn a block's [rows, kinds, slots], with 0 for a missing value, into [4, kinds, slots].

    The four are whether the signal was seen; its mean; that mean's variance, were the rows
    independent; and their clumping: how many times more runs of rows vary than they then would.
    """
    seen, counts = counts >= LEAST_VALUES, np.maximum(counts, 2)
    runs = quantities.reshape(RUNS, -1, *quantities.shape[1:]).sum(1)
    total, squares = runs.sum(0), np.square(quantities).sum(0)
    mean = total / counts
    variance = np.maximum(squares / counts - mean**2, 0) / (counts - 1)
    between_runs = np.square(runs - total / RUNS).sum(0) * (RUNS / BLOCK / (RUNS - 1))
    between_rows = (squares - total**2 / BLOCK) / (BLOCK - 1)
    clumping = np.divide(between_runs, between_rows, np.ones_like(mean), where=between_rows > 0)
    return seen * np.array([seen, mean, variance, np.minimum(clumping, BLOCK)])


@dataclass
class History:
    recency: int = 0
    """The past weighs its k-th block as k to about this power."""
    recent: np.ndarray = field(default_factory=lambda: NOTHING)
    """The latest summaries, newest first: [DEPTH, 4, kinds, slots]."""
    past: np.ndarray = field(default_factory=lambda: NOTHING)
    """For the blocks before each window: their count, mean and variance, half their mean squared
    step, and the means of the last two parts of their summaries. [6, windows, kinds, slots]."""
    strength: np.ndarray = field(default_factory=lambda: NOTHING)
    """Each signal's score at the block before."""

    def make_room(self, kinds: int, slots: int) -> None:
        if not self.recent.size:
            self.recent = np.zeros((DEPTH, 4, kinds, 0))
            self.past = np.zeros((6, len(WINDOWS), kinds, 0))
            self.strength = np.zeros((kinds, 0))
        self.recent, self.past, self.strength = (
            widen(array, slots, 0.0) for array in (self.recent, self.past, self.strength)
        )

    def backdate(self, slot: int, like: int) -> None:
        """Record that a new slot was 0 for as long as another has been watched."""
        self.recent[:, 0, :, slot] = self.recent[:, 0, :, like]
        self.past[0, ..., slot] = self.past[0, ..., like]

    def forget(self, slots: np.ndarray) -> None:
        self.recent[..., slots] = self.past[..., slots] = self.strength[..., slots] = 0

    def add(self, summary: np.ndarray) -> Scores:
        self._push(summary)
        if (due := (self.past[0, 0] == SETTLED) & (self.recent[2, 0] > 0)).any():
            self._drop_rough_start(due)
        return self._score()

    def crossed(self, strength: np.ndarray, limit: float) -> np.ndarray:
        """Which signals have moved. Waiting for support lets a whole block show the new level."""
        before, self.strength = self.strength, strength
        higher, lower = np.maximum(before, strength), np.minimum(before, strength)
        return (higher > limit) & (lower > SUPPORT * limit)

    def _push(self, summary: np.ndarray) -> None:
        self.make_room(*summary.shape[1:])
        self.recent = np.concatenate([summary[None], self.recent[:-1]])
        seen, value, own, clumped = self.recent[WINDOWS + 1].swapaxes(0, 1)
        followed, previous = self.recent[WINDOWS + 2, :2].swapaxes(0, 1)
        count, mean, variance, step, noise, clumping = self.past
        np.minimum(count + seen, REMEMBERED, out=count)
        gain = seen * (1 + self.recency) / (np.maximum(count, 1) + self.recency)
        offset = (value - mean) * (count > 1)
        mean += gain * (value - mean)
        variance += gain * ((1 - gain) * offset**2 - variance)
        step += gain * (np.where(followed, value - previous, offset) ** 2 / 2 - step)
        noise += gain * (own - noise)
        clumping += gain * (clumped - clumping)

    def _drop_rough_start(self, due: np.ndarray) -> None:
        """Error codes, or a model still learning, would otherwise blunt the test for ages."""
        fresh = History(self.recency)
        for summary in self.recent[::-1]:
            fresh._push(summary)
        _, _, variance, _, noise, _ = fresh.past[:, 0]
        rough = due & (self.past[2, 0] > 4 * np.maximum(variance, noise))
        self.past = np.where(rough, fresh.past, self.past)

    def _score(self) -> Scores:
        blocks, total, own = self.recent[:-3, :3].cumsum(0)[WINDOWS - 1].swapaxes(0, 1)
        count, mean, variance, step, noise, clumping = self.past
        ready = (blocks > 0) & (count >= np.maximum(LENGTHS, LEAST_PAST))
        blocks, count = np.maximum(blocks, 1), np.maximum(count, 2)
        after = total / blocks
        noise = (
            noise * np.maximum(clumping, 1) + (1e-13 * after) ** 2 + 1e-290
        )  # Rounding is no move.
        variance = np.maximum(variance * count / (count - 1), noise)
        inflation, chance = variance / np.maximum(noise, 1e-12 * variance), 1 / np.sqrt(count)

        # 1 where blocks and runs vary as those of independent rows do, give or take chance.
        excess = np.maximum(inflation / (1 + 2.5 * chance), clumping / (MILD + chance))
        independent = 1 / np.maximum(excess, 1) ** 3
        # One block's correlation with the next, on the high side: a short past understates it.
        rho = (1 - independent) * (1 - step / variance + chance).clip(0, 1)
        freedom = 2 + (count - 2) * (1 - rho) / (1 + rho) + INDEPENDENT_FREEDOM * independent

        # A rare event or an outlier raises its own window's variance along with its mean.
        # Allowing for half of that gives skewed signals tails no heavier than the normal's.
        surplus = np.maximum(own / blocks * np.maximum(clumping, 1) - noise, 0) / 2 * inflation
        spread = (variance + surplus) * (1 / blocks + (1 + HIDDEN_WANDER) / count + rho)
        # Where most slots wander, one that looks steady so far may well wander under its noise.
        wandering = (inflation > 2 + 4 * chance).sum(2, keepdims=True) / max(ready.shape[2], 2)
        spread += SHARED_WANDER * wandering**2 * np.minimum(variance, 3 * noise) / count

        t = np.minimum(np.abs(after - mean) / np.sqrt(spread), 1e100)
        z = np.sqrt(freedom * np.log1p(t**2 / freedom))  # Student's t as a normal score.
        return Scores(np.copysign(z * ready, after - mean), mean, after)
