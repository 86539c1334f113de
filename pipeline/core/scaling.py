"""Each column's centre and spread, in a way that wild values cannot flatten."""

from dataclasses import dataclass, field
from math import inf, nan

import numpy as np

from pipeline.core.examples import widen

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

    count: np.ndarray = field(default_factory=_empty)
    centre: np.ndarray = field(default_factory=_empty)
    spread: np.ndarray = field(default_factory=_empty)

    def beyond(self, values: np.ndarray, spreads: float) -> np.ndarray:
        """Which of [..., columns] lie this far from their columns' centres."""
        centre, spread = (widen(m[0], values.shape[-1]) for m in (self.centre, self.spread))
        return (spread > 0) & (np.abs(values - centre) > spreads * spread)

    def drop_strays(self, values: np.ndarray) -> None:
        if np.count_nonzero(tiny := (np.abs(values) < TINY) & (values != 0)):
            values[tiny & self.beyond(values, 2)] = nan

    def including(self, values: np.ndarray) -> "Moments":
        """These moments with a block of [rows, views, columns] added."""
        count, centre, spread = (
            widen(moment, values.shape[-1], 0.0)
            for moment in (self.count, self.centre, self.spread)
        )
        present = (~np.isnan(values)).sum(0)
        ranks = (QUARTILES * (present - 1) + 0.5).astype(int)
        low, median, high = np.take_along_axis(np.sort(values, 0), ranks, 0)
        # A block with few values cannot vouch for them.
        trusted = (present >= 8) | (spread == 0)
        # A long run of error codes did flatten this column: start it again. Its context cannot
        # tell, since that fades towards 0 whenever the column keeps still.
        flattened = (trusted & (high > low) & ((high - low) * WILD < spread))[0]
        count, spread = np.where(flattened, 0, count), np.where(flattened, 0, spread)

        median = np.where(trusted, median, centre)
        distance = np.abs(values - median)
        reach = np.fmax(spread, np.where(trusted, high - low, 0))
        if (flat := reach == 0).any():  # Such as a rare flag: its smallest step gives its size.
            reach[flat] = np.min(distance, 0, where=distance > 0, initial=inf)[flat]
        kept = distance <= FAR * reach
        kept[:, 1:] &= np.abs(values[:, 1:]) <= FAR * reach[0]

        added = kept.sum(0)
        median = np.where(added > 0, median, 0)
        offsets = np.where(kept, values - median, 0)
        offset = offsets.sum(0) / np.maximum(added, 1)
        variance = np.maximum(np.square(offsets).sum(0) / np.maximum(added, 1) - offset**2, 0)
        share = added / np.maximum(count + added, 1)
        shift = median + offset - centre
        variance = (1 - share) * (spread**2 + share * shift**2) + share * variance
        centre = np.where(share == 1, median + offset, centre + share * shift)
        return Moments(np.minimum(count + added, REMEMBERED), centre, np.sqrt(variance))


@dataclass
class Scale:
    """The moments as of the last training, and the fixed units in which learners get values.

    Learners store float32, which cannot tell one timestamp from the next. So a column's first
    centre and spread become its origin and unit, and never change.
    """

    origin: np.ndarray = field(default_factory=_empty)
    unit: np.ndarray = field(default_factory=_empty)
    centre: np.ndarray = field(default_factory=_empty)
    spread: np.ndarray = field(default_factory=_empty)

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
        wild = np.abs(values - self.centre) > WILD * self.spread
        return np.where(wild, nan, self._in_units(values - self.origin))

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The centre and spread in the learner's units. A constant's spread is infinite."""
        constant = np.isinf(self.spread)
        spread = np.where(constant, inf, self._in_units(np.where(constant, 0, self.spread)))
        return self._in_units(self.centre - self.origin), spread

    def _in_units(self, lengths: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(lengths / self.unit, -1e30), 1e30)
