"""What is said of a column, in its remark and in an alarm."""

from difflib import get_close_matches
from typing import NamedTuple

from driftline.monitoring.drift.messages import DESCRIBED

TROUBLES = ("leak", "vanished", "unreadable", "respelt", "decides", "unused")
"""The worst first."""
LEAK, VANISHED, UNREADABLE, RESPELT, DECIDES, UNUSED = TROUBLES
ADVICE = {
    LEAK: "If that is known only after the outcome, the scores are too good: ignore the column.",
    VANISHED: "Check whether the producer has changed.",
    UNREADABLE: "Check whether the producer has changed.",
    RESPELT: "Check whether the producer has changed.",
    DECIDES: "That is fine if it is the real rule, and is known before the outcome.",
    UNUSED: "If that is as you expect, ignore the column.",
}
MOST_RENAMED = 20
"""Of the columns that vanish together, a new name is sought for this many."""


class Finding(NamedTuple):
    column: str
    trouble: str
    remark: str
    """It follows the column's name in a sentence."""


def leak(column: str, how: str, rows: int, errors: int, is_alarming: bool) -> Finding:
    evidence = f"all of {rows:,}" if not errors else f"{rows - errors:,} of {rows:,}"
    if is_alarming:
        return Finding(column, LEAK, f"alone gives the label away: {how}, in {evidence} rows tried")
    return Finding(column, DECIDES, f"alone decides the label: {how}, in {evidence} rows tried")


def on_a_line(slope: float, intercept: float, tolerance: float) -> str:
    factor = f"{slope:,.3g}"
    line = "it" if factor == "1" else f"{factor} times it"
    if abs(intercept) > tolerance:
        line += f", {'plus' if intercept > 0 else 'less'} {abs(intercept):,.4g}"
    return f"the label is about equal to {line}"


def vanished(columns: list[tuple[str, float, float]], newcomers: list[str]) -> list[Finding]:
    """Each column comes with its usual share of the rows, and its latest."""
    by_spelling, found = {name.casefold(): name for name in newcomers}, []
    least_likeness = 0.0 if len(columns) == len(newcomers) == 1 else 0.6
    for at, (name, usual, share) in enumerate(columns):
        remark = f"vanished: it had a value in {usual:.0%} of the rows, and then in {share:.0%}"
        candidates = by_spelling if at < MOST_RENAMED else ()
        for like in get_close_matches(name.casefold(), candidates, 1, least_likeness):
            remark += f", when {by_spelling[like]!r:.100} appeared"
        found.append(Finding(name, VANISHED, remark))
    return found


def unreadable(column: str, held_dates: bool, share: float) -> Finding:
    kind = "dates" if held_dates else "numbers"
    remark = f"held {kind}, and then only {share:.0%} of its values could be read as such"
    return Finding(column, UNREADABLE, remark)


def renamed(column: str, categories: list[str]) -> Finding:
    remark = f"lost its usual values, such as {categories[0]!r}, to others in most rows"
    return Finding(column, RESPELT, remark)


def respelt(column: str, share: float) -> Finding:
    remark = f"was respelt in {share:.0%} of the latest rows, and is read as it was first spelt"
    return Finding(column, RESPELT, remark)


def alarms(found: list[Finding]) -> list[tuple[list[str], str]]:
    """One for each kind of trouble, as its columns and its message."""
    made = []
    for trouble in TROUBLES if found else ():
        if trouble != DECIDES and (own := [f for f in found if f.trouble == trouble]):
            parts = [f"{column!r:.100} {remark}" for column, _, remark in own[:DESCRIBED]]
            if len(own) > DESCRIBED:
                parts.append(f"and {len(own) - DESCRIBED:,} more")
            message = f"The column {'; '.join(parts)}. {ADVICE[trouble]}"
            made.append(([finding.column for finding in own], message))
    return made
