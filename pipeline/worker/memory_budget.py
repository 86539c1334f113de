"""How much a worker's streams may hold in memory, going by the size of its process."""

from functools import cache
from math import inf

import psutil

LEAST_SHARE = 1 / 3
"""Streams may always have this much of memory_mb, whatever else has swollen the process."""


class MemoryBudget:
    def __init__(self, memory_mb: int) -> None:
        self._process = psutil.Process()
        self._limit = self._mark = memory_mb * 2**20
        self._room = inf

    def room(self, held: int) -> float:
        """The bytes that streams may hold, given those that they hold now."""
        used = self._process.memory_info().rss
        if used > self._mark:
            # Freed memory is reused but seldom returned, so only further growth counts again.
            self._mark = used + used // 100
            self._room = max(0.9 * held, LEAST_SHARE * self._limit)
        elif used < 0.9 * self._limit:
            self._mark, self._room = self._limit, inf
        return self._room


@cache
def process_budget(memory_mb: int) -> MemoryBudget:
    """One for the life of the process, which stays large when a retry drops all its streams."""
    return MemoryBudget(memory_mb)
