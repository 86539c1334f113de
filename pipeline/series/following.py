"""Takes each row into its series, in order: the label that it brings, and its own forecast."""

from math import inf, isnan, nan

import numpy as np

from driftline.features.keys import mix
from driftline.features.table import ABSENT, LIMIT, SIZE, Parts, claim, find, use
from driftline.kernels import DoubleMatrix, Doubles, Indices, Matrix, checked_kernel
from driftline.learners.committee.borrowing import borrowed
from driftline.series.blend import blend, describe, judge, note_error, seasonal_naive, unit_of
from driftline.series.layout import (
    AHEAD,
    ANCHOR,
    AVERAGE_COUNT,
    AVERAGES,
    BEFORE,
    ENTRY,
    FLOOR,
    GRID,
    IS_NEW,
    LANE,
    LEVEL,
    LOWEST,
    MEAN,
    NAIVES,
    ORIGIN,
    OWN,
    PRESENT,
    RECENT,
    RECENT_VALUES,
    ROW,
    ROWS,
    SCALE,
    SEASONAL_NAIVE,
    SERIES,
    SLOT,
    SPAN,
    STEP,
    STRIDE,
    TARGET,
    TAUGHT,
    TIME,
    UNIT,
    USUAL_STEP,
    VALUES,
    Arrays,
)
from driftline.series.naive import forecast_naively, note_value
from driftline.series.timing import LATE, NEXT, place, places_ahead

CLASSES, MEDIAN, MEANS = range(3)
"""What is forecast. With the first, the learner predicts the label itself, and has no lags."""

Rows = tuple[Indices, Doubles, DoubleMatrix]
"""Each row's key, value and times."""


@checked_kernel
def start_series(arrays: Arrays, entry: int) -> None:
    records, histories, lanes, _, _, _ = arrays
    records[entry], histories[entry], lanes[entry] = 0, nan, 0
    records[entry, TIME] = records[entry, STEP] = records[entry, GRID] = nan


@checked_kernel
def _note(own: Doubles, value: float, is_next: bool) -> None:
    """Make it the newest of the recent values, or else correct that."""
    if is_next or not own[VALUES]:
        own[VALUES] += 1
        for i in range(RECENT_VALUES - 1, 0, -1):
            own[RECENT + i] = own[RECENT + i - 1]
        for i in range(AVERAGE_COUNT):
            own[BEFORE + i] = own[AVERAGES + i]
    own[RECENT], own[LOWEST] = value, min(own[LOWEST], value)


@checked_kernel
def take_row(
    arrays: Arrays,
    entry: int,
    value: float,
    times: Doubles,
    kind: int,
    found: Doubles,
    lags: Doubles,
) -> int:
    """Gives the row's lane, or -1 if it is late. `found` gets all but the row's number and slot."""
    arrays, times, found, lags = borrowed((arrays, times, found, lags))
    records, histories, lanes, judged, fleet, _ = arrays
    own, history, horizon, squares = records[entry], histories[entry], lanes.shape[1], kind == MEANS
    turn = place(own, history, fleet, times, value)
    step, stride = int(own[ROWS]) - 1, -(-horizon // judged.shape[1])
    lane = lanes[entry, step % horizon]
    if turn != LATE and not isnan(value):
        _note(own, value, turn == NEXT)
        if turn == NEXT:
            for i in range(LANE):
                found[TAUGHT + i] = lane[i]
            if kind != CLASSES and lane[UNIT] > 0 and (step - horizon) % stride == 0:
                opinions = judged[entry, (step - horizon) // stride % judged.shape[1]]
                loss = note_error(own, value - lane[ANCHOR], squares)
                # After an unforeseen gap, the label is not what the opinions were about.
                if abs(own[SPAN] - lane[TARGET]) < 0.5 + 0.1 * horizon and own[SCALE] > 0:
                    judge(own, fleet, opinions, loss, lane[UNIT], squares)
        if kind != CLASSES:
            note_value(own, history, fleet, not squares)
    ahead, anchor, unit = places_ahead(own, history, horizon), nan, nan
    found[ORIGIN], found[AHEAD] = nan if isnan(own[GRID]) else own[TIME], ahead
    found[STRIDE] = fleet[USUAL_STEP] if isnan(own[STEP]) else own[STEP]
    found[PRESENT] = own[RECENT] if own[VALUES] else nan
    if kind != CLASSES and own[VALUES]:
        naive = np.empty(NAIVES)
        forecast_naively(own, history, fleet, horizon, ahead, not squares, naive)
        unit = unit_of(own, horizon, squares)
        anchor = blend(own, fleet, naive, unit, squares)
        describe(own, naive, anchor, unit, squares, lags)
        found[LEVEL], found[SEASONAL_NAIVE] = own[AVERAGES + MEAN], seasonal_naive(fleet, naive)
        found[FLOOR] = 0 if own[LOWEST] >= 0 else -inf
        if turn != LATE and step % stride == 0:
            for i in range(NAIVES):
                opinion = (naive[i] - anchor) / unit
                opinion = opinion if not abs(opinion) > 1e30 else 1e30
                judged[entry, step // stride % judged.shape[1], i] = opinion
    found[OWN + ANCHOR], found[OWN + UNIT] = anchor, unit
    if turn == LATE:
        return -1
    lane[ROW], lane[ANCHOR], lane[UNIT], lane[TARGET] = 0, anchor, unit, own[SPAN] + ahead
    return step % horizon


@checked_kernel
def follow(
    table: Parts,
    marks: Matrix,
    arrays: Arrays,
    rows: Rows,
    limits: tuple[int, int, int, int],
    kind: int,
    found: DoubleMatrix,
    lags: DoubleMatrix,
) -> int:
    """Take rows until enough have brought labels, or the arrays must grow. Gives their count.

    `limits` has the first row's number, the labels wanted, and the most slots and places.
    """
    table, marks, arrays, rows, found, lags = borrowed((table, marks, arrays, rows, found, lags))
    (records, histories, lanes, _, fleet, owners), (keys, values, times) = arrays, rows
    first, wanted, most_slots, most_places = limits
    horizon, depth, counters = lanes.shape[1], histories.shape[1], table[3]
    for at in range(len(keys)):
        out, entry = found[at], find(table, keys[at])
        out[IS_NEW] = entry == ABSENT
        if entry == ABSENT:
            if len(records) == counters[SIZE] < counters[LIMIT]:
                return at
            entry = claim(table, marks, keys[at])
            start_series(arrays, entry)
            fleet[SERIES] = counters[SIZE]
        elif min(1.5 * records[entry, SPAN], 8 * records[entry, ROWS]) > depth < most_places:
            return at
        else:
            use(table, entry)
        lane = take_row(arrays, entry, values[at], times[at], kind, out, lags[at])
        out[ENTRY], out[OWN + SLOT] = entry, -1
        row, slot = out[TAUGHT + ROW], out[TAUGHT + SLOT]
        if row > 0 and slot >= 0 and owners[int(slot)] == row:
            owners[int(slot)], wanted = 0, wanted - 1
        else:
            out[TAUGHT + ROW] = 0
        # With more lanes than slots, a share of the rows wait, and a later one may take the slot.
        waits = mix(0, first + at) % (counters[SIZE] * horizon) < most_slots
        if lane >= 0 and (kind == CLASSES or out[OWN + UNIT] > 0) and waits:
            out[OWN + SLOT] = (entry * horizon + lane) % most_slots
            lanes[entry, lane, ROW] = owners[int(out[OWN + SLOT])] = first + at + 1
            lanes[entry, lane, SLOT] = out[OWN + SLOT]
        if wanted <= 0:
            return at + 1
    return len(keys)
