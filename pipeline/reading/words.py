"""Words in cells: missing values, true and false, and one name spelled in two ways."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

BOOLEANS = {"true": 1.0, "false": 0.0}
MISSING = frozenset(
    ("", "?", "na", "n/a", "nan", "null", "<na>", "\\n", "nat", "#n/a", "#null!", "#div/0!")
) | {"#value!", "#ref!", "#name?", "#num!"}
MISSING_NUMBER = MISSING | {"none", "nil", "-", "--", ".", "-nan", "missing", "\N{EM DASH}"}
"""Among words these may be values: a dental plan of `none` is not an unknown one."""
MOST_SPELLINGS = 10_000


def spelling_key(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip().removesuffix(".")


class Spellings:
    """Gives a slip, such as one `Good` among many `good`, the column's usual spelling.

    A spelling that is itself common stays as it is: Aa and aa may be two things.
    """

    def __init__(self, sample: Iterable[str]) -> None:
        counts = Counter(unicodedata.normalize("NFC", text) for text in sample)
        self._usual: dict[str, str] = {}
        self._common = set()
        for text, count in counts.most_common():
            most = counts[self._usual.setdefault(spelling_key(text), text)]
            if count > 1 and count >= most / 10:
                self._common.add(text)

    def usual(self, text: str) -> str:
        text = unicodedata.normalize("NFC", text)
        if text in self._common or len(text) == 1:
            return text
        if len(self._usual) < MOST_SPELLINGS:
            return self._usual.setdefault(spelling_key(text), text)
        return self._usual.get(spelling_key(text), text)
