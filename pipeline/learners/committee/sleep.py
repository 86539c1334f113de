"""Puts a group of members that earns nothing to sleep, and wakes it to be tried again.

A group's earnings are how much higher the committee's squared error would have been without it.
Its wage is the share of that error that it must earn. Asleep, it neither trains nor votes.
"""

import numpy as np
from numpy import float32

from driftline.kernels import Indices, Vector, kernel
from driftline.learners.committee.member import Members
from driftline.learners.estimator import Arrays

VERDICT_LABELS = 500
"""At most one group falls asleep in this many labels, since two may stand in for each other."""
TRIAL_LABELS, TRIAL_ERROR = 2_000, 200.0
"""The least evidence for a verdict. The error is that of about 100 wrong classes."""
LEAST_ERROR = 0.01
"""A label counts as at least this much error, so a trial ends however few the mistakes."""
REMEMBERED_ERROR = 5_000.0
"""Earnings fade over this much later error."""
USUAL_COLUMNS = 8
"""With more, a group costs more time, and its wage rises in proportion."""
LATE, LATE_MARKUP = 300, 10
"""Members are judged on rows that have just got their labels. From this lag on, that favours those
that know the latest labelled rows, which are not today's. So the quick ones must earn more."""
MOST_DOUBLINGS = 3
"""Each nap is twice as long as the group's last one, up to so many times."""

Accounts = tuple[Indices, Indices, Vector, Vector]
NAMES = "sleep.remaining", "sleep.tried", "sleep.earnings", "sleep.error"
"""For each group: the labels until it wakes, and since it woke; and the two sums since then."""


@kernel
def _book(accounts: Accounts, earnings: Vector, error: float, labels: int, kept: float) -> None:
    remaining, tried, earned, errors = accounts
    for group in range(len(remaining)):
        if remaining[group]:
            remaining[group] = max(remaining[group] - labels, 0)
        else:
            tried[group] += labels
            earned[group] = earned[group] * kept + earnings[group]
            errors[group] = errors[group] * kept + error


class Sleep:
    def __init__(self, groups: list[Members]) -> None:
        self._groups = groups

    def init(self) -> Arrays:
        kinds = zip(
            (*NAMES, "sleep.naps"), (np.int64, np.int64, float32, float32, np.int64), strict=True
        )
        return {name: np.zeros(len(self._groups), kind) for name, kind in kinds}

    def in_range(self, state: Arrays) -> dict[str, bool]:
        """Whether each of a stored state's counts is possible."""
        longest = [group.first_nap << MOST_DOUBLINGS if group.wage else 0 for group in self._groups]
        most = {"sleep.remaining": longest, "sleep.tried": 2**62, "sleep.naps": MOST_DOUBLINGS}
        return {
            name: ((state[name] >= 0) & (state[name] <= top)).all() for name, top in most.items()
        }

    def awake(self, state: Arrays) -> list[bool]:
        return [not remaining for remaining in state["sleep.remaining"].tolist()]

    def book(self, state: Arrays, earnings: Vector, error: float, labels: int) -> None:
        """Count a window: each group's earnings, and the committee's error."""
        error = max(error, LEAST_ERROR * labels)
        accounts = tuple(state[name] for name in NAMES)
        _book(accounts, earnings, error, labels, np.exp(-error / REMEMBERED_ERROR))

    def judge(self, state: Arrays, lag: float, columns: int) -> None:
        """Send the group that is furthest below its wage to sleep, if there is one."""
        _, tried, earnings, errors = (state[name].tolist() for name in NAMES)
        pay = {
            n: earnings[n] / errors[n] - wage
            for n, group in enumerate(self._groups)
            if (wage := _wage(group, lag >= LATE, columns))
            if tried[n] >= TRIAL_LABELS and errors[n] >= TRIAL_ERROR
        }
        if pay and pay[worst := min(pay, key=pay.__getitem__)] < 0:
            for name in NAMES:
                state[name][worst] = 0
            naps = state["sleep.naps"]
            state["sleep.remaining"][worst] = self._groups[worst].first_nap << naps[worst]
            naps[worst] = min(naps[worst] + 1, MOST_DOUBLINGS)

    def alarm(self, state: Arrays) -> None:
        """After a jump of the loss, wake the groups that learn quickly."""
        state["sleep.remaining"][[not group.lasting for group in self._groups]] = 0


def _wage(group: Members, is_late: bool, columns: int) -> float:
    """0 for a group that stays awake."""
    if group.cautious:
        return 0 if is_late else group.wage
    markup = LATE_MARKUP if is_late and not group.lasting else 1
    return group.wage * markup * max(columns / USUAL_COLUMNS, 1)
