"""A t-test of a signal's latest blocks against its past, with the signal's own variance."""

from math import copysign, log1p, sqrt

import numpy as np

from driftline.kernels import DoubleGrid, DoubleMatrices, DoubleMatrix, checked_kernel
from driftline.monitoring.drift.summary import MEAN, OWN, SEEN

WINDOWS = np.array([1, 2, 4, 8, 16])
"""How many of the latest blocks are compared with the past. The block before them counts as
neither, since a jump may lie inside it."""
COUNT, VARIANCE, STEP, NOISE, USUAL_CLUMPING = 0, 2, 3, 4, 5
"""With MEAN, what is kept of the blocks before a window. STEP is half their mean squared step, and
the last two are the means of OWN and CLUMPING."""
LEAST_PAST = 3
HIDDEN_WANDER = 4.0
"""A past of n blocks may hide a slow wander of about this many block variances, divided by n."""
SHARED_WANDER = 60.0
"""And this many more, where all the other slots are seen to wander."""
INDEPENDENT_FREEDOM = 60.0
"""The degrees of freedom added where blocks vary as independent rows would make them."""
MILD = 3.0
"""Up to this clumping, rows forget each other well within a block."""
FREEDOM, SPREAD, SHARED = range(3)
"""For each slot: the degrees of freedom, the variance of its difference, and what others' wander
could add to that."""


def score(recent: np.ndarray, past: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each window's score, and its mean. See `SignalHistory` for the arguments."""
    z, after = np.zeros((2, *past.shape[1:]))
    _score(recent, past, np.zeros((3, *past.shape[2:])), np.empty((3, past.shape[3])), z, after)
    return z, after


@checked_kernel
def _variation(
    past: DoubleGrid, at: tuple[int, int, int], blocks: float, after: float, own: float
) -> tuple[float, float, float, bool]:
    """A signal's FREEDOM, SPREAD and SHARED, and whether it is seen to wander."""
    window, kind, slot = at
    count, clumping = (
        max(past[COUNT, window, kind, slot], 2.0),
        past[USUAL_CLUMPING, window, kind, slot],
    )
    noise = (
        past[NOISE, window, kind, slot] * max(clumping, 1.0) + (1e-13 * after) ** 2 + 1e-290
    )  # For rounding.
    variance = max(past[VARIANCE, window, kind, slot] * count / (count - 1), noise)
    inflation, chance = variance / max(noise, 1e-12 * variance), 1 / sqrt(count)

    # 1 where blocks and runs vary as those of independent rows do, give or take chance.
    excess = max(inflation / (1 + 2.5 * chance), clumping / (MILD + chance))
    independent = (1 / max(excess, 1.0)) ** 3
    # One block's correlation with the next, on the high side: a short past understates it.
    rho = (1 - independent) * min(
        max(1 - past[STEP, window, kind, slot] / variance + chance, 0.0), 1.0
    )
    freedom = 2 + (count - 2) * (1 - rho) / (1 + rho) + INDEPENDENT_FREEDOM * independent

    # A rare event or an outlier raises its own window's variance along with its mean.
    # Allowing for half of that gives skewed signals tails no heavier than the normal's.
    surplus = max(own / blocks * max(clumping, 1.0) - noise, 0.0) / 2 * inflation
    spread = (variance + surplus) * (1 / blocks + (1 + HIDDEN_WANDER) / count + rho)
    return freedom, spread, min(variance, 3 * noise) / count, inflation > 2 + 4 * chance


@checked_kernel
def _score(
    recent: DoubleGrid,
    past: DoubleGrid,
    sums: DoubleMatrices,
    parts: DoubleMatrix,
    z: DoubleMatrices,
    after: DoubleMatrices,
) -> None:
    """`sums` takes the totals of SEEN, MEAN and OWN over a window."""
    slots = z.shape[2]
    for window in range(len(WINDOWS)):
        for kind in range(z.shape[1]):
            wandering = 0.0
            for slot in range(slots):
                at = window, kind, slot
                for block in range(WINDOWS[window - 1] if window else 0, WINDOWS[window]):
                    for part in range(3):
                        sums[part, kind, slot] += recent[block, part, kind, slot]
                blocks = max(sums[SEEN, kind, slot], 1.0)
                after[at] = sums[MEAN, kind, slot] / blocks
                found = _variation(past, at, blocks, after[at], sums[OWN, kind, slot])
                parts[FREEDOM, slot], parts[SPREAD, slot], parts[SHARED, slot] = found[:3]
                wandering += found[3]
            # Where most slots wander, one that looks steady so far may well wander under its noise.
            shared = SHARED_WANDER * (wandering / max(slots, 2)) ** 2
            for slot in range(slots):
                at = window, kind, slot
                move = after[at] - past[MEAN, window, kind, slot]
                if sums[SEEN, kind, slot] and past[COUNT, window, kind, slot] >= max(
                    WINDOWS[window], LEAST_PAST
                ):
                    spread = parts[SPREAD, slot] + shared * parts[SHARED, slot]
                    t, freedom = min(abs(move) / sqrt(spread), 1e100), parts[FREEDOM, slot]
                    # Student's t as a normal score.
                    z[at] = copysign(sqrt(freedom * log1p(t**2 / freedom)), move)
