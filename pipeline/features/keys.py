"""A key is a 64-bit hash of something in a row, with its kind in the lowest bits.

A row's keys wait with it for its label. They say what they are, so they can still be read after
the stream's columns have changed.
"""

from functools import lru_cache
from hashlib import blake2b

import numpy as np
from numpy import int64, uint64

from driftline.cells import offsets
from driftline.kernels import Bytes, Doubles, IndexMatrix, Indices, checked_kernel, kernel

KIND_BITS = 4
KIND = 2**KIND_BITS - 1
"""`key & KIND` is one of the following, and `key >> KIND_BITS` is the hash. 0 is padding."""
CATEGORY = 1
"""The sparse models learn it, and its pairs with the row's other categories and ids."""
ID = 2
"""The same, and it has a history."""
UNPROVEN_ID = 3
"""It has only a history, since no value of its column has been seen to recur."""
FACT = 4
"""A fact that the sparse models learn by itself."""
HOME, AWAY = 5, 6
"""Of two columns that share their values. A rating counts for the one, and against the other."""
FIRST_WORD, WORD = 7, 8
NUMBER, DERIVED_NUMBER = 9, 10
"""See numbers.py."""

Taught = tuple[IndexMatrix, Doubles, Indices]
"""For each label of a step: its row's keys, the label, and how many of the rows came before it."""


@lru_cache(4_096)
def salt(name: str) -> int:
    """A column's hash. With `^`, it turns a value's hash into that column's, and back."""
    digest = blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True) & ~KIND


def code_points(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The texts' characters in UTF-32, and the character at which each text starts."""
    joined = "".join(texts).encode("utf-32-le", "surrogatepass")
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    return np.frombuffer(joined, np.uint8), offsets(lengths)


def hashes(texts: list[str]) -> np.ndarray:
    """With room for a kind."""
    found = np.empty(len(texts), np.int64)
    _hash_texts(*code_points(texts), found)
    return found


@kernel
def mix(first: int, second: int) -> int:
    """One hash of two numbers, in this order. The rounds are SplitMix64's."""
    bits = uint64(first) * uint64(0x9E3779B97F4A7C15) + uint64(second) + uint64(1)
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return int64(bits ^ (bits >> uint64(31)))  # type: ignore[return-value]


@checked_kernel
def character(text: Bytes, at: int) -> int:
    return int64(text[4 * at]) | int64(text[4 * at + 1]) << 8 | int64(text[4 * at + 2]) << 16  # type: ignore[return-value]


@checked_kernel
def _hash_texts(text: Bytes, starts: Indices, found: Indices) -> None:
    for which in range(len(found)):
        bits = 0
        for at in range(starts[which], starts[which + 1]):
            bits = mix(bits, character(text, at))
        found[which] = bits & ~KIND
