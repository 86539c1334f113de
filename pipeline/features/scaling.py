"""Each column's centre and spread, in a way that wild values cannot flatten."""

from dataclasses import dataclass
from math import inf, nan

import numpy as np

from driftline.examples import widen
from driftline.storage.fields import stored

FAR = 30.0
"""A value this many spreads from the rest of its block does not count towards the scale."""
WILD = 1e6
"""A value this many spreads from the centre is an error code, and counts as missing."""
TINY = float(np.finfo(np.float32).tiny)
"""A smaller value that is not 0, and is unusual for its column, is stray bits: missing too."""
REMEMBERED = 20_000
JUMP = 0.25
"""A scale jumps if a centre or a spread moves by this many spreads in one training."""
QUARTILES = np.array([0.25, 0.5, 0.75])[:, None, None]


def _empty() -> np.ndarray:
    return np.empty((1, 0))


@dataclass
class Moments:
    """Running moments, as [views, columns]. View 0 is the values; the others are their context."""

    count: np.ndarray = stored("count", _empty)
    centre: np.ndarray = stored("centre", _empty)
    spread: np.ndarray = stored("spread", _empty)

    def beyond(self, values: np.ndarray, spreads: float) -> np.ndarray:
        """Which of [..., columns] lie this far from their columns' centres."""
        centre, spread = self.of_values(values.shape[-1])
        return (spread > 0) & (np.abs(values - centre) > spreads * spread)

    def of_values(self, width: int) -> tuple[np.ndarray, np.ndarray]:
        """The centres and spreads of this many slots, without their context. NaN for a new slot."""
        return widen(self.centre[0], width), widen(self.spread[0], width)

    def drop_strays(self, values: np.ndarray) -> None:
        if np.count_nonzero(tiny := (np.abs(values) < TINY) & (values != 0)):
            values[tiny & self.beyond(values, 2)] = nan

    def including(self, values: np.ndarray) -> "Moments":
        """These moments with a block of [rows, views, columns] added."""
        count, centre, spread = (
            widen(moment, values.shape[-1], 0.0)
            for moment in (self.count, self.centre, self.spread)
        )
        present, (low, median, high) = _quartiles(values)
        # A block with few values cannot vouch for them.
        trusted = (present >= 8) | (spread == 0)
        # A long run of error codes did flatten this column: start it again. Its context cannot
        # tell, since that fades towards 0 whenever the column keeps still.
        middle = np.where(trusted, high - low, 0)
        if np.count_nonzero(flattened := (middle[0] > 0) & (middle[0] * WILD < spread[0])):
            count, spread = np.where(flattened, 0, count), np.where(flattened, 0, spread)

        median = np.where(trusted, median, centre)
        offsets, added = values - median, np.full(1, len(values))
        kept = _near(values, np.abs(offsets), np.fmax(spread, middle))
        if np.count_nonzero(kept) < kept.size:
            offsets[~kept], added = 0, kept.sum(0)
            median = np.where(added > 0, median, 0)

        divisor = np.maximum(added, 1)
        offset = offsets.sum(0) / divisor
        variance = np.maximum(np.square(offsets).sum(0) / divisor - offset**2, 0)
        share = added / np.maximum(count + added, 1)
        shift = median + offset - centre
        variance = (1 - share) * (spread**2 + share * shift**2) + share * variance
        centre = np.where(share == 1, median + offset, centre + share * shift)
        return Moments(np.minimum(count + added, REMEMBERED), centre, np.sqrt(variance))


def _quartiles(values: np.ndarray) -> tuple[np.ndarray | int, np.ndarray]:
    """How many values each column has, and their quartiles."""
    ordered = np.sort(values, 0)  # NaN goes last.
    if not np.count_nonzero(np.isnan(ordered[-1])):
        return len(values), ordered[_ranks(len(values)).ravel()]
    present = (~np.isnan(values)).sum(0)
    return present, np.take_along_axis(ordered, _ranks(present), 0)


def _ranks(count: np.ndarray | int) -> np.ndarray:
    return (QUARTILES * (count - 1) + 0.5).astype(int)


def _near(values: np.ndarray, distance: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Which values count, by their distance from their block's median."""
    if np.count_nonzero(flat := reach == 0):  # Such as a rare flag, whose size is its least step.
        steps = distance[:, flat]
        reach[flat] = np.where(steps > 0, steps, inf).min(0)
    kept = distance <= FAR * reach
    if len(reach) > 1:
        kept[:, 1:] &= np.abs(values[:, 1:]) <= FAR * reach[0]
    return kept


@dataclass
class Scale:
    """The moments as of the last training, and the fixed units in which learners get values.

    Learners store float32, which cannot tell one timestamp from the next. So a column's first
    centre and spread become its origin and unit, and never change.
    """

    origin: np.ndarray = stored("origin", _empty)
    unit: np.ndarray = stored("unit", _empty)
    centre: np.ndarray = stored("centre", _empty)
    spread: np.ndarray = stored("spread", _empty)

    def adopt(self, moments: Moments, width: int) -> None:
        self.centre = widen(np.where(moments.count > 0, moments.centre, nan), width)
        self.spread = widen(np.where(moments.spread > 0, moments.spread, inf), width, inf)
        origin, unit = widen(self.origin, width), widen(self.unit, width, inf)
        self.origin = np.where(np.isnan(origin), self.centre, origin)
        self.unit = np.where(np.isinf(unit), self.spread, unit)

    def is_far_from(self, moments: Moments) -> bool:
        width = min(self.centre.shape[-1], moments.centre.shape[-1])
        centre, spread = moments.centre[:, :width], moments.spread[:, :width]
        had = np.where(np.isinf(self.spread), 0, self.spread)[:, :width]
        move = np.fmax(np.abs(centre - self.centre[:, :width]), np.abs(spread - had))
        return bool(((move > JUMP * np.maximum(spread, had)) & (spread + had > 0)).any())

    def convert(self, values: np.ndarray) -> np.ndarray:
        """Values in the learner's units."""
        converted = self._in_units(values - self.origin)
        converted[np.abs(values - self.centre) > WILD * self.spread] = nan
        return converted

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The centre and spread in the learner's units. A constant's spread is infinite."""
        constant = np.isinf(self.spread)
        spread = np.where(constant, inf, self._in_units(np.where(constant, 0, self.spread)))
        return self._in_units(self.centre - self.origin), spread

    def _in_units(self, lengths: np.ndarray) -> np.ndarray:
        ratios = lengths / self.unit
        return ratios.clip(-1e30, 1e30, out=ratios)
