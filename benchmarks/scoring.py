"""Scores every learner's predictions in the same way."""

import numpy as np

from benchmarks.data import Table
from benchmarks.jobs import Protocol, Result

HEAD = 25_000
"""Dear comparisons stop here, so every run is also scored up to this row."""
CONFIDENCE_BINS = 15
CURVE_POINTS = 200


def score(table: Table, issued: np.ndarray, protocol: Protocol) -> Result:
    """`issued` has each row's class probabilities, or its prediction and the interval's ends.

    A row with no prediction has NaN: it counts as wrong, or for regression as predicting 0.
    """
    start, rows = protocol.unscored, len(table.labels)
    if rows <= start:
        raise ValueError(f"There are {rows} rows, and the first {start} are not scored.")
    measure = class_scores if table.classes else number_scores
    scores, head = (measure(table.labels[start:stop], issued[start:stop]) for stop in (rows, HEAD))
    result = Result(rows, scores, head)
    if table.classes:
        right = (_chosen(issued) == table.labels)[start:]
        result.fifths = [float(part.mean()) for part in np.array_split(right, 5)]
        result.curves["accuracy"] = curve(np.arange(start, rows), right, least=100)
        batches = np.array_split(right, max(len(right) // 100, 1))
        scores["batch_spread"] = float(np.std([batch.mean() for batch in batches]))
    return result


def curve(rows: np.ndarray, values: np.ndarray, least: int = 1) -> list[list[float]]:
    """Thin a series to the means of equal stretches, each of at least `least` values."""
    points = min(CURVE_POINTS, max(len(values) // least, 1))
    return [
        [round(float(part.mean()), 5) for part in np.array_split(series, points)]
        for series in (rows, values)
    ]


def class_scores(labels: np.ndarray, issued: np.ndarray) -> dict[str, float]:
    """Precision, recall and F1 are means over the classes. PR-AUC is for the rarer of two."""
    chosen, probabilities = _chosen(issued), np.nan_to_num(issued)
    right, confidence = chosen == labels, probabilities.max(1)
    present, support = np.unique(labels, return_counts=True)
    flagged = np.array([(chosen == label).sum() for label in present])
    found = np.array([right[labels == label].sum() for label in present])
    bins = np.minimum(confidence * CONFIDENCE_BINS, CONFIDENCE_BINS - 1).astype(int)
    scores = {
        "accuracy": right.mean(),
        "precision": (found / np.maximum(flagged, 1)).mean(),
        "recall": (found / support).mean(),
        "f1": (2 * found / (flagged + support)).mean(),
        "ece": np.abs(np.bincount(bins, confidence - right)).sum() / len(labels),
    }
    if len(present) == 2:
        rarer = present[support.argmin()]
        scores["auc"], scores["pr_auc"] = _areas(labels == rarer, probabilities[:, rarer])
    return {name: float(value) for name, value in scores.items()}


def number_scores(labels: np.ndarray, issued: np.ndarray) -> dict[str, float]:
    prediction, lower, upper = issued.T
    error = np.nan_to_num(prediction) - labels
    scores = {"mae": np.abs(error).mean(), "rmse": np.sqrt(np.square(error).mean())}
    if not np.isnan(lower).all():
        scores["coverage"] = ((lower <= labels) & (labels <= upper)).mean()
    return {name: float(value) for name, value in scores.items()}


def _chosen(issued: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(issued).any(1), -1, issued.argmax(1))


def _areas(positive: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """The area under the ROC curve, and the average precision. Ties share a threshold."""
    _, rank = np.unique(-scores, return_inverse=True)
    hits, misses = np.bincount(rank, positive), np.bincount(rank, ~positive)
    roc = (misses * (hits.cumsum() - hits / 2)).sum() / (hits.sum() * misses.sum())
    return roc, (hits * hits.cumsum() / (hits + misses).cumsum()).sum() / hits.sum()
