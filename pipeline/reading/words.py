"""Words in cells: missing values, true and false, and one name spelled in two ways."""

import re
import unicodedata

BOOLEANS = {"true": 1.0, "false": 0.0}
MISSING = frozenset(
    ("", "?", "na", "n/a", "nan", "null", "<na>", "\\n", "nat", "#n/a", "#null!", "#div/0!")
) | {"#value!", "#ref!", "#name?", "#num!"}
MISSING_NUMBER = MISSING | {"none", "nil", "-", "--", ".", "-nan", "missing", "\N{EM DASH}"}
"""Among words these may be values: a dental plan of `none` is not an unknown one."""
SPELLINGS_PER_COLUMN, LONGEST_SPELLING = 256, 64
CAPITALS = re.compile("[A-Z]{2,4}")
PADDING = " \t\r\n\0\xa0\u200b\ufeff\u3000"


def spelling_key(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip().removesuffix(".")


def usual_spelling(word: str, counts: dict[str, int], usual: dict[str, str], has_room: bool) -> str:
    """A column's first spelling of a word, of those that differ in case or by a last full stop.

    A short one that is itself common stays as it is: Aa and aa may be two things.
    """
    if len(word) > LONGEST_SPELLING:
        return word
    key = spelling_key(word)
    if word in counts or (has_room and len(counts) < SPELLINGS_PER_COLUMN):
        counts[word] = counts.get(word, 0) + 1
        usual.setdefault(key, word)
    first = usual.get(key, word)
    if first != word and len(key) <= 2 and counts.get(word, 0) >= max(3, counts[first] / 10):
        return word
    return first
