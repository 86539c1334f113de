"""Naive forecasts of one series, each of which is the best for some kind of series.

The plain ones are the present value, zero, the median of the latest values, three exponential
averages, and three ways to go on with a trend. A season's profile is the trimmed mean of the values
at the same point of its last cycles. Each season gives:

- naive: the value one season before the target, or further back if that is missing
- last change, change: the present value, plus the last cycle's or the usual change from this point
- profile: the profile at the target
- shifted, scaled: the same, moved by how the latest values differed from their profile
"""

from math import inf, isnan, nan

import numpy as np

from driftline.kernels import Doubles, checked_kernel
from driftline.series.layout import (
    AVERAGE_COUNT,
    AVERAGES,
    BEFORE,
    FAST_TREND,
    LEVELS,
    MEAN,
    MOVES,
    PERIODS,
    PLAINS,
    PROFILES,
    RATES,
    RECENT,
    RECENT_VALUES,
    SEASONALS,
    SEASONS,
    SPAN,
    STEP,
    TREND,
    USUAL_STEP,
    VALUES,
)
from driftline.series.timing import back, median

CYCLES = 8
SLOW, FAST = 0.04, 0.5
"""The rates of the averages of a series' changes."""
PROFILE_RATE = 0.2
MOST_RATIO = 10.0


@checked_kernel
def _period(own: Doubles, fleet: Doubles, season: int) -> float:
    """In this series' places, whose length may not be the fleet's usual one."""
    ratio = fleet[USUAL_STEP] / own[STEP]
    period = fleet[PERIODS + season] * (1 if isnan(ratio) else ratio)
    return period if period > 1.5 else inf


@checked_kernel
def _latest(values: Doubles) -> float:
    """The first that is known."""
    for value in values:
        if not isnan(value):
            return value
    return nan


@checked_kernel
def _typical(values: Doubles, trims: bool) -> float:
    """The mean of those that are known, less the least and the greatest."""
    count, total, least, greatest = 0, 0.0, 0, 0
    for i in range(len(values)):
        if not isnan(values[i]):
            count += 1
            least = least if values[least] <= values[i] else i
            greatest = greatest if values[greatest] > values[i] else i
    trims = trims and count > 2
    for i in range(len(values)):
        if not (isnan(values[i]) or (trims and i in (least, greatest))):
            total += values[i]
    return total / (count - 2 * trims)


@checked_kernel
def note_value(own: Doubles, history: Doubles, fleet: Doubles, trims: bool) -> None:
    """Make the averages those of before, with the newest value added."""
    now, value, count = own[AVERAGES : AVERAGES + AVERAGE_COUNT], own[RECENT], own[VALUES]
    for i in range(AVERAGE_COUNT):
        now[i] = own[BEFORE + i]
    now[MEAN] += (value - now[MEAN]) / count
    for i in range(len(RATES)):
        now[LEVELS + i] += (value - now[LEVELS + i]) * max(RATES[i], 1 / count)
    if count > 1:
        change = value - own[RECENT + 1]
        now[MOVES] += (abs(change) - now[MOVES]) * max(SLOW, 1 / (count - 1))
        now[TREND] += (change - now[TREND]) * max(SLOW, 1 / (count + 1))
        now[FAST_TREND] += (change - now[FAST_TREND]) * FAST
    then = np.empty(CYCLES)
    for season in range(SEASONS):
        period, at = _period(own, fleet, season), PROFILES + 3 * season
        if period < own[SPAN]:
            for cycle in range(CYCLES):
                then[cycle] = back(own, history, (cycle + 1) * period)
            profile = _typical(then, trims)
            if not isnan(profile):
                now[at + 2] += 1
                rate = max(PROFILE_RATE, 1 / now[at + 2])
                now[at] += (value - now[at]) * rate
                now[at + 1] += (profile - now[at + 1]) * rate


@checked_kernel
def forecast_naively(
    own: Doubles,
    history: Doubles,
    fleet: Doubles,
    horizon: int,
    ahead: int,
    trims: bool,
    naive: Doubles,
) -> None:
    """Write them in the order of NAIVE, with NaN for those that cannot be made yet."""
    now, present = own[AVERAGES : AVERAGES + AVERAGE_COUNT], own[RECENT]
    naive[:] = nan
    naive[0], naive[1] = present, 0
    naive[2] = median(own[RECENT : RECENT + min(int(own[VALUES]), RECENT_VALUES)])
    for i in range(len(RATES)):
        naive[3 + i] = now[LEVELS + i]
    naive[6] = present + horizon * now[TREND]
    naive[7] = present + horizon * now[FAST_TREND]
    naive[8] = now[LEVELS + 1] + (horizon + min(1 / RATES[1] - 1, own[VALUES] / 2)) * now[TREND]
    later, changes = np.empty(CYCLES), np.empty(CYCLES)
    for season in range(SEASONS):
        period, at = _period(own, fleet, season), PROFILES + 3 * season
        first = np.ceil((ahead - 0.49) / period)  # The first cycle in which the target has come.
        if not first * period - ahead < own[SPAN]:
            continue
        for cycle in range(CYCLES):
            later[cycle] = back(own, history, (first + cycle) * period - ahead)
            changes[cycle] = later[cycle] - back(own, history, (first + cycle) * period)
        out, profile = naive[PLAINS + season * SEASONALS :], _typical(later, trims)
        out[0], out[1] = _latest(later), present + _latest(changes)
        out[2], out[3] = present + _typical(changes, trims), profile
        if now[at + 2]:
            out[4] = profile + now[at] - now[at + 1]
            if now[at + 1] > 0:
                out[5] = profile * min(max(now[at] / now[at + 1], 0), MOST_RATIO)
