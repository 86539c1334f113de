"""The rule by which rows and labels that come apart are merged, whether from topics or files.

Each partition or file keeps its own order, and the one whose next record has the earliest turn goes
first. A record's turn is its time, unless that is wrong: one dated 2099 would hold back all those
after it, so it goes at once.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import chain

from driftline.batch import NO_TIME

AT_ONCE = NO_TIME
"""The turn of a record that need not wait for it."""
WITNESSES = 1_000
"""How many records on each side judge a time. A run of half as many wrong ones is still seen."""


class Turns:
    """Of one partition or file."""

    def __init__(self, reach: float) -> None:
        """A time is doubted only if it is more than `reach` milliseconds after the last."""
        self._reach, self._believed = reach, deque[int](maxlen=WITNESSES)

    def judge(self, times: Sequence[int], is_all: bool) -> list[int]:
        """The turns of the next records. Unless `is_all`, some may need to see more to get one."""
        turns, believed = list[int](), self._believed
        for at, time in enumerate(times):
            if time == NO_TIME:
                pass
            elif believed and time - believed[-1] <= self._reach:
                believed.append(time)
            elif len(later := times[at + 1 : at + 1 + WITNESSES]) < WITNESSES and not is_all:
                break
            elif self._is_too_late(time, [other for other in later if other != NO_TIME]):
                time = AT_ONCE
            else:
                believed.append(time)
            turns.append(time)
        return turns

    def _is_too_late(self, time: int, later: list[int]) -> bool:
        """Whether the records around this one keep to an order at least as well without it."""
        agreeing = [other for other in later if other >= time - self._reach]
        if len(agreeing) == len(later):
            return False
        earlier = (other for other in self._believed if other <= time)
        with_it = count_in_order(earlier) + 1 + count_in_order(agreeing)
        return count_in_order(chain(self._believed, later)) >= with_it


def count_in_order(times: Iterable[int]) -> int:
    """The length of the longest subsequence that never goes back."""
    ends = list[int]()
    for time in times:
        if not ends or time >= ends[-1]:
            ends.append(time)
        else:
            ends[bisect_right(ends, time)] = time
    return len(ends)
