"""What is known of some rows' forecasts before the model speaks, and how its outputs are read."""

from typing import NamedTuple

import numpy as np

from driftline.batch import NO_TIME
from driftline.output import PredictionBatch
from driftline.series.layout import (
    AHEAD,
    ANCHOR,
    FLOOR,
    LEVEL,
    OPINIONS,
    ORIGIN,
    OWN,
    PRESENT,
    SEASONAL_NAIVE,
    STRIDE,
    TAUGHT,
    UNIT,
)
from driftline.series.timing import DAY, MONTH

UNTRAINED = np.array([0.0, -2.5, 2.5])
"""The outputs until there is a model: the blend, and bounds in units of its usual error."""
FURTHEST = 10.0
"""The learner gets no label as further than this many units from its blend."""
ONE_DAY = np.timedelta64(1, "D")
LAST_TIME = 253_402_300_800
"""The end of the year 9999, in seconds since 1970."""


class Forecasts(NamedTuple):
    names: list[str] | None
    """The rows' series, if there is a column of them."""
    found: np.ndarray
    """[rows, FOUND]"""
    lags: np.ndarray
    """[rows, LAGS]. With no columns, the learner predicts the label itself."""

    def split(self, count: int) -> list["Forecasts"]:
        """The first rows, and the rest."""
        parts = slice(count), slice(count, None)
        return [Forecasts(self.names and self.names[p], self.found[p], self.lags[p]) for p in parts]

    def baselines(self, usual: np.ndarray) -> np.ndarray:
        """For `Examples`, given those that the labels alone would have."""
        if self.lags.shape[1]:
            return np.ascontiguousarray(self.found[:, [LEVEL, PRESENT, SEASONAL_NAIVE]])
        present = self.found[:, PRESENT]
        return np.column_stack([usual[:, 0], np.where(np.isnan(present), usual[:, 1], present)])

    def opinions(self) -> np.ndarray:
        """[rows, 1 + OPINIONS], as labels: the blend itself, and then the lags."""
        opinions = np.full((len(self.lags), 1 + len(OPINIONS)), np.nan)
        if self.lags.shape[1]:
            opinions[:, 0], opinions[:, 1:] = 0, self.lags[:, : len(OPINIONS)]
        return opinions

    def issue(self, batch: PredictionBatch, is_halted: bool) -> PredictionBatch:
        """The model's outputs in each series' own terms. NaN for one that has had no value."""
        batch = batch._replace(series=self.names, forecast_times=self._times())
        if not self.lags.shape[1] or is_halted:
            return batch
        anchors, units, floors = (self.found[:, [at]] for at in (OWN + ANCHOR, OWN + UNIT, FLOOR))
        changes = batch.issued if batch.issued.size else UNTRAINED
        return batch._replace(issued=np.maximum(anchors + units * changes, floors))

    def _times(self) -> np.ndarray:
        """What each is for, in milliseconds since 1970, or NO_TIME."""
        origins, ahead, steps = (self.found[:, at] for at in (ORIGIN, AHEAD, STRIDE))
        times = origins + ahead * steps
        is_monthly = (abs(steps / MONTH - (steps / MONTH).round()) < 1e-9) & (steps > DAY)
        if (is_monthly := is_monthly & (abs(times) < LAST_TIME)).any():
            months = (ahead * steps / MONTH)[is_monthly].round().astype(int)
            times[is_monthly] = _months_later(origins[is_monthly], months)
        return np.where(abs(times) < LAST_TIME, (times * 1_000).round(), NO_TIME).astype(np.int64)


def as_changes(values: np.ndarray, found: np.ndarray) -> np.ndarray:
    """[rows, any] values in the learner's terms, for the lanes whose labels these rows brought."""
    with np.errstate(over="ignore"):
        changes = (values - found[:, [TAUGHT + ANCHOR]]) / found[:, [TAUGHT + UNIT]]
    return changes.clip(-FURTHEST, FURTHEST)


def _months_later(times: np.ndarray, months: np.ndarray) -> np.ndarray:
    """The same day of a later month, or its last day for a last day."""
    days, seconds = np.divmod(times, DAY)
    dates = days.astype("datetime64[D]")
    own = dates.astype("datetime64[M]")
    start, end = (
        (own + (months + n).astype("timedelta64[M]")).astype("datetime64[D]") for n in (0, 1)
    )
    is_last = (dates + ONE_DAY).astype("datetime64[M]") > own
    later = np.where(is_last, end - ONE_DAY, np.minimum(start + (dates - own), end - ONE_DAY))
    return later.astype(float) * DAY + seconds
