"""Scores the predictions that were issued, for each window and for the stream's whole life."""

from collections import Counter
from dataclasses import dataclass
from math import sqrt
from operator import sub
from typing import Any

import numpy as np

from driftline.examples import Examples, widen
from driftline.kernels import DoubleMatrix, checked_kernel
from driftline.labels.classes import known_name
from driftline.labels.positive import NO_CLASS, candidates
from driftline.monitoring.curve import curve_of
from driftline.monitoring.sums import Sums, class_sums, number_sums, positive_sums, scored
from driftline.records import Measures
from driftline.settings.model import ModelSettings
from driftline.storage.fields import stored

Fields = dict[str, Any]

QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


@dataclass
class Scoreboard:
    total: Sums = stored("total", dict)
    origin: float | None = stored("origin")
    """The first number scored. R²'s squares are taken about it, to keep their precision."""
    tracked: list[int] = stored("tracked", lambda: [NO_CLASS, NO_CLASS])
    """The two classes that the sums for PR-AUC, precision and recall are kept for."""

    def score(
        self,
        labelled: Examples,
        classes: list[str],
        settings: ModelSettings,
        flagged_for: str | None,
    ) -> Fields:
        """Add a window's rows, and return its fields of `Metrics`.

        `flagged_for` is the class that the stream's latest rows were judged for.
        """
        rows = scored(labelled)
        if settings.task == "regression":
            return self._score_numbers(rows)
        window, guesses = class_sums(rows, max(len(classes), 2))
        self._add(window)
        positive, wanted = _positive(
            self.total["classes"][0].tolist(), classes, settings, flagged_for
        )
        self._track(wanted)
        self._add(ranked := positive_sums(rows, self.tracked, settings.threshold))
        place = self.tracked.index(wanted[0]) if wanted else 0
        so_far = Measures(**_class_measures(self.total, positive, place))
        calibration = dict(
            zip(("rows", "confidence", "right"), window["calibration"].tolist(), strict=True)
        )
        details: Fields = {
            "confusion": _confusion(rows, guesses, classes),
            "calibration": calibration,
        }
        details["curve"] = {} if positive is None else curve_of(self.total["scores"][place])
        measures = _class_measures(window | ranked, positive, place)
        return measures | details | {"so_far": so_far, "error_quantiles": []}

    def _score_numbers(self, rows: Examples) -> Fields:
        errors = []
        if len(rows):
            self.origin = float(rows.labels[0]) if self.origin is None else self.origin
            ordered = np.sort(rows.issued[:, 0] - rows.labels)
            errors = ordered[(QUANTILES * len(rows)).astype(int)].tolist()
        self._add(window := number_sums(rows, self.origin or 0.0))
        details = {"confusion": {}, "calibration": {}, "error_quantiles": errors}
        return (
            _number_measures(window)
            | details
            | {"so_far": Measures(**_number_measures(self.total))}
        )

    def _track(self, wanted: list[int]) -> None:
        """The totals of a class that gives up its place begin again."""
        before, self.tracked = self.tracked, _tracking(wanted, self.tracked)
        for place, index in enumerate(before):
            if index not in (NO_CLASS, self.tracked[place]):
                self.total["scores"][place] = self.total["flagged"][place] = 0

    def _add(self, sums: Sums) -> None:
        for name, added in sums.items():
            kept = widen(self.total[name], added.shape[-1], 0) if name in self.total else 0
            self.total[name] = kept + added


def _positive(
    counts: list[float], classes: list[str], settings: ModelSettings, flagged_for: str | None
) -> tuple[str | None, list[int]]:
    """The positive class's name, if there is one, and the classes to track, with it first."""
    wanted = candidates(counts, classes, settings)
    if settings.positive is not None:
        return known_name(settings.positive, classes), wanted
    wanted.sort(key=lambda index: classes[index] != flagged_for)
    return classes[wanted[0]] if len(wanted) == 2 else None, wanted


def _tracking(wanted: list[int], tracked: list[int]) -> list[int]:
    """A class that is tracked already keeps its place, and so its totals."""
    new = sorted(set(wanted) - set(tracked))
    return [new.pop(0) if new and index not in wanted else index for index in tracked]


def _class_measures(sums: Sums, positive: str | None, place: int) -> Fields:
    rows, right, majority, last, loss = sums["rows"].tolist()
    if not rows:
        return {}
    by_class, (_, confidence, hits) = sums["classes"].tolist(), sums["calibration"].tolist()
    recalls = [found / support for support, found in zip(*by_class, strict=True) if support]
    measures = {
        "scored": int(rows),
        "accuracy": right / rows,
        "majority_accuracy": majority / rows,
        "last_label_accuracy": last / rows,
        "balanced_accuracy": sum(recalls) / len(recalls),
        "log_loss": loss / rows,
        "calibration_error": sum(map(abs, map(sub, confidence, hits))) / rows,
    }
    if positive is None:
        return measures
    (_, false), (missed, found) = sums["flagged"][place].tolist()
    return measures | {
        "positive": positive,
        "pr_auc": _share(_summed_precision(sums["scores"][place]), found + missed),
        "precision": _share(found, found + false),
        "recall": _share(found, found + missed),
    }


@checked_kernel
def _summed_precision(histogram: DoubleMatrix) -> float:
    """Over the positives. A bin has no order within, so they get the precision at its middle."""
    hits, rank, total = 0.0, 0.0, 0.0
    for place in range(histogram.shape[1] - 1, -1, -1):
        positives, rows = histogram[1, place], histogram[0, place] + histogram[1, place]
        hits, rank = hits + positives, rank + rows
        if positives:
            total += positives * (hits - (positives - 1) / 2) / (rank - (rows - 1) / 2)
    return total


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _confusion(
    rows: Examples, guesses: np.ndarray, classes: list[str]
) -> dict[str, dict[str, int]]:
    confusion: dict[str, dict[str, int]] = {}
    cells = Counter((rows.labels.astype(int) * len(classes) + guesses).tolist())
    for cell in sorted(cells):
        label, guess = divmod(cell, len(classes))
        confusion.setdefault(classes[label], {})[classes[guess]] = cells[cell]
    return confusion


def _number_measures(sums: Sums) -> Fields:
    if not (rows := sums["rows"][0]):
        return {}
    means = (sums["rows"] / rows).tolist()
    _, mae, mse, covered, mean_mae, last_mae, mean, square, seasonal_mae = means
    variance = square - mean * mean
    measures = {
        "scored": int(rows),
        "mae": mae,
        "rmse": sqrt(mse),
        "r2": 1 - mse / variance if variance > 1e-12 * square else None,
        "coverage": covered,
        "mean_mae": mean_mae,
        "last_label_mae": last_mae,
        "seasonal_mae": seasonal_mae,
    }
    return {name: value for name, value in measures.items() if value == value}
