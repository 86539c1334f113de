"""Says what is notable about a column of a row, in words that an analyst can read."""

import re
from math import asinh, expm1, isfinite, nan, sinh

from driftline.features.columns import Columns
from driftline.features.histories import AMOUNT_FACTS, LABEL_FACTS
from driftline.records import Value

LONGEST_QUOTE = 60
NOTABLE = 1.0
"""A fact of a history is told once it is this many spreads from its mean."""
NEAR = 1.25
"""An amount within this factor of an id's usual one is not compared with it."""
ID_SUFFIX = re.compile(r"[ _.-](id|number|code|key)$|(?<=[a-z])(Id|ID)$")
HIGH_AND_LOW = {
    "count": ("has been seen {count} times before", "has been seen only {count} times before"),
    "gap": ("was last seen unusually long ago", "was last seen unusually recently"),
    "burst": ("has lately been busier than most", "has lately been quieter than most"),
    "latest_labels": ("has lately had {more}", "has lately had {fewer}"),
    "recent_labels": ("has lately had {more}", "has lately had {fewer}"),
    "all_labels": ("has had {more}", "has had {fewer}"),
    AMOUNT_FACTS[0][1]: ("has lately had an unusually high {amount}", ""),
}


class Wording:
    """For one model's view of a stream's columns. The lists have an item for each slot."""

    def __init__(
        self, columns: Columns, centre: list[float], spread: list[float], classes: list[str]
    ) -> None:
        self._columns, self._centre, self._spread, self._classes = columns, centre, spread, classes

    def tell(self, name: str, value: Value, slots: list[float], effect: float) -> str:
        """`slots` are the row's."""
        columns = self._columns
        if columns.lags and name == columns.owners[0]:
            return f"the past of {name} points {'above' if effect > 0 else 'below'} its usual level"
        if value is None or value == "":
            return f"{name} is missing"
        if isinstance(value, float):
            return self._for_id(name, value, slots) or self._number(name, value)
        if len(value) > LONGEST_QUOTE:
            value = f"{value[:LONGEST_QUOTE]}…"
        if name in columns.histories and (history := self._history(name, slots)):
            return f"{_noun(name)} {value} {history}"
        return f'{name} reads "{value}"' if name in columns.texts else f"{name} is {value}"

    def _number(self, name: str, value: float) -> str:
        slot, shown = self._columns.numbers.get(name), _shown(value)
        if slot is None or not isfinite(usual := self._centre[slot]):
            return f"{name} is {shown}"
        if abs(usual) < self._spread[slot] / 20:
            usual = 0.0
        side = "above" if value > usual else "below" if value < usual else "at"
        return f"{name} is {shown}, {side} its average of {_shown(float(f'{usual:.3g}'))}"

    def _for_id(self, name: str, amount: float, slots: list[float]) -> str | None:
        """Compares an amount with the usual one of the id that tells most about it."""
        columns = self._columns
        if name not in columns.amounts or amount <= 0:
            return None
        fact = AMOUNT_FACTS[columns.amounts.index(name)][0]
        known = [
            (self._spread[slot], id, slots[slot])
            for id, facts in columns.histories.items()
            if (slot := facts.get(fact)) is not None and isfinite(self._spread[slot] + slots[slot])
        ]
        if not known:
            return None
        _, id, excess = min(known)
        usual = sinh(min(max(asinh(amount) - excess, 0), 700))
        if not usual or 1 / NEAR < amount / usual < NEAR:
            return None
        times = _shown(float(f"{amount / usual:.2g}"))
        return f"{name} is {times} times this {_noun(id)}'s usual"

    def _history(self, name: str, slots: list[float]) -> str | None:
        """An id's most unusual fact."""
        facts = self._columns.histories[name]
        seen = slots[facts["count"]] if "count" in facts else nan
        count = round(expm1(seen)) if isfinite(seen) else None
        if count == 0:
            return "is new"
        distances = {
            fact: distance
            for fact, slot in facts.items()
            if fact in HIGH_AND_LOW and (fact not in LABEL_FACTS or len(self._classes) <= 2)
            if abs(distance := (slots[slot] - self._centre[slot]) / self._spread[slot]) >= NOTABLE
        }
        if not distances:
            return None
        fact = max(distances, key=lambda fact: abs(distances[fact]))
        more, fewer = "higher labels than most", "lower labels than most"
        if self._classes:  # A history counts the labels that are not of the first class.
            more, fewer = (f"{n} '{self._classes[-1]}' labels than most" for n in ("more", "fewer"))
        words = {"more": more, "fewer": fewer, "amount": next(iter(self._columns.amounts), "")}
        return HIGH_AND_LOW[fact][distances[fact] < 0].format(count=count, **words)


def _noun(name: str) -> str:
    """customer_id is a customer."""
    return ID_SUFFIX.sub("", name) or name


def _shown(number: float) -> str:
    return f"{number:,.2f}".removesuffix(".00") if 1e3 <= abs(number) < 1e15 else f"{number:.5g}"
