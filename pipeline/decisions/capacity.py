"""Flags a fixed share of a stream's rows: those whose scores rank highest among the latest ones.

A balance of flags corrects for drift. Every row adds the share to it, and every flag takes one. A
debt narrows the ranks that are flagged, and a credit widens them.
"""

from dataclasses import dataclass

import numpy as np

from driftline.examples import widen
from driftline.kernels import Doubles, Vector, kernel
from driftline.storage.fields import stored
from driftline.storage.snapshot import MisfitError

SLACK = 30.0
"""The most credit or debt, in flags. Scores are remembered for about this many flags."""
FEWEST_SCORES, USUAL_RATE = 300, 0.01
GOLDEN = (5**0.5 - 1) / 2
"""Its multiples fall evenly between 0 and 1. They give a row its place among equal scores."""
ROWS, BALANCE = range(2)


@dataclass
class Capacity:
    scores: np.ndarray = stored("scores", lambda: np.empty(0, np.float32))
    """The latest ones, in a ring. NaN where there is none yet."""
    counters: np.ndarray = stored("counters", lambda: np.zeros(2))

    def look(self, scores: np.ndarray, rate: float) -> np.ndarray:
        """Whether each would be flagged if it were the next. It changes nothing."""
        ring, counters = self._ring(len(scores), rate), self.counters
        return np.array([_is_flagged(ring, counters, s, rate) for s in scores.tolist()], bool)

    def record(self, scores: np.ndarray, rate: float) -> np.ndarray:
        """Look at each score in turn, and add it."""
        self.scores, flags = self._ring(len(scores), rate), np.empty(len(scores))
        _follow(self.scores, self.counters, scores.copy(), rate, flags)
        return flags > 0

    def remember(self, scores: np.ndarray) -> None:
        """While there is no rate, so that one which is set later has scores to rank among."""
        self.scores, done = self._ring(len(scores), USUAL_RATE), int(self.counters[ROWS])
        self.scores[np.arange(done, done + len(scores)) % len(self.scores)] = scores
        self.counters[ROWS] += len(scores)

    def settle(self) -> None:
        """Forget any credit or debt, which a model that only scores could never work off."""
        self.counters[BALANCE] = 0

    def check(self) -> None:
        fits = (self.counters.shape, self.scores.ndim, self.scores.dtype) == ((2,), 1, np.float32)
        if not (fits and 0 <= self.counters[ROWS] < 2**53):
            raise MisfitError("has impossible counts of flags")

    def _ring(self, more: int, rate: float) -> np.ndarray:
        """It grows with the stream, so that a thousand short ones take little room."""
        most, done = max(round(SLACK / rate), FEWEST_SCORES), int(self.counters[ROWS])
        if len(self.scores) > most:  # The rate has been raised, and the latest scores stay.
            return np.roll(self.scores[np.arange(done - most, done) % len(self.scores)], done)
        return widen(self.scores, min(done + max(more, 1), most))


@kernel
def _is_flagged(ring: Vector, counters: Doubles, score: float, rate: float) -> bool:
    own, above, equal, known = np.float32(score), 0, 0, 0
    for place in range(len(ring)):
        above += ring[place] > own
        equal += ring[place] == own
        known += ring[place] == ring[place]
    rank = above + (equal + 1) * ((counters[ROWS] + 1) * GOLDEN % 1)
    credit = counters[BALANCE] / SLACK
    stretch = 1 + credit if credit < 0 else 1 / (1 - 0.75 * credit)  # From 0 to 4.
    return rank < (known + 1) * rate * stretch**3


@kernel
def _follow(ring: Vector, counters: Doubles, scores: Doubles, rate: float, flags: Doubles) -> None:
    for row in range(len(scores)):
        flags[row] = _is_flagged(ring, counters, scores[row], rate)
        ring[int(counters[ROWS]) % len(ring)] = scores[row]
        counters[ROWS] += 1
        counters[BALANCE] = min(counters[BALANCE] + rate - flags[row], SLACK)
