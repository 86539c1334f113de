"""What can be said of a stream's predictions before their labels are in."""

from dataclasses import dataclass
from math import isnan, log, sqrt
from typing import Any

import numpy as np

from driftline.examples import Examples, widen
from driftline.kernels import DoubleMatrix, Doubles, checked_kernel
from driftline.labels.clock import DAY
from driftline.labels.join import LabelJoin
from driftline.labels.traffic import ROWS_A_DAY
from driftline.monitoring.sums import most_probable, probability
from driftline.output import PredictionBatch
from driftline.records import SCORE_BOUNDS, Early
from driftline.settings.model import ModelSettings
from driftline.storage.fields import stored

PREDICTED, SCORE, CONFIDENCE, DECIDED, FLAGGED, BINS = range(6)
"""The places of a window's sums. The bins of the scores start at the last."""
CUTS = np.array(SCORE_BOUNDS[1:-1])
NUMBER, PREDICTED_CLASS = -3, -2
"""What a score is of, if not of the positive class."""


@dataclass
class EarlyState:
    sums: np.ndarray = stored("sums", lambda: np.zeros(BINS + len(CUTS) + 1))
    labels: int = stored("labels", 0)
    late_labels: int = stored("late_labels", 0)
    """These two are the join's counts at the last window's end."""
    waiting: np.ndarray = stored("waiting", lambda: np.zeros((3, 0)))
    """Of the rows that wait to mature, by class: those flagged, those reported, and both."""
    since: int = stored("since", 0)
    """The first row that may be among those."""


class EarlyMonitor:
    def __init__(self, state: EarlyState, join: LabelJoin, settings: ModelSettings) -> None:
        """It only reads `join`."""
        self.state, self._join, self._settings = state, join, settings
        self._delays: tuple[int, dict[str, Any]] = -1, {}
        """The fields of `Early`, as of so many matches."""

    def restart(self, row: int) -> None:
        self.state.waiting, self.state.since = np.zeros((3, 0)), row

    def late_labels(self) -> int:
        """How many the window has had."""
        return self._join.state.traffic.late_labels - self.state.late_labels

    def add_predictions(self, made: PredictionBatch) -> None:
        sums, issued, of = self.state.sums, made.issued, made.positive
        if made.flagged is None:
            of = NUMBER if self._settings.task == "regression" else PREDICTED_CLASS
        else:
            sums[DECIDED] += len(issued)
            sums[FLAGGED] += np.count_nonzero(made.flagged)
        if issued.size:
            _add_scores(issued, of, sums)

    def add_lessons(self, rows: Examples, has_matured: bool = False) -> None:
        """With default_label, each row is a lesson as that class, and a positive is one again."""
        state, default = self.state, self._join.fake_label()
        if default is not None and rows.flags.size:
            flags = np.where(rows.rows >= state.since, rows.flags[:, 0], np.nan).astype(float)
            width = max(rows.issued.shape[1], int(rows.labels.max()) + 1)
            state.waiting = widen(state.waiting, width, 0)
            _add_waiting(flags, rows.labels, default, int(has_matured), state.waiting)

    def end_window(self, row: int, positive: int | None) -> Early:
        """`row` is the next to come."""
        state, traffic = self.state, self._join.state.traffic
        rows, score, confidence, decided, flagged, *bins = state.sums.tolist()
        labels = traffic.labels - state.labels + self.late_labels()
        # A model that had seen no positive when the window began is sure of every row.
        is_naive = self._join.fake_label() is not None and traffic.positives <= self.late_labels()
        state.sums[:], state.labels, state.late_labels = 0, traffic.labels, traffic.late_labels
        if self._delays[0] != traffic.matched:
            days, lags = traffic.times.quantiles(DAY), traffic.lags.quantiles()
            self._delays = traffic.matched, {"delay_days": days, "delay_rows": lags}
        early = Early(predicted=int(rows), labels=labels, **self._delays[1])
        early.mean_score, early.flagged_share = _share(score, rows), _share(flagged, decided)
        if rows and self._settings.task != "regression":
            early.scores = list(map(int, bins))
            early.estimated_accuracy = None if is_naive else confidence / rows
        if (default := self._join.fake_label()) is None:
            self.restart(row)
        elif positive is not None and positive != default and positive < state.waiting.shape[1]:
            flagged, reported, both = state.waiting[:, positive].tolist()
            early.provisional_precision = _share(both, flagged)
            early.provisional_recall = _share(both, reported)
        return early

    def surge(self) -> str | None:
        """The message of an alarm, if far more positives have been reported than is usual."""
        traffic = self._join.state.traffic
        if self._join.fake_label() is None or not (day := traffic.cohorts.day):
            return None
        share, has_times = traffic.positives / traffic.rows, day != ROWS_A_DAY
        threshold = sqrt(2 * log(1e4 / self._settings.false_alarms))
        if (surge := traffic.cohorts.surge(threshold, share, has_times)) is None:
            return None
        span = f" ({surge.days * day / DAY:.3g} d)" if has_times else ""
        return (
            f"Positives have surged. Of the last {surge.rows:,} rows{span}, {surge.positives:,} "
            f"have been reported already. By now it is usually at most {surge.usual:,.0f}."
        )


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole > 0 else None


@checked_kernel
def _add_scores(issued: DoubleMatrix, of: int, sums: Doubles) -> None:
    for row in range(len(issued)):
        if isnan(issued[row, 0]):
            continue
        sums[PREDICTED] += 1
        if of == NUMBER:
            sums[SCORE] += issued[row, 0]
            continue
        confidence, place = issued[row, most_probable(issued[row])], 0
        score = confidence if of == PREDICTED_CLASS else probability(issued[row], of)
        while place < len(CUTS) and score >= CUTS[place]:
            place += 1
        sums[SCORE] += score
        sums[CONFIDENCE] += confidence
        sums[BINS + place] += 1


@checked_kernel
def _add_waiting(
    flags: Doubles, labels: Doubles, default: float, has_matured: int, counts: DoubleMatrix
) -> None:
    change = -1 if has_matured else 1
    for row in range(len(flags)):
        if isnan(flags[row]):
            continue
        if flags[row] >= 0 and (has_matured or labels[row] == default):
            counts[0, int(flags[row])] += change
        if labels[row] != default:
            counts[1, int(labels[row])] += change
            counts[2, int(labels[row])] += change * (flags[row] == labels[row])
