"""Blends a series' naive forecasts, by how well each has done on that series and on the fleet.

The learner predicts how the label differs from the blend, in units of the blend's usual error. So
large and small series teach it alike, and a model that knows nothing yet gives the blend.
"""

from math import inf, isnan, log, sqrt

from driftline.kernels import Doubles, Vector, checked_kernel
from driftline.series.layout import (
    AVERAGES,
    BLENDS,
    JUDGED,
    LOSSES,
    MOVES,
    NAIVES,
    PLAINS,
    RECENT,
    SCALE,
    SEASONALS,
    SEASONS,
    SHARES,
    SURPRISE,
    UNREST,
    VALUES,
)

LOSS_RATE, SCALE_RATE, UNREST_RATE, FLEET_RATE = 0.02, 0.04, 0.3, 0.001
FLEET_WEIGHT = 8.0
"""The fleet's losses count as this many of a series' own."""
FAR = 20.0
"""No opinion counts as further than this many units from the blend."""
WILD = 30.0
"""An error counts up to this many units, so that one absurd value is soon forgotten."""
LEAST_UNIT = 1e-9
"""As a share of the present value."""


@checked_kernel
def unit_of(own: Doubles, horizon: int, squares: bool) -> float:
    """The blend's usual error. Before that is known, go by the changes, or else by the value."""
    unit = sqrt(own[SCALE]) if squares else own[SCALE]
    if own[JUDGED] < 3:
        guess = own[AVERAGES + MOVES] * sqrt(horizon) + 0.2 * abs(own[RECENT]) / own[VALUES] ** 2
        unit += (guess - unit) / (1 + own[JUDGED])
    return max(unit, LEAST_UNIT * abs(own[RECENT]), 1e-100)


@checked_kernel
def judge(
    own: Doubles, fleet: Doubles, opinions: Vector, error: float, unit: float, squares: bool
) -> None:
    """`error` is the label less the blend. A missing opinion is charged a little more than that."""
    own[JUDGED], fleet[BLENDS] = own[JUDGED] + 1, fleet[BLENDS] + 1
    power = 2 if squares else 1
    usual = max(own[SCALE], own[UNREST])
    most = WILD**power * usual if usual > (1e3 * LEAST_UNIT * own[RECENT + 1]) ** power else inf
    most = abs(most)
    loss = min(abs(error) ** power, most)
    own[SCALE] += (loss - own[SCALE]) * max(SCALE_RATE, 1 / own[JUDGED])
    own[UNREST] += (loss - own[UNREST]) * max(UNREST_RATE, 1 / own[JUDGED])
    own[SURPRISE] = error
    rate, fleet_rate = max(LOSS_RATE, 1 / own[JUDGED]), max(FLEET_RATE, 1 / (fleet[BLENDS] + 1))
    for i in range(NAIVES):
        other = abs(error - opinions[i] * unit) if not isnan(opinions[i]) else 1.1 * abs(error)
        other = min(other * other if squares else other, most)
        own[LOSSES + i] += (other - own[LOSSES + i]) * rate
        if own[SCALE] > 0:
            fleet[SHARES + i] += (min(other / own[SCALE], FAR) - fleet[SHARES + i]) * fleet_rate


@checked_kernel
def _loss(own: Doubles, fleet: Doubles, opinion: int) -> float:
    own_weight = min(own[JUDGED], 1 / LOSS_RATE)
    if not own[SCALE] > 0:
        return fleet[SHARES + opinion] + 1e-9
    total = own_weight * own[LOSSES + opinion] / own[SCALE] + FLEET_WEIGHT * fleet[SHARES + opinion]
    return total / (own_weight + FLEET_WEIGHT) + 1e-9


@checked_kernel
def blend(own: Doubles, fleet: Doubles, naive: Doubles, squares: bool) -> float:
    """Weights fall with the sixteenth power of the usual error."""
    least = inf
    for i in range(NAIVES):
        if not isnan(naive[i]):
            least = min(least, _loss(own, fleet, i))
    total, weights = 0.0, 0.0
    for i in range(NAIVES):
        if not isnan(naive[i]):
            weight = least / _loss(own, fleet, i)
            for _ in range(3 if squares else 4):
                weight *= weight
            total, weights = total + weight * (naive[i] - naive[0]), weights + weight
    return naive[0] + total / weights


@checked_kernel
def seasonal_naive(fleet: Doubles, naive: Doubles) -> float:
    """Of the season whose naive forecast has done best on the fleet, or else the present value."""
    best, least = naive[0], inf
    for at in range(PLAINS, PLAINS + SEASONS * SEASONALS, SEASONALS):
        if not isnan(naive[at]) and fleet[SHARES + at] < least:
            best, least = naive[at], fleet[SHARES + at]
    return best


@checked_kernel
def describe(
    own: Doubles, naive: Doubles, anchor: float, unit: float, squares: bool, lags: Doubles
) -> None:
    """Write LAGS."""
    for i in range(NAIVES):
        lags[i] = (naive[i] - anchor) / unit
    for i in range(2):
        lags[NAIVES + i] = (own[RECENT + int(min(i + 1, own[VALUES] - 1))] - anchor) / unit
    lags[NAIVES + 2] = own[SURPRISE] / unit
    for i in range(NAIVES + 3):
        if abs(lags[i]) > FAR:
            lags[i] = FAR if lags[i] > 0 else -FAR
    unrest = (sqrt(own[UNREST]) if squares else own[UNREST]) / unit
    lags[NAIVES + 3] = log(min(unrest, FAR) + 0.1) if own[JUDGED] else 0
    lags[NAIVES + 4] = 1 / sqrt(1 + own[JUDGED])
