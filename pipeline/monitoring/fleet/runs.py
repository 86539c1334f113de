"""Finds the series that are silent or stuck, by comparing each one's present run with its past.

A run is of missed steps, of zeros, or of one other value. A series' lowest value counts as a zero.
Missed steps are counted on the fleet's own clock, which each row moves on by its series' step, over
the number of series. That clock stands still while the whole fleet pauses, and a wrong date cannot
move it.
"""

from math import isnan, lgamma, nan

from driftline.kernels import DoubleMatrix, Doubles, checked_kernel
from driftline.series.layout import ENTRY, IS_NEW, ORIGIN, STRIDE
from driftline.series.timing import DAY, WEEK

STEPS, ENDED, LONGEST, ALARMED = range(4)
"""The past of one kind of run: its steps, how many runs have ended, the longest that counts as
usual, and the last that raised an alarm."""
MISSED, ZEROS, SAME = 0, 4, 8
SEEN, TIME, STEP, AGE, TURNS, VALUE, RUN, EXCUSED, LOWEST, SILENT, STUCK, FIELDS = range(12, 24)
"""A series has those three pasts. Then: the fleet's clock and its own time at its last value, its
step and age in seconds, and how often it has followed another series. Then that value, how often it
has been repeated, how many of those times the fleet was closed, its lowest, and its two states."""
FINE, DUE, SAID = range(3)
CLOCK, ROUNDS, ACTIVE, SERIES, UNSWEPT, LAST, TOTALS = range(7)
"""The fleet's clock, its rows over its series, the series that are not silent, all of them, the
rows since the last sweep, and the last row's series."""

LEAST_MISSED, LEAST_REPEATS, LEAST_PAST = 4, 6, 8
MARGIN = 1.5
"""A run must be this many times the longest."""
REMEMBERED = 2_000
"""At this many runs, the past's weight is halved."""
LEAST_STEP, WEEKEND = 600.0, 3 * DAY
"""A series with steps of ten minutes to a day may close at night and at weekends."""


@checked_kernel
def _kind(own: Doubles) -> int:
    """Of its present run of one value."""
    return ZEROS if own[VALUE] == 0 or own[VALUE] == own[LOWEST] else SAME


@checked_kernel
def _end_run(own: Doubles, kind: int, run: float, was_alarmed: bool) -> None:
    """A run that raised an alarm becomes usual only if it comes again."""
    if was_alarmed:
        run, own[kind + ALARMED] = min(run, own[kind + ALARMED]), run
    own[kind + STEPS] += run
    own[kind + ENDED] += 1
    own[kind + LONGEST] = max(own[kind + LONGEST], run)
    if own[kind + ENDED] >= REMEMBERED:
        own[kind + STEPS] /= 2
        own[kind + ENDED] /= 2
        own[kind + LONGEST] *= 0.8


@checked_kernel
def _is_unusual(own: Doubles, kind: int, run: float, log_rate: float) -> bool:
    """Whether it is longer than any before, and unlikely by a beta-geometric fit to those."""
    is_new = LEAST_STEP <= own[STEP] <= DAY and own[AGE] < WEEK
    if run <= MARGIN * own[kind + LONGEST]:
        return False
    if is_new and kind != SAME and run * own[STEP] <= WEEKEND:
        return False
    stays, leaves = own[kind + STEPS] + 1, own[kind + ENDED] + 1
    if kind == ZEROS:  # A series that is seldom zero is not expected to stay there.
        leaves += own[SAME + ENDED] / (10 + own[ZEROS + STEPS])
    chance = lgamma(stays + run) - lgamma(stays + run + leaves)
    return chance + lgamma(stays + leaves) - lgamma(stays) < log_rate


@checked_kernel
def missed(own: Doubles, clock: float, time: float) -> float:
    """Its steps since its last value, by the fleet's clock or by event time, whichever is less."""
    passed = clock - own[SEEN]
    if time - own[TIME] < passed:
        passed = time - own[TIME]
    return max(int(passed / own[STEP] - 0.5), 0)


@checked_kernel
def _take(own: Doubles, totals: Doubles, found: Doubles, value: float) -> None:
    time, is_first = found[ORIGIN], isnan(own[VALUE])
    own[STEP] = found[STRIDE] if found[STRIDE] > 0 else 1.0
    totals[ACTIVE] += is_first or own[SILENT] != FINE
    if not is_first:
        totals[CLOCK] += own[STEP] / max(totals[ACTIVE], 1)
        totals[ROUNDS] += 1 / max(totals[ACTIVE], 1)
        _end_run(own, MISSED, missed(own, totals[CLOCK], time), own[SILENT] != FINE)
        own[AGE] += min(time - own[TIME], WEEKEND) if time > own[TIME] else own[STEP]
        if value != own[VALUE]:
            _end_run(own, _kind(own), own[RUN], own[STUCK] != FINE)
            own[RUN] = own[EXCUSED] = own[STUCK] = 0
        else:
            own[RUN] += 1
    own[LOWEST] = value if is_first else min(own[LOWEST], value)
    own[TURNS] += found[ENTRY] != totals[LAST]
    own[SEEN], own[TIME], own[VALUE], own[SILENT] = totals[CLOCK], time, value, FINE
    totals[LAST] = found[ENTRY]


@checked_kernel
def _sweep(table: DoubleMatrix, totals: Doubles, time: float, log_rate: float, early: int) -> int:
    """Mark the series for which an alarm is due, or will be in `early` steps, and count them."""
    active, closed, due = 0, 0, 0
    for entry in range(int(totals[SERIES])):
        if table[entry, SILENT] == FINE and not isnan(table[entry, VALUE]):
            active += 1
            closed += table[entry, VALUE] == 0 and table[entry, RUN] > table[entry, ZEROS + LONGEST]
    totals[ACTIVE] = active
    for entry in range(int(totals[SERIES])):
        own = table[entry]
        if own[SILENT] != FINE or isnan(own[VALUE]):
            continue
        steps = missed(own, totals[CLOCK], time) + early
        has_past = own[TURNS] >= LEAST_PAST
        if steps >= LEAST_MISSED and has_past and _is_unusual(own, MISSED, steps, log_rate):
            own[SILENT], due = DUE, due + 1
            totals[ACTIVE] -= 1
        if own[VALUE] == 0 and closed > max(active / 2, 1):
            own[EXCUSED] = own[RUN]
        run, kind = own[RUN] - own[EXCUSED] + early, _kind(own)
        is_open = own[STUCK] == FINE and own[SAME + ENDED] >= LEAST_PAST
        if run >= LEAST_REPEATS and is_open and _is_unusual(own, kind, run, log_rate):
            own[STUCK], due = DUE, due + 1
    return due


@checked_kernel
def follow(
    table: DoubleMatrix, totals: Doubles, found: DoubleMatrix, values: Doubles, log_rate: float
) -> int:
    """Take rows until an alarm is due, and give that row's place, or else their count.

    All series are swept once in as many rows, so a row costs the same in a fleet of any size.
    """
    for row in range(len(values)):
        own = table[int(found[row, ENTRY])]
        if found[row, IS_NEW] or found[row, ENTRY] >= totals[SERIES]:
            for field in range(FIELDS):
                own[field] = nan if field in (TIME, VALUE) else 0.0
            totals[SERIES] = max(totals[SERIES], found[row, ENTRY] + 1)
        if isnan(values[row]) or found[row, ORIGIN] == own[TIME]:  # It is no new step.
            continue
        _take(own, totals, found[row], values[row])
        totals[UNSWEPT] += 1
        if totals[UNSWEPT] >= max(totals[ACTIVE], totals[SERIES] / 16):
            totals[UNSWEPT] = 0
            if _sweep(table, totals, found[row, ORIGIN], log_rate, 0):
                _sweep(table, totals, found[row, ORIGIN], log_rate, 1)  # They share its alarm.
                return row
    return len(values)
