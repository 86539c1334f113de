"""What a forecast reads of its rows before any other stage: their values and their series."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from driftline.batch import RowBatch
from driftline.cells import Cells, objects
from driftline.errors import RejectedError
from driftline.labels.classes import class_name, number
from driftline.reading.flatten import text
from driftline.reading.kinds import MARKED
from driftline.reading.words import PADDING
from driftline.records import Label, is_missing
from driftline.settings.model import ModelSettings

NOT_OF_A_NAME = "".join(MARKED) + PADDING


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


def series_names(cells: Cells, column: str) -> list[str]:
    """Each row's, or "" if it has none. 7, 7.0 and "7" are one series."""
    values = cells.column(column)
    names = {v: "" if is_missing(v) else text(v).strip(NOT_OF_A_NAME) for v in set(values)}
    return [names[value] for value in values]


def without_series(cells: Cells, settings: ModelSettings) -> Cells:
    """A series' name is no feature, since its past says more."""
    return cells.without([settings.series]) if settings.series and settings.horizon else cells


def lack_series(batch: RowBatch, settings: ModelSettings) -> np.ndarray:
    """Which rows should name a series, and do not."""
    if not (settings.series and settings.horizon):
        return np.zeros(len(batch), bool)
    return objects(series_names(batch.features, settings.series)) == ""
