"""The terms of the sparse models: what each family of them makes of a row's keys."""

from math import sqrt

import numpy as np

from driftline.features.keys import (
    AWAY,
    BIN,
    CATEGORY,
    FIRST_WORD,
    HOME,
    ID,
    KIND,
    KIND_BITS,
    WORD,
    mix,
)
from driftline.features.table import ABSENT, Parts, find
from driftline.features.words import HALF, HALF_BITS
from driftline.kernels import Doubles, Indices, kernel

FAMILIES = ("names", "words", "ratings")
NAMES, WORDS, RATINGS = range(len(FAMILIES))
MOST_CROSSED = 12
"""The first categories and ids of a row, up to this many, are also taken in pairs."""
CATEGORY_SIZE, ID_SIZE, PAIR_SIZE, CONSTANT_SIZE = 1.0, 1.5, 0.7, 6.0
"""A term's value says how large its effect is expected to be."""
USUAL_TERMS = 20
"""A row with more names than this expects less of each."""
WORD_PAIR_SIZE = TEXT_CONSTANT_SIZE = 0.5
SEEN = 2_048

Terms = tuple[Indices, Indices, Doubles, Indices]
"""Each term's hash, its entry in the table, and its value. Last, the words just seen, by hash."""


def most_terms(keys: int) -> int:
    """Of a row with this many keys, in all families."""
    return len(FAMILIES) + 3 * keys + min(keys, MOST_CROSSED) ** 2 // 2


def new_terms(most: int) -> Terms:
    return np.empty(most, int), np.empty(most, int), np.empty(most), np.zeros(SEEN, int)


@kernel
def _add(table: Parts, terms: Terms, count: int, hashed: int, size: float) -> int:
    hashes, entries, sizes, _ = terms
    hashes[count], entries[count], sizes[count] = hashed, find(table, hashed), size
    return count + 1


@kernel
def _names(table: Parts, keys: Indices, terms: Terms) -> int:
    """A pair waits until both its parts are known, so that rare values take little room."""
    hashes, entries, sizes, _ = terms
    count = 0
    for key in keys:
        if key & KIND == CATEGORY or key & KIND == ID:
            size = ID_SIZE if key & KIND == ID else CATEGORY_SIZE
            count = _add(table, terms, count, key >> KIND_BITS, size)
    if not count:
        return 0
    for first in range(min(count, MOST_CROSSED)):
        for second in range(first if entries[first] != ABSENT else 0):
            if entries[second] != ABSENT:
                count = _add(table, terms, count, mix(hashes[first], hashes[second]), PAIR_SIZE)
    for key in keys:
        if key & KIND == BIN:
            count = _add(table, terms, count, key >> KIND_BITS, CATEGORY_SIZE)
    for term in range(count):
        sizes[term] *= sqrt(USUAL_TERMS / count)
    return _add(table, terms, count, NAMES, CONSTANT_SIZE)


@kernel
def _add_once(table: Parts, terms: Terms, count: int, hashed: int, size: float) -> int:
    seen = terms[3]
    if seen[hashed % SEEN] == hashed:
        return count
    seen[hashed % SEEN] = hashed
    return _add(table, terms, count, hashed, size)


@kernel
def _words(table: Parts, keys: Indices, terms: Terms) -> int:
    """Words, stems and pairs of words. Each text's terms have a length of about 1."""
    hashes, _, sizes, seen = terms
    count, start, before = 0, 0, ABSENT
    for at in range(len(keys)):
        if keys[at] & KIND != WORD and keys[at] & KIND != FIRST_WORD:
            continue
        word, stem = keys[at] >> KIND_BITS + HALF_BITS & HALF, keys[at] >> KIND_BITS & HALF
        count = _add_once(table, terms, count, word, 1.0)
        count = _add_once(table, terms, count, stem, 1.0)
        if find(table, word) == ABSENT:
            word = ABSENT
        elif before != ABSENT:
            count = _add_once(table, terms, count, mix(before, word), WORD_PAIR_SIZE)
        before = word
        if at + 1 == len(keys) or keys[at + 1] & KIND != WORD:
            words = 1
            for term in range(start, count):
                words += 0 <= hashes[term] <= HALF
            for term in range(start, count):
                sizes[term] /= sqrt(words)
                seen[hashes[term] % SEEN] = 0
            start, before = count, ABSENT
    return _add(table, terms, count, WORDS, TEXT_CONSTANT_SIZE) if count else 0


@kernel
def _ratings(table: Parts, keys: Indices, terms: Terms) -> int:
    count = 0
    for key in keys:
        if key & KIND == HOME or key & KIND == AWAY:
            count = _add(table, terms, count, key >> KIND_BITS, 1.0 if key & KIND == HOME else -1.0)
    return _add(table, terms, count, RATINGS, 1.0) if count else 0


@kernel
def list_terms(table: Parts, keys: Indices, family: int, terms: Terms) -> int:
    """Fill in a family's terms, and count them. The last is a constant."""
    if family == NAMES:
        return _names(table, keys, terms)
    return _words(table, keys, terms) if family == WORDS else _ratings(table, keys, terms)
