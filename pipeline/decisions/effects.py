"""How far each column moved a prediction, for any learner.

The model predicts the row once more for each column, with that column made ordinary: its slots at
their means, and its words and ids unknown. The difference is the column's effect.
"""

from math import log
from typing import NamedTuple

import numpy as np

from driftline.cells import Cells
from driftline.examples import widen
from driftline.features.credits import withdraw
from driftline.features.derived import Deriver
from driftline.kernels import DoubleMatrix, Doubles, Indices, checked_kernel
from driftline.output import PredictionBatch
from driftline.series.forecasts import Forecasts
from driftline.series.layout import ANCHOR, LEVEL, OWN, UNIT
from driftline.training.model import TrainedModel
from driftline.training.steps import Steps

MOST_VARIANTS, MOST_VALUES = 256, 200_000
"""That the model is given at once."""
LEAST_CHANCE = 1e-12


class Evidence(NamedTuple):
    """What some consecutive rows were predicted from."""

    cells: Cells
    places: list[int]
    """The rows' indices in `cells`."""
    values: np.ndarray
    advice: np.ndarray
    credits: np.ndarray
    forecasts: Forecasts | None
    classes: int
    """How many the stream knew."""

    def split(self, count: int) -> list["Evidence"]:
        """That of the first rows, and that of the rest."""
        forecasts = self.forecasts.split(count) if self.forecasts else [None, None]
        by_row = self.places, self.values, self.advice, self.credits
        return [
            Evidence._make([self.cells, *[part[rows] for part in by_row], own, self.classes])
            for rows, own in zip((slice(count), slice(count, None)), forecasts, strict=True)
        ]


class Occlusion:
    """For one version of a stream's columns."""

    def __init__(self, deriver: Deriver, steps: Steps) -> None:
        self.deriver, self._steps = deriver, steps
        columns, learner = deriver.columns, steps.learner
        owners = columns.origins()
        self.names = list(dict.fromkeys([*filter(None, owners), *deriver.sources, *columns.texts]))
        self._index = {name: at for at, name in enumerate(self.names)}
        self._owners = np.array([self._index.get(name or "", -2) for name in owners], int)
        self._sources = [self._index[name] for name in deriver.sources]
        padded, variants = min(steps.settings.window, 100), len(self.names) + 1
        self._size = max(min(MOST_VARIANTS, MOST_VALUES // max(len(owners), 1)), 1)
        self.cost = variants
        """Of explaining one row, in predictions."""
        if learner.looks_back:  # Each of its batches is padded, and takes as long as a full one.
            self._size = 1 if learner.sequential else padded
            self.cost = -(-variants // self._size) * 100

    def effects(
        self,
        model: TrainedModel,
        batch: PredictionBatch,
        evidence: Evidence,
        rows: np.ndarray,
        earlier: np.ndarray,
    ) -> np.ndarray:
        """[rows, names], on the log-odds of the positive or the predicted class, or on a number.

        `earlier` has the values that lead up to a sequential learner's one row.
        """
        variants = len(self.names) + 1
        which, left_out = np.divmod(np.arange(len(rows) * variants), variants)
        left_out -= 1  # The first variant is the row as it is.
        credits, parts = self._credits(evidence, rows), []
        for at in range(0, len(which), self._size):
            own, column = which[at : at + self._size], left_out[at : at + self._size]
            advice = evidence.advice[rows[own]]
            withdraw(credits[own, column], not batch.classes, advice)
            values = self._varied(model, evidence.values[rows[own]], column, advice)
            values = np.concatenate([earlier, values]) if len(earlier) else values
            draft = model.predict(self._steps, range(0), values, advice, evidence.classes)
            # The latest labels are no column, so they are left out: a gap of 0 stands for none.
            recent = None if draft.terms is None else np.zeros((1, len(own), 1), np.float32)
            parts.append(model.issue(draft, recent))
        outputs = np.concatenate(parts)
        scores = outputs[:, 0].copy()
        if batch.classes:
            best = batch.issued[rows].argmax(1)
            targets = np.full(len(rows), batch.positive) if batch.positive >= 0 else best
            _log_odds(outputs, targets[which], scores)
        scores = scores.reshape(len(rows), variants)
        return self._in_series(scores[:, :1] - scores[:, 1:], evidence.forecasts, rows)

    def _credits(self, evidence: Evidence, rows: np.ndarray) -> np.ndarray:
        """[rows, names and then none, advisers, outputs]"""
        noted, texts, named = evidence.credits[rows], self.deriver.columns.texts, len(self._sources)
        credits = np.zeros((len(rows), len(self.names) + 1, *noted.shape[2:]), np.float32)
        credits[:, self._sources] = noted[:, :named]
        if texts and noted.size:
            records = evidence.cells[np.array(evidence.places)[rows]].records()
            for at, record in enumerate(records):
                wordy = (
                    n for n in texts if isinstance(text := record.get(n), str) and text.strip()
                )
                for source, name in enumerate(wordy, named):
                    credits[at, self._index[name]] += noted[at, source]
        return credits

    def _varied(
        self, model: TrainedModel, values: np.ndarray, left_out: np.ndarray, advice: np.ndarray
    ) -> np.ndarray:
        """A value's distance from its moving averages moves with it."""
        width, is_own = values.shape[2], self._owners == left_out[:, None]
        plain = np.where(is_own, widen(model.scale.centre[0], width)[:width], values[:, 0])
        self.deriver.fill_advice(advice, plain)
        values[:, 1:] += (plain - values[:, 0])[:, None]
        values[:, 1:][is_own[:, None] & np.isnan(values[:, 1:])] = 0
        values[:, 0] = plain
        return values

    def _in_series(
        self, effects: np.ndarray, forecasts: Forecasts | None, rows: np.ndarray
    ) -> np.ndarray:
        """A forecast's model predicts a change from a blend, which the series' own past gave."""
        if forecasts and forecasts.lags.shape[1]:
            found = forecasts.found[rows]
            effects *= found[:, [OWN + UNIT]]
            effects[:, self._owners[0]] += found[:, OWN + ANCHOR] - found[:, LEVEL]
        return np.nan_to_num(effects, posinf=0, neginf=0)


@checked_kernel
def _log_odds(chances: DoubleMatrix, targets: Indices, scores: Doubles) -> None:
    for row in range(len(scores)):
        others = LEAST_CHANCE
        for index in range(chances.shape[1]):
            others += chances[row, index] * (index != targets[row])
        scores[row] = log((chances[row, targets[row]] + LEAST_CHANCE) / others)
