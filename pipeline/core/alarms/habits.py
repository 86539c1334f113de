"""Learns which columns move as a matter of course: shifts, weekends, counters that step."""

from dataclasses import dataclass, field

import numpy as np

MOVES = 3
"""A column that has moved this often has a habit."""
LARGER = 2.0
"""A move this many times the habit's largest is news all the same."""
LAPSE = 4
"""A habit ends once the column has kept still for this many times its longest pause."""
LONGEST_SEASON = 1_000
"""In blocks. Moves that lie further apart never form a habit."""


@dataclass
class Habits:
    timing: dict[str, list[int]] = field(default_factory=dict)
    """For each column: its moves, the block of the last, and the longest pause between two."""
    sizes: dict[str, list[float]] = field(default_factory=dict)
    """For each column: its largest move in each kind of signal."""

    def explain(self, column: str, block: int, sizes: np.ndarray, moved: np.ndarray) -> bool:
        """Record a move, and say whether it is one that this column keeps making."""
        moves, last, longest = self.timing.get(column, (0, block, 0))
        pause = block - last
        if pause > LONGEST_SEASON:
            moves = pause = longest = 0
        elif moves >= MOVES and pause > LAPSE * longest:
            moves = 1
        largest = np.array(self.sizes[column]) if moves else np.zeros_like(sizes)
        self.timing[column] = [min(moves + 1, MOVES), block, max(longest, pause)]
        self.sizes[column] = np.maximum(largest, sizes).tolist()
        return moves >= MOVES and bool((sizes <= LARGER * largest)[moved].all())
