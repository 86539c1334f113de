"""What is said of a column's kind: by a setting, by a source, or by the column's own name."""

import re
from functools import lru_cache
from typing import Any

from driftline.reading.flatten import LONGEST_TEXT, feature, text
from driftline.records import is_missing
from driftline.settings.model import KindSettings

CATEGORICAL, TEXT, NUMERIC = "categorical", "text", "numeric"
MARKS = {CATEGORICAL: "\ufdd0", TEXT: "\ufdd1", NUMERIC: "\ufdd2"}
"""A source tells a stream of a column's kind by starting its values with one of these. Unicode
keeps them for a program's own use, so no real text has them."""
MARKED = {mark: kind for kind, mark in MARKS.items()}
Told = tuple[tuple[str, str], ...]
"""Each name that those settings list, after its kind."""

NAME_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")
THINGS = "(customer|cust|user|client|account|card|item|product|order|store|shop|merchant|device)"
ID_NAME = re.compile(
    rf"(^| )({THINGS}?ids?|[gu]uid|zip|(?<!of )(zip|post|postal|bar)?codes?|plz|fips|sku|upc|ean"
    rf"|gtin|isbn|mcc|phone|({THINGS}|phone|serial|invoice) (number|num|no|nbr|nr|key))$"
    rf"|^id {THINGS}$|^(customer|user|client|store|shop|merchant|terminal|device)$"
)
DATE_NAME = re.compile(r"(date|datetime|datum|timestamp|\bdob)\b|^(day|when)$|ed (at|on)$")
TIME_NAME = re.compile(
    r"time\b|\b(at|ts|dt|t|epoch|unix|utc|millis|day|start|end|login|signup|seen|due|deadline"
    r"|expires|expiry|created|modified|updated|opened|closed|posted|published|shipped)\b"
)
SPAN_NAME = re.compile(r"\b(duration|elapsed|latency|since|spent|total|cpu|(life|run|up)time)\b")
"""Of a length of time, which in nanoseconds can be as large as a count since 1970."""


def marked(value: Any, kind: str) -> str | None:
    """A value, in the form that tells its stream of its column's kind."""
    if is_missing(value):
        return None
    return MARKS.get(kind, "") + text(feature(value) if kind == NUMERIC else value)[:LONGEST_TEXT]


def told_names(settings: KindSettings) -> Told:
    """The column of a forecast's series holds names too."""
    told = tuple((kind, name) for kind in MARKS for name in getattr(settings, kind))
    return (*told, (CATEGORICAL, series)) if (series := getattr(settings, "series", None)) else told


@lru_cache(16_384)
def told_kind(column: str, told: Told) -> str:
    """The setting that lists a column, or else the innermost record around it. "" if none does."""
    found = [(len(name), kind) for kind, name in told if is_named(column, name)]
    return max(found)[1] if found else ""


def is_named(column: str, name: str) -> bool:
    """A name matches in any letter case, and that of a record covers all that is inside it."""
    return f"{column}.".casefold().startswith(f"{name.strip()}.".casefold())


@lru_cache(16_384)
def hint(column: str) -> str:
    """What a column's name suggests: "id", "date", "time" (which is less sure) or nothing."""
    own = next((part for part in reversed(column.split(".")) if not part.isdigit()), "")
    words = " ".join(NAME_WORD.findall(own)).lower()
    is_numbered = re.search(r"_\d+$", own)  # id_01 is one of many features.
    if ID_NAME.search(words) and "date" not in words.split() and not is_numbered:
        return "id"
    if DATE_NAME.search(words):
        return "date"
    return "time" if TIME_NAME.search(words) and not SPAN_NAME.search(words) else ""
