"""Learns which columns move as a matter of course: shifts, weekends, counters that step."""

from dataclasses import dataclass

import numpy as np

from driftline.monitoring.drift.messages import Change
from driftline.storage.fields import stored

MOVES = 3
"""A column that has moved this often has a habit."""
LARGER = 2.0
"""A move this many times the habit's largest is news all the same."""
LAPSE = 4
"""A habit ends once the column has kept still for this many times its longest pause."""
LONGEST_SEASON = 1_000
"""In blocks. Moves that lie further apart never form a habit."""


@dataclass
class Seasonality:
    timing: dict[str, list[int]] = stored("timing", dict)
    """For each column: its moves, the block of the last, and the longest pause between two."""
    sizes: dict[str, list[float]] = stored("sizes", dict)
    """For each column: its largest move in each kind of signal."""
    latest: dict[str, Change] = stored("latest", dict)

    def explain(self, change: Change, block: int, sizes: np.ndarray, moved: np.ndarray) -> bool:
        """Record a move, and say whether it is one that its column keeps making."""
        column = change.column
        moves, last, longest = self.timing.get(column, (0, block, 0))
        pause = block - last
        if pause > LONGEST_SEASON:
            moves = pause = longest = 0
        elif moves >= MOVES and pause > LAPSE * longest:
            moves = 1
        largest = np.array(self.sizes[column]) if moves else np.zeros_like(sizes)
        counted = 2 if moves and _went_back(Change(*self.latest[column]), change) else 1
        self.timing[column] = [min(moves + counted, MOVES), block, max(longest, pause)]
        self.sizes[column], self.latest[column] = np.maximum(largest, sizes).tolist(), change
        return moves >= MOVES and bool((sizes <= LARGER * largest)[moved].all())


def _went_back(first: Change, second: Change) -> bool:
    """Whether the column also moved back unnoticed between the two, as after a brief pulse."""
    alike = (first.measure, first.category) == (second.measure, second.category)
    return alike and abs(second.before - first.before) < abs(second.before - first.after)
