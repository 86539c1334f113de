"""Keys for the ranges that numbers fall in, so that the sparse models can follow curves."""

from math import floor, isnan, log2

from driftline.features.keys import BIN, KIND, mix
from driftline.kernels import DoubleMatrix, Doubles, IndexMatrix, checked_kernel

MOST_BINS = 2.0**52


@checked_kernel
def _bin(value: float, centre: float, spread: float) -> int:
    """Bins are about half a spread wide: narrower near 0, and wider in the tails.

    Their widths are powers of 2, so they stay put while the centre and the spread wander.
    """
    if isnan(value):
        return 0
    width = max(min(spread, abs(value)), spread / 8, abs(value - centre) / 2) / 2
    power = floor(log2(max(width, 1e-300)))
    return mix(power, floor(min(max(value / 2.0**power, -MOST_BINS), MOST_BINS)))


@checked_kernel
def fill_bins(
    values: DoubleMatrix, binned: IndexMatrix, centre: Doubles, spread: Doubles, keys: IndexMatrix
) -> None:
    """`binned` has a slot and a salt for each key. A slot that has not varied gets no key."""
    for at in range(len(binned)):
        slot, salt = binned[at, 0], binned[at, 1]
        for row in range(len(values) if spread[slot] > 0 else 0):
            hashed = mix(salt, _bin(values[row, slot], centre[slot], spread[slot]))
            keys[row, at] = hashed & ~KIND | BIN
