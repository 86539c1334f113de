"""Blends a series' naive forecasts, by how well each has done on that series and on the fleet.

The learner predicts how the label differs from the blend, in units of the blend's usual error. So
large and small series teach it alike, and a model that knows nothing yet gives the blend.
"""

from math import inf, isnan, log, sqrt

from driftline.kernels import Doubles, Vector, checked_kernel
from driftline.series.layout import (
    AVERAGES,
    BLEND_LOSSES,
    JUDGED,
    LOSSES,
    MOVES,
    NAIVES,
    PLAINS,
    RECENT,
    SCALE,
    SEASONALS,
    SEASONS,
    SERIES,
    SHARES,
    SURPRISE,
    TRIALS,
    UNREST,
    VALUES,
)

SCALE_RATE, UNREST_RATE = 0.04, 0.3
KEPT = 0.99
"""Of a series' losses, after one more."""
FLEET_MEMORY, FLEET_TURNS = 500, 10
"""The fleet remembers this many losses, and this many more for each series."""
REACH = 5.0
"""In the blend, no naive forecast counts as further than this many units from the best."""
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
def _loss(error: float, squares: bool) -> float:
    return error * error if squares else abs(error)


@checked_kernel
def note_error(own: Doubles, error: float, squares: bool) -> float:
    """Take a label less its blend. Gives the loss that this counts as."""
    own[JUDGED] += 1
    usual, least = max(own[SCALE], own[UNREST]), _loss(1e3 * LEAST_UNIT * own[RECENT + 1], squares)
    most = _loss(WILD, squares) * usual if usual > least else inf
    loss = min(_loss(error, squares), most)
    own[SCALE] += (loss - own[SCALE]) * max(SCALE_RATE, 1 / own[JUDGED])
    own[UNREST] += (loss - own[UNREST]) * max(UNREST_RATE, 1 / own[JUDGED])
    own[SURPRISE] = error
    return loss


@checked_kernel
def judge(
    own: Doubles, fleet: Doubles, opinions: Vector, loss: float, unit: float, squares: bool
) -> None:
    """The naive forecasts of the blend that was just noted, which had this loss and this unit."""
    memory = FLEET_MEMORY + FLEET_TURNS * fleet[SERIES]
    for i in range(NAIVES):
        if not isnan(opinions[i]):
            other = min(_loss(own[SURPRISE] - opinions[i] * unit, squares) / own[SCALE], WILD)
            own[LOSSES + i] = own[LOSSES + i] * KEPT + other
            own[BLEND_LOSSES + i] = own[BLEND_LOSSES + i] * KEPT + loss / own[SCALE]
            fleet[TRIALS + i] += 1
            share = other + 1 - loss / own[SCALE]
            fleet[SHARES + i] += (share - fleet[SHARES + i]) / min(fleet[TRIALS + i] + 3, memory)


@checked_kernel
def _relative_loss(own: Doubles, fleet: Doubles, opinion: int) -> float:
    """Over the blend's."""
    total = own[LOSSES + opinion] + FLEET_WEIGHT * max(fleet[SHARES + opinion], 0.01)
    return total / (own[BLEND_LOSSES + opinion] + FLEET_WEIGHT)


@checked_kernel
def blend(own: Doubles, fleet: Doubles, naive: Doubles, unit: float, squares: bool) -> float:
    """Weights fall with the sixteenth power of the usual error."""
    best, least = 0, inf
    for i in range(NAIVES):
        if not isnan(naive[i]) and _relative_loss(own, fleet, i) < least:
            best, least = i, _relative_loss(own, fleet, i)
    total, weights = 0.0, 0.0
    for i in range(NAIVES):
        if not isnan(naive[i]):
            weight = least / _relative_loss(own, fleet, i)
            for _ in range(3 if squares else 4):
                weight *= weight
            total += weight * min(max(naive[i] - naive[best], -REACH * unit), REACH * unit)
            weights += weight
    return naive[best] + total / weights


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
