"""Numbers as keys, for the sparse models.

From its highest bits down, such a key has its column's hash, the hash of the bin that the number
falls in, its standardised value, and its kind. The value gives slopes, and the bin curves.
"""

from math import floor, isnan, log2

from driftline.features.keys import KIND_BITS, mix
from driftline.kernels import DoubleMatrix, Doubles, IndexMatrix, checked_kernel, kernel

COLUMN_SHIFT = 40
COLUMN = -(1 << COLUMN_SHIFT)
LEVEL_BITS = 12
REACH, LEVELS = 3.0, 512
"""A value is clipped at this many spreads, and kept in this many steps to a spread."""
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
def fill_number_keys(
    values: DoubleMatrix, wanted: IndexMatrix, centre: Doubles, spread: Doubles, keys: IndexMatrix
) -> None:
    """`wanted` has a slot, a salt and a kind for each key. A slot that has not varied gets none."""
    for at in range(len(wanted)):
        slot, salt, kind = wanted[at, 0], wanted[at, 1], wanted[at, 2]
        for row in range(len(values) if spread[slot] > 0 else 0):
            value = values[row, slot]
            z = 0.0 if isnan(value) else (value - centre[slot]) / spread[slot]
            level = round((min(max(z, -REACH), REACH) + REACH) * LEVELS)
            hashed = _bin(value, centre[slot], spread[slot]) << LEVEL_BITS + KIND_BITS
            keys[row, at] = (salt & COLUMN) | (hashed & ~COLUMN) | level << KIND_BITS | kind


@kernel
def bin_of(key: int) -> int:
    """A hash of the column and the bin."""
    return key >> LEVEL_BITS + KIND_BITS


@kernel
def value_of(key: int) -> float:
    return (key >> KIND_BITS & 2**LEVEL_BITS - 1) / LEVELS - REACH
