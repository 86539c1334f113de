"""Lengths of time, as ISO 8601, Python, pandas, PostgreSQL and Go write them."""

import re

AMOUNT = r"(\d+(?:\.\d+)?)"
ISO = re.compile(
    rf"(-?)P(?=.)(?:{AMOUNT}Y)?(?:{AMOUNT}M)?(?:{AMOUNT}W)?(?:{AMOUNT}D)?"
    rf"(?:T(?=.)(?:{AMOUNT}H)?(?:{AMOUNT}M)?(?:{AMOUNT}S)?)?"
)
LETTERED = re.compile(  # With two parts at least, since 5m may be metres.
    rf"(-?)(?=[\d.]+[dhm] ?\d)(?:{AMOUNT}d ?)?(?:{AMOUNT}h ?)?(?:{AMOUNT}m(?:in)? ?)?(?:{AMOUNT}s)?"
)
CLOCKED = re.compile(rf"(?:(-?\d+) days?(?:,? |$))?(?:([-+]?)(\d+):([0-5]\d)(?::{AMOUNT})?)?")
MINUTE, HOUR, DAY = 60, 3_600, 86_400
UNITS = {
    ISO: (365 * DAY, 30 * DAY, 7 * DAY, DAY, HOUR, MINUTE, 1),
    LETTERED: (DAY, HOUR, MINUTE, 1),
}


def duration(text: str) -> float | None:
    """In seconds."""
    if text and (parts := CLOCKED.fullmatch(text)):
        days, sign, hours, minutes, seconds = parts.groups("0")
        clock = float(hours) * HOUR + float(minutes) * MINUTE + float(seconds)
        return round(float(days) * DAY + (-clock if sign == "-" else clock), 6)
    for spelling, units in UNITS.items():
        if parts := spelling.fullmatch(text):
            sign, *amounts = parts.groups("0")
            total = sum(float(amount) * unit for amount, unit in zip(amounts, units, strict=True))
            return round(-total if sign else total, 6)
    return None
