"""The test behind both alarms: has a signal left its own past, by more than it wanders anyway?

A signal is the mean of some quantity over a block of rows. Signals are laid out as [kinds, slots].
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from driftline.examples import BLOCK, NOTHING, widen
from driftline.storage.fields import stored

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
LOOK_AHEAD = 14
"""The most blocks that are scored at once. Those after a crossing have to be scored again."""


class Scores(NamedTuple):
    """The evidence of each window, as [windows, kinds, slots]."""

    z: np.ndarray
    """Standard normal, or smaller, while nothing changes. Positive for a rise."""
    before: np.ndarray
    after: np.ndarray

    def strongest_window(self) -> int:
        return int(self.z.max((1, 2)).argmax())


class Verdict(NamedTuple):
    """On the last of the blocks that a history has just taken."""

    taken: int
    scores: Scores
    strength: np.ndarray
    limit: float
    crossed: np.ndarray
    """Which of [kinds, slots] have moved."""


def threshold(false_alarms: float, tests: int) -> float:
    """The score at which the signals that vary spend their SHARE of the tolerated false alarms."""
    # The windows overlap and a crossing needs support, so together they count as one test.
    chance = SHARE * false_alarms * BLOCK / 1e6 / max(tests, 1)
    return -NormalDist().inv_cdf(max(chance, 1e-300))


def summarise(quantities: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Turn [blocks, rows, kinds, slots], with 0 where missing, into [blocks, 4, kinds, slots].

    The four are whether the signal was seen; its mean; that mean's variance, were the rows
    independent; and their clumping: how many times more runs of rows vary than they then would.
    """
    seen, counts = counts >= LEAST_VALUES, np.maximum(counts, 2)
    runs = quantities.reshape(len(quantities), RUNS, -1, *quantities.shape[2:]).sum(2)
    total, squares = runs.sum(1), np.square(quantities).sum(1)
    mean = total / counts
    variance = np.maximum(squares / counts - mean**2, 0) / (counts - 1)
    between_runs = np.square(runs - total[:, None] / RUNS).sum(1) * (RUNS / BLOCK / (RUNS - 1))
    between_rows = (squares - total**2 / BLOCK) / (BLOCK - 1)
    clumping = np.divide(between_runs, between_rows, np.ones_like(mean), where=between_rows > 0)
    return seen[:, None] * np.stack([seen, mean, variance, np.minimum(clumping, BLOCK)], 1)


@dataclass
class SignalHistory:
    recency: int = stored("recency", 0)
    """The past weighs its k-th block as k to about this power."""
    recent: np.ndarray = stored("recent", NOTHING)
    """The latest summaries, newest first: [DEPTH, 4, kinds, slots]."""
    past: np.ndarray = stored("past", NOTHING)
    """For the blocks before each window: their count, mean and variance, half their mean squared
    step, and the means of the last two parts of their summaries. [6, windows, kinds, slots]."""
    strength: np.ndarray = stored("strength", NOTHING)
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

    def add(
        self,
        summaries: np.ndarray,
        false_alarms: float,
        sides: int,
        mask: Callable[[Scores, np.ndarray], None] | None = None,
    ) -> Verdict:
        """Take blocks until one has a signal that moved. `mask` may set their scores to 0."""
        recents, pasts = self._follow(summaries[:LOOK_AHEAD])
        scores = _score(recents, pasts)
        if mask:
            mask(scores, recents)
        strengths = (np.abs(scores.z) if sides == 2 else np.maximum(scores.z, 0)).max(1)
        tests = sides * (scores.z[:, 0] != 0).sum((1, 2))
        limits = np.array([threshold(false_alarms, n) for n in tests.tolist()])[:, None, None]
        # Waiting for support lets a whole block show the new level.
        before = np.concatenate([self.strength[None], strengths[:-1]])
        higher, lower = np.maximum(before, strengths), np.minimum(before, strengths)
        crossed = (higher > limits) & (lower > SUPPORT * limits)
        last = int(np.append(crossed[:-1].any((1, 2)), True).argmax())
        self.recent, self.past = recents[last].copy(), pasts[last].copy()
        self.strength = strengths[last].copy()
        its_scores = Scores(*(part[last] for part in scores))
        return Verdict(last + 1, its_scores, strengths[last], limits[last].item(), crossed[last])

    def _follow(self, summaries: np.ndarray, mend: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """What `recent` and `past` would be after each of these blocks."""
        self.make_room(*summaries.shape[2:])
        line = np.concatenate([summaries[::-1], self.recent])
        recents = np.moveaxis(sliding_window_view(line[:-1], DEPTH, 0), -1, 1)[::-1]
        seen, values, own, clumped = np.moveaxis(recents[:, WINDOWS + 1], 2, 0)
        followed, previous = np.moveaxis(recents[:, WINDOWS + 2, :2], 2, 0)
        counts = np.minimum(self.past[0] + seen.cumsum(0), REMEMBERED)
        gains = seen * (1 + self.recency) / (np.maximum(counts, 1) + self.recency)
        settling = (counts[:, 0] == SETTLED) & (recents[:, 2, 0] > 0) & mend
        # What the last five parts of the past move towards. Two of them depend on the mean.
        goals = np.stack([values, values, (values - previous) ** 2 / 2, own, clumped], 1)
        begun, alone, kept = counts > 1, followed == 0, 1 - gains
        pasts, past = np.empty((len(counts), *self.past.shape)), self.past
        pasts[:, 0] = counts
        for n, (goal, settles) in enumerate(zip(goals, settling.any((1, 2)), strict=True)):
            square = np.square((values[n] - past[1]) * begun[n])
            goal[1] = kept[n] * square
            np.copyto(goal[2], square / 2, where=alone[n])
            pasts[n, 1:] = past[1:] + gains[n] * (goal - past[1:])
            past = pasts[n]
            if settles and self._drop_rough_start(recents[n], past, settling[n]):
                return recents[: n + 1], pasts[: n + 1]  # The later counts no longer hold.
        return recents, pasts

    def _drop_rough_start(self, recent: np.ndarray, past: np.ndarray, due: np.ndarray) -> bool:
        """Error codes, or a model still learning, would otherwise blunt the test for ages."""
        fresh = SignalHistory(self.recency)._follow(recent[::-1], mend=False)[1][-1]
        _, _, variance, _, noise, _ = fresh[:, 0]
        rough = due & (past[2, 0] > 4 * np.maximum(variance, noise))
        np.copyto(past, fresh, where=rough)
        return bool(rough.any())


def _sums(recents: np.ndarray) -> list[np.ndarray]:
    """Over each window's blocks."""
    sums = [recents[:, 0]]
    for start, end in pairwise(WINDOWS):
        sums.append(sum(recents[:, start:end].swapaxes(0, 1), sums[-1]))
    return sums


def _score(recents: np.ndarray, pasts: np.ndarray) -> Scores:
    """With a first axis more, for the block."""
    blocks, total, own = np.moveaxis(np.stack(_sums(recents[:, :, :3]), 1), 2, 0)
    count, mean, variance, step, noise, clumping = pasts.swapaxes(0, 1)
    ready = (blocks > 0) & (count >= np.maximum(LENGTHS, LEAST_PAST))
    blocks, count = np.maximum(blocks, 1), np.maximum(count, 2)
    after = total / blocks
    # Rounding is no move.
    noise = noise * np.maximum(clumping, 1) + (1e-13 * after) ** 2 + 1e-290
    variance = np.maximum(variance * count / (count - 1), noise)
    inflation, chance = variance / np.maximum(noise, 1e-12 * variance), 1 / np.sqrt(count)

    # 1 where blocks and runs vary as those of independent rows do, give or take chance.
    excess = np.maximum(inflation / (1 + 2.5 * chance), clumping / (MILD + chance))
    independent = np.square(calm := 1 / np.maximum(excess, 1)) * calm
    # One block's correlation with the next, on the high side: a short past understates it.
    rho = (1 - independent) * (1 - step / variance + chance).clip(0, 1)
    freedom = 2 + (count - 2) * (1 - rho) / (1 + rho) + INDEPENDENT_FREEDOM * independent

    # A rare event or an outlier raises its own window's variance along with its mean.
    # Allowing for half of that gives skewed signals tails no heavier than the normal's.
    surplus = np.maximum(own / blocks * np.maximum(clumping, 1) - noise, 0) / 2 * inflation
    spread = (variance + surplus) * (1 / blocks + (1 + HIDDEN_WANDER) / count + rho)
    # Where most slots wander, one that looks steady so far may well wander under its noise.
    wandering = (inflation > 2 + 4 * chance).sum(3, keepdims=True) / max(ready.shape[3], 2)
    spread += SHARED_WANDER * wandering**2 * np.minimum(variance, 3 * noise) / count

    t = np.minimum(np.abs(after - mean) / np.sqrt(spread), 1e100)
    z = np.sqrt(freedom * np.log1p(t**2 / freedom))  # Student's t as a normal score.
    return Scores(np.copysign(z * ready, after - mean), mean, after)
