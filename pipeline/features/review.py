"""From time to time a stream looks at its latest rows, and gives slots to what they show.

That is to ids whose values recur, to pairs of ids that share values, and to dates whose seasons
have come round. The first reviews come before a model is first trained.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, combinations
from math import inf, nan

import numpy as np

from driftline.examples import Examples, widen
from driftline.features.columns import YEAR_SLOTS, Columns
from driftline.features.histories import AMOUNT_FACTS, LABEL_FACTS, MOST_IDS, ROWS, Histories
from driftline.features.keys import ID, KIND, KIND_BITS, UNPROVEN_ID, salt
from driftline.features.table import ABSENT
from driftline.storage.fields import stored

FIRST_REVIEW, LONGEST_WAIT = 48, 3_072
MONEY = re.compile("amount|amt|price|total|cost|value|fare|spend|paid|sum", re.IGNORECASE)
YEAR = 365 * 86_400
RECURRING = 2
"""This many of the latest rows must have a value that has come more than once."""
MANY = 24
"""With more values than this in the latest rows, how often each comes is worth telling."""
SHARED = 0.3
"""The share of each partner's latest values that the other has had."""


def rows_to_review(age: int) -> int:
    """How many more arrivals there are until a stream of this many is next reviewed."""
    wait = min(FIRST_REVIEW << (age // FIRST_REVIEW).bit_length(), LONGEST_WAIT)
    return wait - age % wait


@dataclass
class Calendar:
    """Which times each date has had. A few wrong dates among the latest rows count for nothing."""

    latest: np.ndarray = stored("latest", lambda: np.empty((0, 0)))
    """[rows, dates]"""
    spans: dict[str, list[float]] = stored("spans", dict)
    """A date's earliest time and its latest, and its usual one at the last review."""

    def record(self, times: np.ndarray) -> None:
        self.latest = np.concatenate([widen(self.latest, times.shape[1]), times])[-FIRST_REVIEW:]

    def soon(self, columns: Columns) -> float:
        """When the next few dozen rows would have come, by the histories' clock."""
        for name, early, _, late in self._deciles(columns):
            if name == columns.clock:
                return late + (late - early)
        return inf

    def review(self, columns: Columns) -> None:
        for name, early, usual, late in self._deciles(columns):
            first, last, before = self.spans.get(name, (early, late, nan))
            self.spans[name] = [first := min(first, early), last := max(last, late), usual]
            if last - first >= YEAR and name not in columns.years:
                columns.years[name] = columns.add_slots(name, YEAR_SLOTS, nan)
            if columns.clock is None and before <= early and before < usual:
                columns.clock = name

    def _deciles(self, columns: Columns) -> Iterator[tuple[str, float, float, float]]:
        """The first, fifth and ninth, of each date's latest times."""
        for name, times in zip(columns.dates, self.latest.T, strict=False):
            if len(times := np.sort(times[~np.isnan(times)])):
                early, usual, late = times[np.array([1, 5, 9]) * len(times) // 10].tolist()
                yield name, early, usual, late


def review_ids(columns: Columns, histories: Histories, rows: Examples, keys: np.ndarray) -> None:
    """`keys` are the rows' own, starting with those of `Columns.keyed`."""
    hashes, values, keys = {}, {}, widen(keys, len(columns.keyed()), 0)
    for name in columns.ids[:MOST_IDS]:
        own = keys[:, columns.keyed().index(name)]
        has_id = np.isin(own & KIND, (ID, UNPROVEN_ID))
        entries = histories.table.look_up(own[has_id] >> KIND_BITS)
        if (histories.table.values[entries[entries != ABSENT], ROWS] > 1).sum() < RECURRING:
            continue
        hashes[name] = ((own ^ salt(name)) >> KIND_BITS) * has_id
        values[name] = np.unique(hashes[name][has_id])
        _tell(columns, name, LABEL_FACTS[1:])
        if len(values[name]) > min(MANY, 0.75 * len(entries)):
            columns.amounts = columns.amounts or _amounts(columns, rows)
            amounts = chain(*AMOUNT_FACTS[: len(columns.amounts)])
            _tell(columns, name, ["count", "gap", "burst", *LABEL_FACTS, *amounts])
    for first, second in combinations(values, 2):
        if first not in columns.partners and second not in columns.partners:
            pairs = (first, second), (second, first)
            found = (histories.table.look_up(values[a] ^ salt(b) >> KIND_BITS) for a, b in pairs)
            if all((entries != ABSENT).mean() >= SHARED for entries in found):
                columns.partners |= dict(pairs)
    for name, partner in columns.partners.items():
        _tell(columns, name, ["partner_labels"])
        is_same = (hashes.get(name, 0) == hashes.get(partner, 1)) & (hashes.get(name, 0) != 0)
        if name < partner and np.any(is_same):
            _tell(columns, name, ["same_as_partner"])


def _tell(columns: Columns, name: str, facts: Iterable[str]) -> None:
    slots = columns.histories.setdefault(name, {})
    for fact in facts:
        if fact not in slots:
            slots[fact] = columns.add_slots(name, 1, nan)


def _amounts(columns: Columns, rows: Examples) -> list[str]:
    """Amounts take many values, and have a long tail. Counters and clocks have none.

    Those that are named like money come first. With no such name, one is enough.
    """
    tails, values = {}, widen(rows.values[:, 0], len(columns))
    for name, slot in columns.numbers.items():
        ordered = np.sort(values[:, slot][~np.isnan(values[:, slot])])
        steps = np.diff(values[:, slot])
        if len(set(ordered.tolist())) > len(values) / 5 and (steps < 0).mean() > 0.1:
            low, middle, high = ordered[np.array([1, 10, 19]) * len(ordered) // 20]
            tails[name] = (high - middle) / (high - low) if high > low else 0
    ranked = sorted(tails, key=tails.__getitem__, reverse=True)
    return [name for name in ranked if MONEY.search(name)][: len(AMOUNT_FACTS)] or ranked[:1]
