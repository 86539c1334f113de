"""The nets' random numbers, which are all drawn once, from the seed.

They are the numbers that PyTorch's generator gave release 0.1. A net decays towards its first
weights, so one that was stored then needs the same ones now.
"""

from math import ceil, prod
from typing import NamedTuple

import numpy as np

ORIGIN_INPUTS = 401
"""A first layer with more inputs than this repeats its first weights."""


class Draws(NamedTuple):
    """One net's."""

    offsets: np.ndarray
    """[batches, rows], uniform"""
    first: np.ndarray
    """[units, ORIGIN_INPUTS], standard normal"""
    second: np.ndarray
    """[units, units], standard normal"""


def draw(seed: int, nets: int, batches: int, rows: int, units: int) -> list[Draws]:
    twister = np.random.RandomState(seed)  # Unlike a Generator's, its numbers never change.

    def uniform(*shape: int) -> np.ndarray:
        return twister.randint(2**32, size=shape, dtype=np.uint32) % 2**24 / 2**24

    def normal(*shape: int) -> np.ndarray:
        """The Box-Muller transform, of eight pairs at a time."""
        pairs = uniform(ceil(prod(shape) / 16), 2, 8)
        radius, angle = np.sqrt(-2 * np.log(1 - pairs[:, 0])), 2 * np.pi * pairs[:, 1]
        numbers = np.hstack([radius * np.cos(angle), radius * np.sin(angle)])
        return numbers.ravel()[: prod(shape)].reshape(shape)

    offsets = uniform(nets, batches, rows)
    first, second = normal(nets, units, ORIGIN_INPUTS), normal(nets, units, units)
    return list(map(Draws, offsets, first, second))
