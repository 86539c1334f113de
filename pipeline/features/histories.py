"""What a stream remembers of each id: how often and how lately it came, its labels and amounts."""

from dataclasses import dataclass
from math import asinh, exp, inf, isnan, log, log1p, nan
from typing import NamedTuple

import numpy as np

from driftline.features.keys import ID, KIND, KIND_BITS, UNPROVEN_ID, Taught
from driftline.features.table import ABSENT, SIZE, Parts, Table, claim, find, use
from driftline.kernels import (
    DoubleMatrices,
    DoubleMatrix,
    Doubles,
    IndexMatrix,
    Indices,
    Marks,
    Matrix,
    Vector,
    checked_kernel,
)
from driftline.learners.committee.borrowing import borrowed
from driftline.storage.fields import stored
from driftline.storage.snapshot import MisfitError

MOST_IDS = 16
"""A stream's first columns of ids, up to this many, have histories."""

LABEL_FACTS = ("latest_labels", "recent_labels", "all_labels")
AMOUNT_FACTS = ("first_amount", "recent_first_amounts"), ("second_amount",)
"""Those that each of a stream's amounts brings."""
FACTS = (
    *("count", "gap", "burst", *LABEL_FACTS, "partner_labels", "same_as_partner"),
    *("first_amount", "second_amount", "recent_first_amounts"),
)
"""What a row can be told of its id."""
COUNT, GAP, BURST, LABELS, _, _, PARTNER_LABELS, SAME, AMOUNT, _, RECENT_AMOUNTS = range(len(FACTS))

WIDTH = 12
ROWS, TIME, TIME_REST, LATELY, LABELLED, LAST_CLASS, SUMS, _, _, USUAL, _, EXCESS = range(WIDTH)
"""An entry's numbers. A time takes two, since one float32 is too coarse for it."""
KEPT = (0.5, 0.9, 0.995)
"""What each of an id's labels leaves of its earlier ones, in each of the SUMS."""
DOUBT = (0.1, 2.0, 10.0)
"""Each sum starts as if from this many ordinary labels."""
USUAL_ROWS = 30
STREAM_ROWS = 5_000
"""The memory of the stream's own averages."""
LABEL_LIMIT = 5.0

PLACE, PARTNER, RECURS = range(3)
"""A column's plan: its place among a row's keys; what turns its key into its partner's, or 0; and
whether its values have been seen to recur."""
CROWDED = 50_000
"""Among this many ids, a column whose values have not recurred records only one in 8."""
SAMPLE_BITS = 7 << KIND_BITS

NOW, MEAN_LABEL = MOST_IDS, MOST_IDS + 1


class IdRows(NamedTuple):
    keys: np.ndarray
    times: np.ndarray
    """NaN for a row that has none."""
    amounts: np.ndarray
    is_repeat: np.ndarray
    counts_rows: bool
    """Whether a row with no time comes one tick after the last, and not at the same time."""


@dataclass
class Histories:
    table: Table = stored("table", Table)
    averages: np.ndarray = stored("averages", lambda: np.zeros((MOST_IDS + 2, 2)))
    """A count and a mean: of each column's log gaps between an id's rows. Then
    come NOW and MEAN_LABEL."""
    until = inf
    """A row that is only looked at counts as no later than this. Recording a row lifts that."""

    def check(self) -> None:
        fits = self.averages.shape == (MOST_IDS + 2, 2) and self.averages.dtype == float
        if not fits or (len(self.table) and self.table.values.shape[1] != WIDTH):
            raise MisfitError("has histories of the wrong shape")

    def look(self, plan: np.ndarray, rows: IdRows) -> np.ndarray:
        """[rows, ids, facts and then the last class], with each row as if it were the next."""
        facts = np.full((len(rows.keys), len(plan), len(FACTS) + 1), nan)
        state = self.table.parts(), self.table.values, self.averages
        times = np.where(np.isnan(rows.times), self.averages[NOW, 1] + rows.counts_rows, rows.times)
        for row in zip(rows.keys, np.minimum(times, self.until), rows.amounts, facts, strict=True):
            _look(*state, plan, *row)
        return facts

    def record(
        self, plan: np.ndarray, rows: IdRows, lessons: Taught, regression: bool
    ) -> np.ndarray:
        """Look at each row in turn, and add it."""
        facts = np.full((len(rows.keys), len(plan), len(FACTS) + 1), nan)
        if len(rows.keys):
            self.until = inf
        self.table.reserve(len(rows.keys) * len(plan))
        state = self.table.parts(), self.table.values, self.averages
        _follow(*state, plan, *rows[:4], rows.counts_rows, lessons, regression, facts)
        return facts

    def set_clock(self, time: float) -> None:
        """Go over from counting rows to a date."""
        self.table.values[:, TIME:LATELY] = time
        self.table.values[:, TIME_REST:LATELY] = time - float(np.float32(time))
        self.averages[:NOW], self.averages[NOW] = 0, time


@checked_kernel
def _average_in(average: Doubles, value: float) -> None:
    average[0] = min(average[0] + 1, STREAM_ROWS)
    average[1] += (value - average[1]) / average[0]


@checked_kernel
def _gap(entry: Vector, time: float) -> float:
    return max(time - entry[TIME] - entry[TIME_REST], 0.0)


@checked_kernel
def _rate(entry: Vector, speed: int) -> float:
    """How far an id's labels have been above the stream's."""
    weight = (1 - KEPT[speed] ** entry[LABELLED]) / (1 - KEPT[speed])
    return entry[SUMS + speed] / (weight + DOUBT[speed])


@checked_kernel
def _look(
    table: Parts,
    entries: Matrix,
    averages: DoubleMatrix,
    plan: IndexMatrix,
    keys: Indices,
    time: float,
    amounts: Doubles,
    told: DoubleMatrix,
) -> None:
    for column in range(len(plan)):
        key, facts = keys[plan[column, PLACE]], told[column]
        if not key:
            continue
        for fact in (COUNT, BURST, LABELS, LABELS + 1, LABELS + 2, PARTNER_LABELS, SAME):
            facts[fact] = 0
        swap = plan[column, PARTNER]
        for other in range(len(plan) if swap else 0):
            facts[SAME] += keys[plan[other, PLACE]] == key ^ swap
        at = find(table, (key ^ swap) >> KIND_BITS) if swap else ABSENT
        if at != ABSENT:
            facts[PARTNER_LABELS] = _rate(entries[at], 2)
        at = find(table, key >> KIND_BITS)
        if at == ABSENT:
            continue
        entry = entries[at]
        gaps = _gap(entry, time) / exp(averages[column, 1])
        facts[COUNT], facts[GAP] = log1p(entry[ROWS]), log(gaps + 1e-3)
        facts[BURST] = log1p(entry[LATELY] * exp(-gaps / 4))
        if not averages[column, 0]:
            facts[GAP] = nan
        for speed in range(len(KEPT)):
            facts[LABELS + speed] = _rate(entry, speed)
        for amount in range(len(amounts)):
            if entry[USUAL + amount]:
                facts[AMOUNT + amount] = asinh(amounts[amount]) - entry[USUAL + amount]
        facts[RECENT_AMOUNTS] = entry[EXCESS]
        facts[len(FACTS)] = entry[LAST_CLASS]


@checked_kernel
def _add_row(entry: Vector, gaps: Doubles, time: float, amounts: Doubles) -> None:
    if entry[ROWS]:
        gap = _gap(entry, time)
        _average_in(gaps, log1p(gap))
        entry[LATELY] *= exp(-gap / exp(gaps[1]) / 4)
    entry[ROWS] += 1
    entry[LATELY] += 1
    entry[TIME] = time
    entry[TIME_REST] = time - entry[TIME]
    for amount in range(len(amounts)):
        if not isnan(amounts[amount]):
            usual = entry[USUAL + amount]
            excess = asinh(amounts[amount]) - usual
            entry[USUAL + amount] += excess / (min(entry[ROWS], USUAL_ROWS) if usual else 1)
            if amount == 0 and usual:
                entry[EXCESS] = max(excess, 0.85 * entry[EXCESS])


@checked_kernel
def _add_label(
    table: Parts, entries: Matrix, mean: Doubles, keys: Indices, label: float, regression: bool
) -> None:
    """Classes count as 0 for the stream's first, and 1 for any other."""
    target = min(max(label, -LABEL_LIMIT), LABEL_LIMIT) if regression else 1.0 * (label > 0)
    _average_in(mean, target)
    for key in keys:
        if key & KIND != ID and key & KIND != UNPROVEN_ID:
            continue
        at = find(table, key >> KIND_BITS)
        if at != ABSENT:
            entry = entries[at]
            entry[LABELLED] += 1
            entry[LAST_CLASS] = 0 if regression else label + 1
            for speed in range(len(KEPT)):
                entry[SUMS + speed] = KEPT[speed] * entry[SUMS + speed] + target - mean[1]


@checked_kernel
def _follow(
    table: Parts,
    entries: Matrix,
    averages: DoubleMatrix,
    plan: IndexMatrix,
    keys: IndexMatrix,
    times: Doubles,
    amounts: DoubleMatrix,
    is_repeat: Marks,
    counts_rows: bool,
    lessons: Taught,
    regression: bool,
    facts: DoubleMatrices,
) -> None:
    table, entries, averages, plan = borrowed((table, entries, averages, plan))
    keys, amounts, facts = borrowed((keys, amounts, facts))
    (taught, labels, after), lesson = borrowed(lessons), 0
    for row in range(len(keys) + 1):
        while lesson < len(labels) and after[lesson] <= row:
            if not isnan(labels[lesson]):
                _add_label(
                    table, entries, averages[MEAN_LABEL], taught[lesson], labels[lesson], regression
                )
            lesson += 1
        if row == len(keys):
            break
        now = averages[NOW, 1] + counts_rows if isnan(times[row]) else times[row]
        _look(table, entries, averages, plan, keys[row], now, amounts[row], facts[row])
        if is_repeat[row]:
            continue
        averages[NOW, 1] = now
        for column in range(len(plan)):
            key = keys[row, plan[column, PLACE]]
            if key and (plan[column, RECURS] or table[3][SIZE] < CROWDED or not key & SAMPLE_BITS):
                at = claim(table, entries, key >> KIND_BITS)
                if entries[at, ROWS]:
                    use(table, at)
                _add_row(entries[at], averages[column], now, amounts[row])
