"""Scores the predictions that were issued, as sums that add up over windows.

Every array of sums has the window as its first axis. A measure that does not apply is NaN.
"""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from driftline.examples import widen
from driftline.labels.classes import known_name
from driftline.monitoring.labelled import Labelled
from driftline.records import CONFIDENCE_BINS, Measures
from driftline.settings.model import ModelSettings
from driftline.storage.fields import stored

Sums = dict[str, np.ndarray]
Fields = dict[str, Any]

LEAST_PROBABILITY = 1e-7
# PR-AUC comes from a histogram of the probabilities, in even steps of their log-odds.
SCORE_EDGES = 1 / (1 + np.exp(-np.linspace(-16, 16, 511)))
QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
STRAYS = 0.01
"""A stream has two classes as long as all its others have at most this share of the labels."""
NO_CLASS = -1


@dataclass
class Scoreboard:
    total: Sums = stored("total", dict)
    origin: float | None = stored("origin")
    """The first number scored. R²'s squares are taken about it, to keep their precision."""
    tracked: list[int] = stored("tracked", lambda: [NO_CLASS, NO_CLASS])
    """The two classes that the sums for PR-AUC, precision and recall are kept for."""

    @np.errstate(invalid="ignore", divide="ignore")
    def score(
        self, labelled: Labelled, windows: int, classes: list[str], settings: ModelSettings
    ) -> list[Fields]:
        """Add some windows' rows, and return each one's fields of `Metrics`."""
        regression = settings.task == "regression"
        issued = widen(labelled.issued, 3 if regression else max(len(classes), 2))
        scored = ~np.isnan(issued[:, 0])
        rows = Labelled(*(part[scored] for part in labelled._replace(issued=issued)))
        if regression:
            if self.origin is None and scored.any():
                self.origin = float(rows.label[0])
            sums = self._with_totals(_number_sums(rows, windows, self.origin or 0))
            measures, details = _number_measures(sums), _errors(rows, windows)
        else:
            rows = rows._replace(label=rows.label.astype(int), issued=np.fmax(rows.issued, 0))
            sums = self._with_totals(_class_sums(rows, windows))
            measures = _class_measures(sums)
            measures |= self._score_positive(rows, sums["classes"][windows:, 0], classes, settings)
            details = _confusion(rows, sums["calibration"][:windows], classes)
        listed = _listed(measures)
        blank: Fields = {"confusion": {}, "calibration": {}, "error_quantiles": []}
        return [
            blank | window | detail | {"so_far": Measures(**so_far)}
            for window, so_far, detail in zip(listed, listed[windows:], details, strict=False)
        ]

    def _score_positive(
        self, rows: Labelled, support: np.ndarray, classes: list[str], settings: ModelSettings
    ) -> Fields:
        """`support` has each class's count of labels, as of each window."""
        pairs, places, names = [self.tracked], [], []
        for counts in support.tolist():
            name, wanted = _positive(counts, classes, settings)
            pairs.append(pair := _tracking(wanted, pairs[-1]))
            places.append(pair.index(wanted[0]) if wanted else 0)
            names.append(name)
        self.tracked, tracked = pairs[-1], np.array(pairs)
        replaced = (tracked[1:] != tracked[:-1]) & (tracked[:-1] != NO_CLASS)
        sums = self._with_totals(_positive_sums(rows, tracked[1:], settings.threshold), replaced)
        return _positive_measures(sums, places * 2, names * 2)

    def _with_totals(self, sums: Sums, restarts: np.ndarray | None = None) -> Sums:
        """The windows' sums, followed by the totals as of each.

        `restarts` marks, for each window, the parts of the totals that begin again with it.
        """
        for name, added in sums.items():
            kept = widen(self.total.get(name, 0 * added[0]), added.shape[-1], 0)
            both = sums[name] = np.concatenate([added, added])
            # For the histograms, cumsum is five times slower than this loop.
            for window, total in enumerate(both[len(added) :]):
                if restarts is not None and restarts[window].any():
                    kept = kept * ~restarts[window, :, None, None]
                kept = np.add(kept, total, out=total)
            self.total[name] = kept.copy()
        return sums


def _listed(measures: Fields) -> list[Fields]:
    scored = measures.pop("scored").astype(int).tolist()
    lines = zip(*(column.tolist() for column in measures.values()), strict=True)
    return [
        {name: x for name, x in zip(measures, line, strict=True) if x == x} | {"scored": count}
        if count
        else {}
        for count, line in zip(scored, lines, strict=True)
    ]


def _tally(shape: tuple[int, ...], at: tuple[np.ndarray, ...], weights: Any = None) -> np.ndarray:
    """Added row by row, so that a window's sum rounds the same in any company."""
    counts = np.bincount(np.ravel_multi_index(at, shape), weights, prod(shape))
    return counts.reshape(shape).astype(float, copy=False)


def _tallies(shape: tuple[int, ...], at: tuple[np.ndarray, ...], terms: list[Any]) -> np.ndarray:
    return np.stack([_tally(shape, at, term) for term in terms], 1)


def _class_sums(rows: Labelled, windows: int) -> Sums:
    window, labels, known = rows.window, rows.label, rows.issued.shape[1]
    places, guesses = np.arange(len(labels)), rows.issued.argmax(1)
    right, confidence = guesses == labels, rows.issued[places, guesses]
    loss = -np.log(np.maximum(rows.issued[places, labels], LEAST_PROBABILITY))
    bins = np.minimum(confidence * CONFIDENCE_BINS, CONFIDENCE_BINS - 1).astype(int)
    return {
        "rows": _tallies((windows,), (window,), [None, right, *(labels == rows.baselines.T), loss]),
        "classes": _tallies((windows, known), (window, labels), [None, right]),
        "calibration": _tallies(
            (windows, CONFIDENCE_BINS), (window, bins), [None, confidence, right]
        ),
    }


def _class_measures(sums: Sums) -> Fields:
    rows, right, majority, last, loss = sums["rows"].T
    support, recalled = sums["classes"].swapaxes(0, 1)
    _, confidence, hits = sums["calibration"].swapaxes(0, 1)
    return {
        "scored": rows,
        "accuracy": right / rows,
        "majority_accuracy": majority / rows,
        "last_label_accuracy": last / rows,
        "balanced_accuracy": (recalled / np.maximum(support, 1)).sum(1) / (support > 0).sum(1),
        "log_loss": loss / rows,
        "calibration_error": np.abs(confidence - hits).sum(1) / rows,
    }


def _positive(
    counts: list[float], classes: list[str], settings: ModelSettings
) -> tuple[str | None, list[int]]:
    """The positive class's name, if there is one, and the classes to track, with it first."""
    if settings.positive is not None:
        name = known_name(settings.positive, classes)
        return name, [classes.index(name) if name in classes else NO_CLASS]
    two = sorted(range(len(classes)), key=lambda index: -counts[index])[:2]
    if sum(counts[index] for index in two) < (1 - STRAYS) * sum(counts):
        return None, []
    two.sort(key=counts.__getitem__)
    return classes[two[0]] if len(two) == 2 else None, two


def _tracking(wanted: list[int], tracked: list[int]) -> list[int]:
    """A class that is tracked already keeps its place, and so its totals."""
    new = sorted(set(wanted) - set(tracked))
    return [new.pop(0) if new and index not in wanted else index for index in tracked]


def _positive_sums(rows: Labelled, tracked: np.ndarray, threshold: float) -> Sums:
    """Both are [window, place in `tracked`, truly positive, bin]."""
    indices = tracked[rows.window]
    probabilities = widen(rows.issued, rows.issued.shape[1] + 1, 0)  # The last is NO_CLASS's.
    score = np.take_along_axis(probabilities, indices, 1).ravel()
    truth = (indices == rows.label[:, None]).ravel()
    shape, at = (len(tracked), 2, 2), (rows.window.repeat(2), np.arange(len(score)) % 2, truth)
    return {
        "scores": _tally((*shape, len(SCORE_EDGES) + 1), (*at, SCORE_EDGES.searchsorted(score))),
        "flagged": _tally((*shape, 2), (*at, score >= threshold)),
    }


def _positive_measures(sums: Sums, places: list[int], names: list[str | None]) -> Fields:
    if not any(applies := [name is not None for name in names]):
        return {}
    lines = np.arange(len(places))
    (_, false), (missed, found) = sums["flagged"][lines, places].transpose(1, 2, 0)
    negatives, positives = sums["scores"][lines, places, :, ::-1].swapaxes(0, 1)
    # The order within a bin is lost, so its positives get the precision at its middle.
    hits, rank = (n.cumsum(1) - (n - 1) / 2 for n in (positives, positives + negatives))
    measures = {
        "positive": np.array(names, object),
        "pr_auc": (hits / rank * positives).sum(1) / (found + missed),
        "precision": found / (found + false),
        "recall": found / (found + missed),
    }
    return {name: np.where(applies, column, np.nan) for name, column in measures.items()}


def _confusion(rows: Labelled, calibration: np.ndarray, classes: list[str]) -> list[Fields]:
    details: list[Fields] = [
        {"confusion": {}, "calibration": {"rows": count, "confidence": confidence, "right": right}}
        for count, confidence, right in calibration.tolist()
    ]
    shape = len(details), *rows.issued.shape[1:] * 2
    cells = np.ravel_multi_index((rows.window, rows.label, rows.issued.argmax(1)), shape)
    cells, counts = np.unique(cells, return_counts=True)
    for window, label, guess, n in np.stack([*np.unravel_index(cells, shape), counts], 1).tolist():
        details[window]["confusion"].setdefault(classes[label], {})[classes[guess]] = n
    return details


def _number_sums(rows: Labelled, windows: int, origin: float) -> Sums:
    (prediction, lower, upper), labels = rows.issued.T, rows.label
    error, covered = np.abs(prediction - labels), (lower <= labels) & (labels <= upper)
    terms = [None, error, error**2, covered, *np.abs(rows.baselines.T - labels)]
    terms += [labels - origin, (labels - origin) ** 2]
    return {"rows": _tallies((windows,), (rows.window,), terms)}


def _number_measures(sums: Sums) -> Fields:
    rows = sums["rows"][:, 0]
    _, mae, mse, covered, mean_mae, last_mae, mean, square = sums["rows"].T / rows
    variance = square - mean**2
    return {
        "scored": rows,
        "mae": mae,
        "rmse": np.sqrt(mse),
        "r2": np.where(variance > 1e-12 * square, 1 - mse / variance, np.nan),
        "coverage": covered,
        "mean_mae": mean_mae,
        "last_label_mae": last_mae,
    }


def _errors(rows: Labelled, windows: int) -> list[Fields]:
    starts = rows.window.searchsorted(np.arange(1, windows))
    return [
        {"error_quantiles": np.sort(errors)[(QUANTILES * len(errors)).astype(int)].tolist()}
        if len(errors)
        else {}
        for errors in np.split(rows.issued[:, 0] - rows.label, starts)
    ]
