"""Decides which rows are flagged, by `threshold` or by `flag_rate`."""

from dataclasses import dataclass

import numpy as np

from driftline.decisions.capacity import Capacity
from driftline.labels.positive import NO_CLASS, choose
from driftline.output import PredictionBatch
from driftline.settings.model import ModelSettings
from driftline.storage.fields import stored


@dataclass
class Flagging:
    positive: str | None = stored("positive")
    """The class that the latest rows were judged for."""
    flagged: int = stored("flagged", 0)
    capacity: Capacity = stored("capacity", Capacity)

    def decide(
        self, batch: PredictionBatch, counts: np.ndarray, settings: ModelSettings, record: bool
    ) -> PredictionBatch:
        """With its flags, if it has a positive class. `counts` are the labels learned, by class.

        Without `record`, it takes each row as if it were the next, and changes nothing.
        """
        chances, classes = batch.issued, batch.classes
        positive = choose(counts.tolist(), classes, settings, self.positive) if classes else None
        if positive is None:
            return batch
        if positive == NO_CLASS:
            return batch._replace(flagged=np.zeros(len(chances), bool))
        scores, rate = chances[:, positive], settings.flag_rate
        capacity = self.capacity if classes[positive] == self.positive else Capacity()
        if rate is None:
            flagged = scores >= settings.threshold
            if record:
                capacity.remember(scores)
        else:
            flagged = capacity.record(scores, rate) if record else capacity.look(scores, rate)
        if record:
            self.positive, self.capacity = classes[positive], capacity
            self.flagged += int(np.count_nonzero(flagged))
        return batch._replace(flagged=flagged, positive=positive)
