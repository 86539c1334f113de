"""Finds a jump in the level of a regression's labels.

Relearning it takes thousands of rows, since all the remembered rows speak against it. Moving the
labels' origin instead moves those rows too, and keeps what the model knows of the columns.
"""

from typing import NamedTuple

import numpy as np

LEAST_JUMP = 2.0
"""In standard deviations of the labels."""
CLARITY = 3.0
"""The jump must be this many times the median distance of the errors from it."""
SUSPECT_ROWS, PROOF_ROWS = 3, 20


class Jump(NamedTuple):
    start: int
    """The first of the window's rows at the new level."""
    size: float
    is_proven: bool
    """Otherwise it has lasted only a few rows, and the next window will tell."""


def find_jump(errors: np.ndarray, spread: float) -> Jump | None:
    """`errors` are a window's labels less today's predictions, in order."""
    is_far = abs(errors) > LEAST_JUMP * spread / 2
    if len(errors) < 2 * PROOF_ROWS or is_far[-SUSPECT_ROWS:].sum() < SUSPECT_ROWS - 1:
        return None
    level = np.median(errors[-SUSPECT_ROWS:])
    # The longest end of the window in which errors nearer to that level than to 0 lead most.
    votes = np.where(abs(errors - level) < abs(errors), 1, -2)[::-1].cumsum()
    tail = errors[len(errors) - 1 - votes.argmax() :]
    size = float(np.median(tail))
    least = max(LEAST_JUMP * spread, CLARITY * float(np.median(abs(tail - size))))
    if len(tail) < SUSPECT_ROWS or not abs(size) > least:
        return None
    return Jump(len(errors) - len(tail), size, len(tail) >= PROOF_ROWS)
