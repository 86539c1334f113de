"""In a forecast, a row's label is the value that a later row brings."""

from contextlib import suppress
from dataclasses import replace
from math import isnan

import numpy as np

from driftline.batch import RowBatch
from driftline.cells import objects
from driftline.errors import RejectedError
from driftline.examples import NOTHING, ExampleQueue, Examples, Lessons
from driftline.labels.classes import class_name, number
from driftline.labels.records import Records
from driftline.records import Label, is_missing
from driftline.settings.model import ModelSettings


class Horizon:
    """A `LabelSource`."""

    def __init__(self, ahead: ExampleQueue, horizon: int) -> None:
        """`ahead` has the rows whose horizon has not yet come."""
        self._ahead, self._horizon = ahead, horizon
        self._present = NOTHING
        """The values of the rows that were scanned last, until they are given as labels."""

    def scan(self, records: Records, start: int, stop: int, wanted: float, room: int) -> int:
        for at in range(start + self._horizon - min(len(self._ahead), self._horizon), stop):
            if (wanted := wanted - (not isnan(records.labels[at]))) <= 0:
                stop = at + 1
                break
        self._present = np.array(records.labels[start:stop], float)
        return stop

    def lessons(self, most: int) -> Lessons:
        present, self._present = self._present, NOTHING
        first = max(self._horizon - len(self._ahead), 0)  # The first row that brings a label.
        places = (~np.isnan(present[first:])).nonzero()[0]
        earlier = Examples.join(self._ahead.oldest(len(present) - first))
        return Lessons(present[first + places], first + places + 1, places, earlier)

    def keep(self, arrivals: Examples) -> None:
        self._ahead.append(arrivals)
        self._ahead.take(len(self._ahead) - self._horizon)


def with_present_values(batch: RowBatch, settings: ModelSettings) -> RowBatch:
    """Make each row's present value both a feature and its label, whichever it came as."""
    column, labels = settings.label or "label", batch.labels.tolist()
    convert = number if settings.task == "regression" else class_name
    present: list[Label | None] = [None] * len(batch)
    for at, feature in enumerate(batch.features.column(column)):
        if batch.has_features[at] and batch.commands[at] is None:
            if is_missing(labels[at]):
                labels[at] = feature
            if not is_missing(labels[at]):
                with suppress(RejectedError):  # The row will be refused for its label.
                    present[at] = convert(labels[at])
    features = batch.features.with_column(column, present)
    return replace(batch, labels=objects(labels), features=features)
