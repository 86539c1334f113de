"""The labels that a scan of the join has found, until they are handed on with their rows."""

import numpy as np

from driftline.examples import NO_EXAMPLES, NO_LESSONS, Lessons
from driftline.labels.segments import Segments


class Found:
    def __init__(self) -> None:
        self.entries: list[tuple[int, int, float]] = []
        """For each label: its row's ticket, how many of the scan's arrivals came before it, and the
        label. An arrival that does not wait has no ticket, and -1 less its place stands for one."""
        self._taken = 0

    def take(self, most: int, segments: Segments, waiting: list[int], arrivals: int) -> Lessons:
        """The next ones. `waiting` has the places of the arrivals that have the latest tickets,
        while `segments` still lacks their examples."""
        if not (entries := self.entries[self._taken : self._taken + most]):
            return NO_LESSONS
        self._taken += len(entries)
        if self._taken == len(self.entries):
            self.entries.clear()
            self._taken = 0
        tickets, after, labels = map(np.array, zip(*entries, strict=True))
        places, earlier, first_new = -1 - tickets, NO_EXAMPLES, segments.issued - len(waiting)
        if tickets.max() >= 0:
            is_new, is_old = tickets >= first_new, (tickets >= 0) & (tickets < first_new)
            earlier = segments.fetch(old := np.sort(tickets[is_old]))
            places[is_new] = np.array(waiting, np.int64)[tickets[is_new] - first_new]
            places = np.where(is_old, old.searchsorted(tickets), places + len(earlier))
        return Lessons(labels.astype(float), np.minimum(after, arrivals), places, earlier)
