"""Words in cells: missing values, true and false, and one name spelled in two ways."""

import unicodedata

BOOLEANS = {"true": 1.0, "false": 0.0}
MISSING = frozenset(
    ("", "?", "na", "n/a", "nan", "null", "<na>", "\\n", "nat", "#n/a", "#null!", "#div/0!")
) | {"#value!", "#ref!", "#name?", "#num!"}
MISSING_NUMBER = MISSING | {"none", "nil", "-", "--", ".", "-nan", "missing", "\N{EM DASH}"}
"""Among words these may be values: a dental plan of `none` is not an unknown one."""
PADDING = " \t\r\n\0\xa0\u200b\ufeff\u3000"


def spelling_key(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip().removesuffix(".")
