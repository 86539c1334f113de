"""The terms of the sparse models: what each family of them makes of a row's keys.

A term has a hash, which finds its weights, and a size, which they are multiplied by. The larger the
size, the larger the effect that is expected. Terms of one origin, such as one column or one pair of
columns, form a group, whose sizes relevance.py adjusts.
"""

from math import sqrt

import numpy as np

from driftline.features.keys import (
    AWAY,
    CATEGORY,
    DERIVED_NUMBER,
    FACT,
    FIRST_WORD,
    HOME,
    ID,
    KIND,
    KIND_BITS,
    NUMBER,
    WORD,
    mix,
)
from driftline.features.numbers import COLUMN, COLUMN_SHIFT, bin_of, value_of
from driftline.features.table import ABSENT, MOST_USES, Parts, find
from driftline.features.words import HALF, HALF_BITS
from driftline.kernels import Doubles, IndexMatrix, Indices, kernel

FAMILIES = ("names", "words", "ratings")
NAMES, WORDS, RATINGS = range(len(FAMILIES))
CROSSED = 16
"""The first categories and ids of a row, up to this many, are also taken in pairs."""
MOST_PAIRS = 66
MOST_SLOPES = 80
ID_SIZE, PAIR_SIZE, SLOPE_SIZE, DERIVED_SIZE, CONSTANT_SIZE = 1.5, 0.7, 0.5, 0.3, 6.0
USUAL_TERMS = 20
"""A row with more names and bins than this expects less of each."""
WORD_PAIR_SIZE = TEXT_CONSTANT_SIZE = 0.5
SEEN = 2_048

PLACES, COLUMNS = CROSSED**2, 512
OF_NAME, OF_PAIR, OF_NAMES_SLOPES, OF_BIN = range(0, 4 * PLACES, PLACES)
OF_SLOPE, OF_WORDS = OF_BIN + COLUMNS, OF_BIN + 2 * COLUMNS
"""The first group of each sort. A name's goes by its key's place in the row, and a number's by its
column's hash. Neither changes when the stream gains a column."""
OF_STEMS, OF_WORD_PAIRS, OF_RATINGS, OF_CONSTANTS, GROUPS = range(OF_WORDS + 1, OF_WORDS + 6)

HASH, ENTRY, GROUP, FIRST_KEY, SECOND_KEY = range(5)
Terms = tuple[IndexMatrix, Doubles, Indices]
"""Each term's HASH, ENTRY in the table, GROUP and the places of the keys that it was made of; its
size; and a text's terms so far, by hash."""


def new_terms(keys: int) -> Terms:
    """With room for those of all families, in a row with this many keys."""
    most = len(FAMILIES) + 3 * keys + min(keys**2, MOST_PAIRS + MOST_SLOPES)
    return np.empty((most, 5), int), np.empty(most), np.zeros(SEEN, int)


@kernel
def _add(terms: Terms, count: int, hashed: int, group: int, size: float) -> int:
    found, sizes, _ = terms
    found[count, HASH], found[count, GROUP], sizes[count] = hashed, group, size
    return count + 1


@kernel
def _look_up(table: Parts, found: IndexMatrix, count: int) -> None:
    """All in one loop, so that the reads of memory overlap."""
    for term in range(count):
        found[term, ENTRY] = find(table, found[term, HASH])


@kernel
def _made_of(terms: Terms, term: int, first: int, second: int) -> None:
    terms[0][term, FIRST_KEY], terms[0][term, SECOND_KEY] = first, second


@kernel
def _column(key: int) -> int:
    return (key >> COLUMN_SHIFT) % COLUMNS


@kernel
def _pairs(terms: Terms, names: int) -> int:
    """A pair waits until both its parts are known, so that rare values take little room."""
    found, count = terms[0], names
    for first in range(min(names, CROSSED)):
        for second in range(first if found[first, ENTRY] != ABSENT else 0):
            if found[second, ENTRY] != ABSENT and count < names + MOST_PAIRS:
                hashed = mix(found[first, HASH], found[second, HASH])
                group = found[first, GROUP] % CROSSED * CROSSED + found[second, GROUP] % CROSSED
                _made_of(terms, count, found[first, FIRST_KEY], found[second, FIRST_KEY])
                count = _add(terms, count, hashed, OF_PAIR + group, PAIR_SIZE)
    return count


@kernel
def _slopes(table: Parts, keys: Indices, terms: Terms, names: int, count: int) -> int:
    """Each number's slope, and how that differs for each of the row's common names."""
    (found, sizes, _), uses = terms, table[2]
    first, last, crossed = count, count, 0
    for at, key in enumerate(keys):
        if key & KIND == NUMBER or key & KIND == DERIVED_NUMBER:
            _made_of(terms, count, at, at)
            size = value_of(key) * (1.0 if key & KIND == NUMBER else DERIVED_SIZE)
            count = _add(terms, count, key & COLUMN, OF_SLOPE + _column(key), size)
            last += key & KIND == NUMBER  # These come first.
    for name in range(names):
        entry, group = found[name, ENTRY], OF_NAMES_SLOPES + found[name, GROUP]
        if entry != ABSENT and uses[entry] == MOST_USES and crossed < MOST_SLOPES:
            crossed += last - first
            for slope in range(first, last):
                hashed = mix(found[name, HASH], found[slope, HASH])
                size = SLOPE_SIZE * sizes[slope] / sqrt(names)
                _made_of(terms, count, found[name, FIRST_KEY], found[slope, FIRST_KEY])
                count = _add(terms, count, hashed, group, size)
    return count


@kernel
def _names(table: Parts, keys: Indices, terms: Terms) -> int:
    """Categories and ids, their pairs, and numbers."""
    sizes, names = terms[1], 0
    for at in range(len(keys)):
        if keys[at] & KIND == CATEGORY or keys[at] & KIND == ID:
            size = ID_SIZE if keys[at] & KIND == ID else 1.0
            _made_of(terms, names, at, at)
            names = _add(terms, names, keys[at] >> KIND_BITS, OF_NAME + at % PLACES, size)
    if not names:
        return 0
    _look_up(table, terms[0], names)
    count = _pairs(terms, names)
    for at, key in enumerate(keys):
        if key & KIND in (FACT, NUMBER, DERIVED_NUMBER):
            _made_of(terms, count, at, at)
            hashed = key >> KIND_BITS if key & KIND == FACT else bin_of(key)
            count = _add(terms, count, hashed, OF_BIN + _column(key), 1.0)
    for term in range(count):
        sizes[term] *= sqrt(USUAL_TERMS / count)
    count = _slopes(table, keys, terms, names, count)
    return _add(terms, count, NAMES, OF_CONSTANTS, CONSTANT_SIZE)


@kernel
def _words(table: Parts, keys: Indices, terms: Terms) -> int:
    """Words, stems and pairs of known words. Each text's terms have a length of about 1."""
    found, sizes, seen = terms
    count, start, before = 0, 0, ABSENT
    for at in range(len(keys)):
        if keys[at] & KIND != WORD and keys[at] & KIND != FIRST_WORD:
            continue
        word, stem = keys[at] >> KIND_BITS + HALF_BITS & HALF, keys[at] >> KIND_BITS & HALF
        known = word if find(table, word) != ABSENT else ABSENT
        pair = mix(before, word) if known != ABSENT and before != ABSENT else 0
        for hashed, group in (word, OF_WORDS), (stem, OF_STEMS), (pair, OF_WORD_PAIRS):
            if hashed and seen[hashed % SEEN] != hashed:
                seen[hashed % SEEN] = hashed
                size = WORD_PAIR_SIZE if group == OF_WORD_PAIRS else 1.0
                count = _add(terms, count, hashed, group, size)
        before = known
        if at + 1 == len(keys) or keys[at + 1] & KIND != WORD:
            words = 1
            for term in range(start, count):
                words += found[term, GROUP] != OF_WORD_PAIRS
            for term in range(start, count):
                sizes[term] /= sqrt(words)
                _made_of(terms, term, at, at)
                seen[found[term, HASH] % SEEN] = 0
            start, before = count, ABSENT
    return _add(terms, count, WORDS, OF_CONSTANTS, TEXT_CONSTANT_SIZE) if count else 0


@kernel
def _ratings(keys: Indices, terms: Terms) -> int:
    count = 0
    for at, key in enumerate(keys):
        if key & KIND == HOME or key & KIND == AWAY:
            _made_of(terms, count, at, at)
            side = 1.0 if key & KIND == HOME else -1.0
            count = _add(terms, count, key >> KIND_BITS, OF_RATINGS, side)
    return _add(terms, count, RATINGS, OF_CONSTANTS, 1.0) if count else 0


@kernel
def list_terms(table: Parts, keys: Indices, family: int, terms: Terms) -> int:
    """Fill in a family's terms, and count them. The last is a constant."""
    if family == NAMES:
        count = _names(table, keys, terms)
    else:
        count = _words(table, keys, terms) if family == WORDS else _ratings(keys, terms)
    _look_up(table, terms[0], count)
    return count
