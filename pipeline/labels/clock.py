"""A stream's event time, which a minority of wrong dates can neither move nor hold back.

The clock follows the median of its latest believable times. A time that is too far from it is
doubted, and its row takes the clock's time. If the doubted times go on until they are no small
minority, the gap was real, and the clock jumps.
"""

from dataclasses import dataclass
from math import isnan, nan
from typing import NamedTuple

import numpy as np

from driftline.batch import NO_TIME
from driftline.kernels import DoubleMatrix, Doubles, checked_kernel
from driftline.storage.fields import stored
from driftline.storage.snapshot import MisfitError

DAY = 86_400_000
VOTES = 5
LEAST_REACH, MOST_REACH = 1.1 * DAY, 8 * DAY
"""Between these, a time is believed within a quarter of wait_days of the clock. The reach grows
by STEPS of the clock's recent steps, for streams whose rows are months apart."""
STEPS = 4
FAR = 5 * 365 * DAY
"""A time this far off is almost surely a placeholder or a slip, such as 1970 or 2099."""
EARLIEST, LATEST = -62_135_596_800_000, 253_402_300_799_999
"""The years 1 to 9999, which every reader of a record can hold."""
GAP_ROWS, FAR_ROWS = 200, 5_000
"""How many rows prove a gap, and a far one. A young stream needs a quarter of its rows, or all."""

NOW, SHIFT, STEP, ROWS, DOUBT, PENDING, SIDE, WRONG = range(8)
"""The clock's time; what to add to it for a stamp; its longest recent step; the believed rows; by
how many the doubted lead them; those of the present run that are not yet counted as wrong, and
whether they are ahead or behind; and the wrong ones."""


class Ticks(NamedTuple):
    """What the clock made of some rows. NaN stands for no time."""

    times: np.ndarray
    """Each row's own, or the clock's if it has none that is believed."""
    stamps: np.ndarray
    """The same on a scale that leaves out the jumps that cannot be the passing of time."""
    nows: np.ndarray
    """The clock after each row, on that scale."""
    believed_late: np.ndarray
    """Where a row proves a gap: how many rows were doubted, and so have too early stamps."""
    wrong: np.ndarray
    """The stream's wrong times, up to and including each row."""


@dataclass
class Clock:
    counters: np.ndarray = stored("counters", lambda: np.array([nan] + [0.0] * WRONG))
    votes: np.ndarray = stored("votes", lambda: np.full((2, VOTES), nan))
    """The latest believed times, and the latest doubted ones."""

    def tick(self, times: np.ndarray, wait_days: float) -> Ticks:
        """Take the times of the next rows, in milliseconds or NO_TIME."""
        ticks = np.empty((len(Ticks._fields), len(times)))
        _tick(self.counters, self.votes, _known(times), reach(wait_days), ticks)
        return Ticks(*ticks)

    def look(self, times: np.ndarray, wait_days: float) -> np.ndarray:
        """The time that each row would get if it were the next. It changes nothing."""
        now, most = self.counters[NOW], reach(wait_days) + STEPS * self.counters[STEP]
        return np.where(
            ~(abs((times := _known(times)) - now) > most) & (times == times), times, now
        )

    def check(self) -> None:
        if (self.counters.shape, self.votes.shape) != ((WRONG + 1,), (2, VOTES)):
            raise MisfitError("has a clock of the wrong shape")


def _known(times: np.ndarray) -> np.ndarray:
    return np.where(times == NO_TIME, nan, times.clip(EARLIEST, LATEST))


def reach(wait_days: float) -> float:
    """How far a time may be from the last without being doubted, in milliseconds."""
    return min(max(wait_days * DAY / 4, LEAST_REACH), MOST_REACH)


@checked_kernel
def _vote(votes: DoubleMatrix, which: int, time: float) -> float:
    """Add a time to the latest, and give their lower median."""
    for place in range(VOTES - 1, 0, -1):
        votes[which, place] = votes[which, place - 1]
    votes[which, 0], median = time, np.inf
    for place in range(VOTES):
        candidate, balance = votes[which, place], 0
        for other in range(VOTES):
            balance += (votes[which, other] <= candidate) * 1 - (votes[which, other] > candidate)
        if balance >= 0 and candidate < median:
            median = candidate
    return median


@checked_kernel
def _believe(clock: Doubles, votes: DoubleMatrix, time: float) -> None:
    median = _vote(votes, 0, time)
    clock[ROWS] += 1
    if median > clock[NOW] and median - clock[NOW] < FAR:
        clock[STEP] = max(median - clock[NOW], 0.9 * clock[STEP])
    if median > clock[NOW] or clock[ROWS] in (1, 3, VOTES):  # A first majority may set it back.
        clock[NOW] = median
    clock[WRONG] += clock[PENDING]
    clock[PENDING], clock[DOUBT] = 0, max(clock[DOUBT] - 1, 0)


@checked_kernel
def _doubt(clock: Doubles, votes: DoubleMatrix, time: float) -> float:
    """Gives the rows that were doubted, if this one proves them right, and else 0."""
    side = 1.0 if time > clock[NOW] else -1.0
    if side != clock[SIDE] and clock[DOUBT] > 0:  # It speaks against the gap as much as the clock.
        clock[WRONG] += 1
        clock[DOUBT] -= 1
        return 0.0
    clock[SIDE], is_far = side, abs(time - clock[NOW]) > FAR
    clock[WRONG if is_far else PENDING] += 1
    clock[DOUBT] += 1
    gap = _vote(votes, 1, time) - clock[NOW]
    needed = min(clock[ROWS], FAR_ROWS) if abs(gap) > FAR else min(clock[ROWS] / 4, GAP_ROWS)
    if clock[DOUBT] < max(needed, VOTES):
        return 0.0
    doubted = clock[DOUBT]
    if 0 < gap <= FAR:
        clock[STEP] = gap
    else:  # No row has waited any longer or shorter for it.
        clock[SHIFT] -= gap
    clock[NOW] += gap
    clock[DOUBT] = clock[PENDING] = 0
    for place in range(VOTES):
        votes[0, place] = votes[1, place]
    return doubted


@checked_kernel
def _tick(
    clock: Doubles, votes: DoubleMatrix, times: Doubles, reach: float, ticks: DoubleMatrix
) -> None:
    for row in range(len(times)):
        time, doubted = times[row], 0.0
        off = abs(time - clock[NOW])
        if isnan(time):
            time = clock[NOW]
        elif clock[ROWS] < VOTES:  # There is no majority yet.
            _believe(clock, votes, time)
            if abs(time - clock[NOW]) > FAR:
                time = clock[NOW]
                clock[WRONG] += 1
        elif off <= reach + STEPS * clock[STEP]:
            _believe(clock, votes, time)
        else:
            doubted = _doubt(clock, votes, time)
            time = clock[NOW]
        ticks[0, row], ticks[1, row] = time, time + clock[SHIFT]
        ticks[2, row], ticks[3, row] = clock[NOW] + clock[SHIFT], doubted
        ticks[4, row] = clock[WRONG]
