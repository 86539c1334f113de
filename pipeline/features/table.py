"""A bounded hash table from 64-bit keys to rows of numbers, for histories and sparse weights.

Entries lie in dense arrays in the order in which they came, and only those are stored. The index
that finds them, and the arrays' spare room, have no effect on any result. A full table replaces an
entry that has not been used lately, by the CLOCK algorithm.
"""

import secrets
from typing import Annotated, Any, Self

import numba
import numpy as np
from numpy import int64, uint64

from driftline.examples import widen
from driftline.kernels import Buffer, Indices, Matrix, kernel, load_kernels
from driftline.storage.snapshot import MisfitError

ABSENT = -1
SIZE, HAND, LIMIT, MULTIPLIER = range(4)
"""A table's counters. The multiplier is random, so nobody can choose keys that crowd the index."""
MOST_USES = 3
"""An entry outlives at most this many turns of the hand without being used."""
LARGEST = 1e30

Index = Annotated[np.ndarray, numba.int32[::1]]
Parts = tuple[Indices, Index, Buffer, Indices]
"""All of a table but its values: keys, index, uses and counters."""


class Table:
    def __init__(self) -> None:
        self._counters = np.array([0, 0, 0, secrets.randbits(63) | 1])
        self._keys, self._uses = np.empty(0, np.int64), np.empty(0, np.uint8)
        self._index = np.full(1, ABSENT, np.int32)
        self.values = np.empty((0, 0), np.float32)
        """[entries and spare room, width]. A new entry's are 0."""

    def __len__(self) -> int:
        return int(self._counters[SIZE])

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (*self.parts(), self.values))

    def parts(self) -> Parts:
        return self._keys, self._index, self._uses, self._counters

    def look_up(self, keys: np.ndarray) -> np.ndarray:
        """Each key's entry, or ABSENT."""
        return np.array([find(self.parts(), key) for key in keys.tolist()], np.int64)

    def fit(self, width: int, limit: int) -> None:
        """Hold at least this many numbers for each key, and at most this many keys."""
        self._counters[LIMIT] = limit
        if len(self) > limit:
            most_used = np.argsort(MOST_USES - self._uses[: len(self)], kind="stable")
            self._move(np.sort(most_used[:limit]), limit)
            self._counters[HAND] = 0
        elif len(self._keys) > limit:
            self._move(slice(len(self)), limit)
        self.values = widen(self.values, width, 0)

    def reserve(self, count: int) -> None:
        """Make room to `claim` this many more keys."""
        if not has_room(self.parts(), count):
            room = max(len(self) + count, len(self._keys) * 3 // 2)
            self._move(slice(len(self)), min(room, self._counters[LIMIT]))

    def to_tree(self) -> dict[str, Any]:
        keys, uses, values = (array[: len(self)] for array in self._entries())
        return {"keys": keys, "uses": uses, "values": values, "hand": int(self._counters[HAND])}

    def from_tree(self, tree: dict[str, Any]) -> Self:
        keys, uses, values, hand = (tree[name] for name in ("keys", "uses", "values", "hand"))
        size = len(keys)
        if not (
            (keys.dtype, uses.dtype, values.dtype) == (np.int64, np.uint8, np.float32)
            and keys.shape == uses.shape == values.shape[:-1] == (size,)
            and hand in range(max(size, 1))
            and uses.max(initial=0) <= MOST_USES
            and -LARGEST < values.min(initial=0) <= values.max(initial=0) < LARGEST
        ):
            raise MisfitError("has an impossible table of ids or words")
        load_kernels()
        self._keys, self._uses, self.values = keys, uses, values
        self._counters[HAND] = hand
        self._move(slice(size), size)
        return self

    def _entries(self) -> list[np.ndarray]:
        return [self._keys, self._uses, self.values]

    def _move(self, kept: slice | np.ndarray, room: int) -> None:
        """Put these entries in new arrays, and index them."""
        size = self._counters[SIZE] = len(self._keys[kept])
        old = self._entries()
        new = [np.zeros((room, *array.shape[1:]), array.dtype) for array in old]
        for source, target in zip(old, new, strict=True):
            target[:size] = source[kept]
        self._keys, self._uses, self.values = new
        self._index = np.full(1 << int(2 * room).bit_length(), ABSENT, np.int32)
        _index_all(self.parts())


@kernel
def has_room(table: Parts, count: int) -> bool:
    keys, _, _, counters = table
    return len(keys) >= min(counters[SIZE] + count, counters[LIMIT])


@kernel
def _home(table: Parts, key: int) -> int:
    """Where the search of the index starts. It goes on with the next places, until an empty one."""
    _, index, _, counters = table
    return int64(uint64(key) * uint64(counters[MULTIPLIER]) >> uint64(32)) & len(index) - 1  # type: ignore[return-value]


@kernel
def find(table: Parts, key: int) -> int:
    """The key's entry, or ABSENT."""
    keys, index, _, _ = table
    place = _home(table, key)
    while index[place] != ABSENT and keys[index[place]] != key:
        place = place + 1 & len(index) - 1
    return int64(index[place])  # type: ignore[return-value]


@kernel
def use(table: Parts, entry: int) -> None:
    uses = table[2]
    uses[entry] = min(uses[entry] + 1, MOST_USES)


@kernel
def _place_of(table: Parts, key: int, entry: int) -> int:
    index, place = table[1], _home(table, key)
    while index[place] != entry:
        place = place + 1 & len(index) - 1
    return place


@kernel
def _index_all(table: Parts) -> None:
    keys, index, _, counters = table
    for entry in range(counters[SIZE]):
        index[_place_of(table, keys[entry], ABSENT)] = entry


@kernel
def _unindex(table: Parts, entry: int) -> None:
    """Later entries move back into the gap, or a search would stop short of them."""
    keys, index, _, _ = table
    gap, last = _place_of(table, keys[entry], entry), len(index) - 1
    place = gap + 1 & last
    while index[place] != ABSENT:
        if place - _home(table, keys[index[place]]) & last >= place - gap & last:
            index[gap], gap = index[place], place
        place = place + 1 & last
    index[gap] = ABSENT


@kernel
def claim(table: Parts, values: Matrix, key: int) -> int:
    """The key's entry, which is made if there is none. The caller must have seen to the room."""
    entry = find(table, key)
    if entry != ABSENT:
        return entry
    keys, index, uses, counters = table
    if counters[SIZE] < counters[LIMIT]:
        entry = counters[SIZE]
        counters[SIZE] += 1
    else:
        entry = counters[HAND]
        while uses[entry]:
            uses[entry] -= 1
            entry = (entry + 1) % counters[SIZE]
        counters[HAND] = (entry + 1) % counters[SIZE]
        _unindex(table, entry)
        for part in range(values.shape[1]):
            values[entry, part] = 0
    keys[entry] = key
    index[_place_of(table, key, ABSENT)] = entry
    return entry
