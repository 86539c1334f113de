"""Places a series' rows in time, so that gaps and uneven steps do not shift its seasons.

A series' history is a ring with a place for each usual step, which stays empty where no row came.
Times count only while they move most rows' series on. Otherwise each row is one step.
"""

from math import isnan, nan

import numpy as np

from driftline.kernels import Doubles, checked_kernel
from driftline.series.layout import (
    CLOCK,
    DOUBTS,
    GAP_COUNT,
    GAPS,
    GRID,
    HEAD,
    IRREGULAR,
    RECENT_GAPS,
    REGULAR,
    ROWS,
    SERIES,
    SOURCE,
    SPAN,
    STEP,
    STRAYS,
    TIME,
    USUAL_STEP,
)

NEXT, REPEATED, LATE = range(3)
"""A row is its series' next step, or has the time of its last, or an earlier one."""
HOUR, DAY, WEEK = 3_600.0, 86_400.0, 604_800.0
MONTH = 365.2425 * DAY / 12
ROUND_STEPS = np.array(
    [
        *(n * unit for unit in (1.0, 60.0) for n in (1, 2, 5, 10, 15, 20, 30)),
        *(n * HOUR for n in (1, 2, 3, 4, 6, 8, 12, 24, 7 * 24, 14 * 24)),
        *(n * MONTH for n in (1, 3, 6, 12)),
    ]
)
SHORTEST_STAMP = 0.9
"""Records' own times that are fewer seconds apart are those of a bulk load."""
MOST_STRAYS = 3
"""After this many late rows on end, it is the series' last time that was wrong."""
MOST_DOUBTS = 20


@checked_kernel
def back(own: Doubles, history: Doubles, places: float) -> float:
    """The value about this many places before the newest, or NaN."""
    if not -0.5 < places < min(own[SPAN], len(history)) - 0.5:
        return nan
    place = int(own[HEAD]) - int(places + 0.5)
    return history[place if place >= 0 else place + len(history)]


@checked_kernel
def median(values: Doubles) -> float:
    """The lower one, of a few values."""
    for i in range(len(values)):
        below, equal = 0, 0
        for j in range(len(values)):
            below += values[j] < values[i]
            equal += values[j] == values[i]
        if below <= (len(values) - 1) // 2 < below + equal:
            return values[i]
    return nan


@checked_kernel
def _believed(
    own: Doubles, history: Doubles, fleet: Doubles, times: Doubles, value: float
) -> float:
    """The row's time, or NaN. `times` has each date column's, and then the record's own.

    They are tried in that order, until one moves at least three rows in four on.
    """
    source = min(int(fleet[CLOCK]), len(times) - 1)
    time, is_stamp = times[source], source == len(times) - 1
    if own[SOURCE] != source:
        own[SOURCE], own[TIME], own[GRID] = source, nan, nan
    gap = time - own[TIME]
    is_known = gap <= 0 and value == back(own, history, -gap / own[STEP] if gap else 0.0)
    if isnan(time) or not (isnan(gap) or is_known):
        kept = 1 - 1 / (100 + 20 * fleet[SERIES])
        moves_on = gap > (SHORTEST_STAMP if is_stamp else 0)
        fleet[REGULAR] = fleet[REGULAR] * kept + moves_on
        fleet[IRREGULAR] = fleet[IRREGULAR] * kept + (not moves_on)
    if fleet[REGULAR] + (0 if is_stamp else 0.5) > 3 * fleet[IRREGULAR]:
        return time
    if not is_stamp and fleet[IRREGULAR] > 16 + fleet[SERIES]:
        fleet[CLOCK], fleet[REGULAR], fleet[IRREGULAR] = source + 1, 0, 0
    own[TIME] = time
    return nan


@checked_kernel
def _resample(own: Doubles, history: Doubles, step: float) -> None:
    """Go on with places of another length."""
    old, ratio, head = history.copy(), step / own[STEP], int(own[HEAD])
    for place in range(len(history)):
        is_shared = abs(place * ratio - round(place * ratio)) <= ratio / 2
        history[head - place] = back(own, old, place * ratio) if is_shared else nan
    own[SPAN] = int((own[SPAN] - 1) / ratio) + 1


@checked_kernel
def _note_gap(own: Doubles, history: Doubles, gap: float) -> None:
    """The usual step is the median of the latest gaps, once that has differed for a while."""
    own[GAPS + int(own[GAP_COUNT]) % RECENT_GAPS] = gap
    own[GAP_COUNT] += 1
    step = median(own[GAPS : GAPS + min(int(own[GAP_COUNT]), RECENT_GAPS)])
    if 0.75 < step / own[STEP] < 1.3:
        own[DOUBTS] = 0
        return
    own[DOUBTS] += 1
    if own[DOUBTS] > min(own[GAP_COUNT] / 4, MOST_DOUBTS):
        for round_step in ROUND_STEPS:
            if 0.85 < step / round_step < 1.15:
                step = round_step
                break
        if own[STEP] > 0:
            _resample(own, history, step)
        own[STEP], own[DOUBTS] = step, 0


@checked_kernel
def place(own: Doubles, history: Doubles, fleet: Doubles, times: Doubles, value: float) -> int:
    """Put a row's value in its series' history. Gives NEXT, REPEATED or LATE."""
    time = _believed(own, history, fleet, times, value)
    gap, depth = time - own[TIME], len(history)
    if gap <= 0:
        places = (own[GRID] - time) / own[STEP] if gap else 0.0
        is_news = not isnan(value) and value != back(own, history, places)
        own[STRAYS] += is_news and gap < 0
        if own[STRAYS] < MOST_STRAYS:
            if is_news and -0.5 < places < min(own[SPAN], depth) - 0.5:
                history[int(own[HEAD]) - int(places + 0.5)] = value
            return LATE if gap else REPEATED
    moves = 1.0
    if gap > 0:
        _note_gap(own, history, gap)
    if abs(gap) > 0 and not isnan(own[GRID] + own[STEP]):
        moves = np.floor((time - own[GRID]) / own[STEP] + 0.5)
        own[GRID] += moves * own[STEP]
        own[GRID] += 0.1 * (time - own[GRID])  # The places follow a clock that drifts.
    else:
        own[GRID] = time
    for empty in range(int(min(max(moves, 0), depth))):
        history[(int(own[HEAD]) + 1 + empty) % depth] = nan
    own[HEAD], own[SPAN] = (own[HEAD] + moves) % depth, max(own[SPAN] + moves, 1)
    history[int(own[HEAD])] = value
    if not isnan(time):
        own[TIME] = time
    own[ROWS], own[STRAYS] = own[ROWS] + 1, 0
    if isnan(fleet[USUAL_STEP]):
        fleet[USUAL_STEP] = own[STEP]
    return NEXT


@checked_kernel
def places_ahead(own: Doubles, history: Doubles, horizon: int) -> int:
    """How far off the target is. Times at which a series is closed, such as weekends, are skipped.

    Those are the places that were empty in the last two or three weeks, or else days.
    """
    if not (own[STEP] < 1.1 * DAY and own[SPAN] > 1.05 * own[ROWS] and not isnan(own[GRID])):
        return horizon
    known, cycle = min(own[SPAN], len(history)), WEEK / own[STEP]
    if known < 2 * cycle:
        cycle = DAY / own[STEP]
    cycles, ahead, left = min(int(known / cycle), 3), 0, horizon
    if cycles < 2 or cycle < 2:
        return horizon
    while left and ahead < 8 * horizon + cycle:
        ahead += 1
        for past in range(cycles):
            if not isnan(back(own, history, past * cycle + -ahead % cycle)):
                left -= 1
                break
    return horizon if left else ahead
