"""Numbers as people write them: 1,234.5 or 1.234,5, (12) for -12, and $12 or 12 kg."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

CURRENCY = "$€£¥₹₩₽₺"
DRESSED = re.compile(
    rf"(?P<sign>[-+]?)(?P<before>(?:[A-Z]{{0,2}}[{CURRENCY}])?) ?(?P<inner_sign>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?(?P<minus>-?)"
    rf"(?P<after> ?[%{CURRENCY}]| ?°[CF]?| [^\d\s]{{1,6}}[23]?"
    r"|(?<=[.,]\d)[a-z]+|(?<=[.,]\d\d)[a-z]+)?"
)
PRICE = re.compile(
    rf"([{CURRENCY}]?)(-?(?:[1-9][0-9]{{0,2}}(?:,[0-9]{{3}})+|[0-9]+)\.[0-9][0-9]?)(%?)"
)
"""The commonest kind of cell, which is worth telling at once."""
STYLES = {
    "point": re.compile(r"(\d*|[1-9]\d{0,2}(?:(?:,\d\d)*[,' ]\d{3})+)(?:\.(\d*))?"),
    "comma": re.compile(r"(\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,(\d+))?"),
}
TYPOGRAPHY = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")
GROUPING = str.maketrans("", "", ".,' ")


class Numeral(NamedTuple):
    readings: dict[str, float]
    """Its value under each decimal mark that it can be read with."""
    unit: str


@lru_cache(1_000)
def numeral(text: str) -> Numeral | None:
    if price := PRICE.fullmatch(text):
        return Numeral({"point": float(price[2].replace(",", ""))}, price[1] + price[3])
    text = unicodedata.normalize("NFKC", text).translate(TYPOGRAPHY)
    if text.lower().lstrip("+-") in ("inf", "infinity") and text.count("-") + text.count("+") < 2:
        return Numeral(dict.fromkeys(STYLES, float(text)), "")
    bracketed = text.startswith("(") and text.endswith(")")
    if not (parts := DRESSED.fullmatch(text[1:-1] if bracketed else text)):
        return None
    negative = bracketed or "-" in (parts["sign"], parts["inner_sign"], parts["minus"])
    readings = {}
    for mark, style in STYLES.items():
        if digits := style.fullmatch(parts["digits"]):
            plain = f"{digits[1].translate(GROUPING)}.{digits[2] or 0}{parts['exponent'] or ''}"
            readings[mark] = -float(plain) if negative else float(plain)
    if parts["exponent"] and len(set(readings.values())) > 1:  # No one groups a mantissa.
        del readings["comma" if "." in parts["digits"] else "point"]
    unit = (parts["before"] + (parts["after"] or "")).strip()
    return Numeral(readings, unit) if readings else None
