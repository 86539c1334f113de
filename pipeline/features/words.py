"""Cuts texts into words, in any script, and gives each word's key.

A word's key holds two hashes: of the word, and of its stem, which is its first few letters. Where a
script has no spaces, each character is a stem, and makes a word with the one before it.
"""

import re
from unicodedata import normalize

import numpy as np

from driftline.features.keys import (
    FIRST_WORD,
    KIND_BITS,
    WORD,
    character,
    code_points,
    mix,
)
from driftline.kernels import Bytes, IndexMatrix, Indices, checked_kernel

MOST_WORDS = 256
"""Of one text. The rest is not read."""
MOST_CHARACTERS = 10 * MOST_WORDS
MOST_IN_ROW = 512
STEM = 5
HALF_BITS = 30
HALF = 2**HALF_BITS - 1

SPACE, SYMBOL, LETTER, UNSPACED = range(4)
UNSPACED_RANGES = (
    (0x0E00, 0x109F),  # Thai, Lao, Tibetan, Burmese
    (0x1780, 0x17FF),  # Khmer
    (0x3040, 0x9FFF),  # Japanese and Chinese
    (0xAC00, 0xD7AF),  # Korean, whose endings join their words
    (0x20000, 0x3FFFF),  # Rarer Chinese
)
SYMBOL_RANGES = (
    (0x80, 0xBF),  # Latin
    (0x060C, 0x061F),  # Arabic
    (0x0964, 0x0965),  # Indic full stops
    (0x2010, 0x2BFF),  # Dashes, quotes, currencies, arrows
    (0x3000, 0x303F),  # Chinese and Japanese
    (0xFE00, 0xFE6F),  # Variants
    (0x1F000, 0x1FFFF),  # Emoji
)
_UNSPACED = "".join(f"{chr(first)}-{chr(last)}" for first, last in UNSPACED_RANGES)
READABLE = re.compile(rf"[{_UNSPACED}]{{1,2}}|(?<!\w)[^\W\d_]{{2,}}(?!\w)|(?<=\S )\S")


def count_words(text: str) -> int:
    """Roughly. The parts of a code such as `3f2a-77b1` do not count."""
    return len(READABLE.findall(text))


def word_keys(texts: list[str], rows: np.ndarray, salts: np.ndarray, count: int) -> np.ndarray:
    """[count, any]: the keys of each row's texts, in the order given, and then zeros."""
    texts = [normalize("NFKC", text[:MOST_CHARACTERS]).casefold() for text in texts]
    text, starts = code_points(texts)
    longest = np.bincount(rows, np.diff(starts)).max(initial=0)
    keys, ends = np.zeros((count, int(min(longest, MOST_IN_ROW))), np.int64), np.zeros(count, int)
    _cut(text, starts, rows, salts, keys, ends)
    return keys[:, : ends.max(initial=0)]


@checked_kernel
def _sort_of(code: int) -> int:
    if code < 128:
        if 97 <= code <= 122 or 48 <= code <= 57:
            return LETTER
        return SPACE if code <= 32 else SYMBOL
    for first, last in UNSPACED_RANGES:
        if first <= code <= last:
            return UNSPACED
    for first, last in SYMBOL_RANGES:
        if first <= code <= last:
            return SYMBOL
    return LETTER


@checked_kernel
def _cut(
    text: Bytes, starts: Indices, rows: Indices, salts: Indices, keys: IndexMatrix, ends: Indices
) -> None:
    for which in range(len(rows)):
        row, at, end, salt = rows[which], starts[which], starts[which + 1], salts[which]
        most, kind, before = min(ends[row] + MOST_WORDS, keys.shape[1]), FIRST_WORD, salt
        while at < end and ends[row] < most:
            code, first = character(text, at), at
            sort, at = _sort_of(code), at + 1
            word = stem = mix(salt, code)
            if sort == UNSPACED:
                word = mix(before, code)
            before = stem if sort == UNSPACED else salt
            while sort == LETTER and at < end and _sort_of(character(text, at)) == LETTER:
                word, at = mix(word, character(text, at)), at + 1
                stem = word if at - first <= STEM else stem
            if sort != SPACE:
                keys[row, ends[row]] = (word << HALF_BITS | stem & HALF) << KIND_BITS | kind
                ends[row], kind = ends[row] + 1, WORD
