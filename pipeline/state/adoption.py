"""Moves the rows that a stream holds to the columns and classes of another model."""

from math import nan

import numpy as np

from driftline.examples import Examples, widen
from driftline.state.stream_state import Knowledge


class Translation:
    def __init__(self, old: Knowledge, new: Knowledge) -> None:
        had = dict(old.columns.meanings())
        pairs = [(had[meaning], slot) for meaning, slot in new.columns.meanings() if meaning in had]
        self._sources, self._targets = np.array(pairs, int).reshape(-1, 2).T
        self._width, self._blank = len(old.columns), new.columns.blank
        self._regression = old.settings["task"] == "regression"
        indices = new.classes.indices
        self._classes = np.array([*(indices.get(name, nan) for name in old.classes.names()), nan])
        """Each old class's new index, if it has one. The last stands for no label."""
        self._outputs = len(indices)

    def rows(self, rows: Examples) -> Examples:
        values = np.full((*rows.values.shape[:2], len(self._blank)), nan)
        values[:, 0] = self._blank
        values[..., self._targets] = widen(rows.values, self._width)[..., self._sources]
        issued = rows.issued if self._regression else self._probabilities(rows.issued)
        labels, baselines = self.labels(rows.labels), self.labels(rows.baselines)
        flags = np.where(rows.flags < 0, rows.flags, self.labels(rows.flags)).astype(np.float32)
        return Examples(rows.rows, labels, baselines, values, issued, rows.keys, flags=flags)

    def labels(self, labels: np.ndarray) -> np.ndarray:
        if self._regression:
            return labels
        return self._classes[np.nan_to_num(labels, nan=-1).astype(int)]

    def _probabilities(self, issued: np.ndarray) -> np.ndarray:
        moved = np.zeros((len(issued), self._outputs))
        for index, column in zip(self._classes, issued.T, strict=False):
            if not np.isnan(index):
                moved[:, int(index)] = np.nan_to_num(column)
        moved[np.isnan(issued).all(1)] = nan
        return moved
