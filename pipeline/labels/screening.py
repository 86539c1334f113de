"""The stage before the join: which records are repeats, and what time it is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from driftline.batch import NO_TIME, RowBatch
from driftline.labels.clock import FAR, Clock
from driftline.labels.records import Records
from driftline.labels.repeats import NEW, REPEAT, Repeats
from driftline.settings.model import ModelSettings
from driftline.storage.fields import stored


class Screened(NamedTuple):
    """The arrays have an item for each record."""

    records: Records
    is_repeat: np.ndarray
    times: np.ndarray
    wrong: np.ndarray
    """These two are from `Ticks`."""


@dataclass
class Screening:
    clock: Clock = stored("clock", Clock)
    repeats: Repeats = stored("repeats", Repeats)

    def screen(self, batch: RowBatch, labels: list[float], settings: ModelSettings) -> Screened:
        """Take the next records. In a forecast, a row is no less a step for being like the last."""
        kinds = np.full(len(batch), NEW)
        if not settings.horizon:
            kinds = self.repeats.sort_out(batch, np.array(labels))
        is_repeat = kinds == REPEAT
        times = np.where(batch.has_features & ~is_repeat, batch.times, NO_TIME)
        ticks = self.clock.tick(times, settings.wait_days)
        own = ticks.stamps - ticks.times + batch.times
        stamps = np.where(batch.has_features | (batch.times == NO_TIME), ticks.stamps, own)
        columns = batch.has_features, batch.ids, kinds, stamps, *ticks[2:4]
        is_arrival, ids, *others = (column.tolist() for column in columns)
        records = Records(is_arrival, ids, labels, *others)
        times = np.where(
            is_repeat & (abs(batch.times - ticks.times) < FAR), batch.times, ticks.times
        )
        return Screened(records, is_repeat, times, ticks.wrong)
