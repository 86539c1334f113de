"""Scores the predictions that were issued, as sums that add up over windows."""

from dataclasses import dataclass, field

import numpy as np

from pipeline.core.examples import Examples, widen
from pipeline.core.labels import known_name
from pipeline.records import Measures
from pipeline.settings.model import ModelSettings

Sums = dict[str, np.ndarray]

CONFIDENCE_BINS = 15
LEAST_PROBABILITY = 1e-7
# PR-AUC comes from a histogram of the probabilities, in even steps of their log-odds.
SCORE_EDGES = 1 / (1 + np.exp(-np.linspace(-16, 16, 511)))


@dataclass
class Scoreboard:
    total: Sums = field(default_factory=dict)
    origin: float | None = None
    """The first number scored. R²'s squares are taken about it, to keep their precision."""

    def score(
        self, examples: Examples, classes: list[str], settings: ModelSettings
    ) -> tuple[Measures, Measures, dict]:
        """Add some labelled rows. Returns their measures, and those of all so far."""
        sums: Sums = {}
        detail: dict = {"confusion": {}, "calibration": {}, "error_quantiles": []}
        if examples and (issued := examples.issued()).size:
            scored = ~np.isnan(issued[:, 0])
            rows = issued[scored], examples.labels()[scored], examples.baselines()[scored]
            if scored.any() and settings.task == "regression":
                self.origin = float(rows[1][0]) if self.origin is None else self.origin
                sums = _number_sums(*rows, self.origin)
                detail["error_quantiles"] = np.quantile(
                    rows[0][:, 0] - rows[1], [0.05, 0.25, 0.5, 0.75, 0.95]
                ).tolist()
            elif scored.any():
                sums = _class_sums(*rows, classes, settings)
                p = np.fmax(rows[0], 0)
                for y, guess in zip(rows[1].astype(int).tolist(), p.argmax(1).tolist()):
                    cell = detail["confusion"].setdefault(classes[y], {})
                    cell[classes[guess]] = cell.get(classes[guess], 0) + 1
                bins = np.minimum(p.max(1) * 15, 14).astype(int)
                parts = {
                    "rows": np.ones(len(p)),
                    "confidence": p.max(1),
                    "right": p.argmax(1) == rows[1],
                }
                detail["calibration"] = {
                    k: np.bincount(bins, v, 15).tolist() for k, v in parts.items()
                }
        for name, added in sums.items():
            kept = self.total.get(name, 0 * added)
            self.total[name] = widen(kept, added.shape[-1], 0) + widen(added, kept.shape[-1], 0)
        if settings.task == "regression":
            return _number_measures(sums), _number_measures(self.total), detail
        positive = self._positive(classes, settings)
        return _class_measures(sums, positive), _class_measures(self.total, positive), detail

    def _positive(self, classes: list[str], settings: ModelSettings) -> tuple[int, str] | None:
        """The positive class's place among the candidates, and its name."""
        if settings.positive is not None:
            return 0, known_name(settings.positive, classes)
        if len(classes) != 2 or not self.total:
            return None
        rarer = int(widen(self.total["classes"][0], 2, 0).argmin())
        return rarer, classes[rarer]


def _class_sums(
    issued: np.ndarray,
    labels: np.ndarray,
    baselines: np.ndarray,
    classes: list[str],
    settings: ModelSettings,
) -> Sums:
    labels, spare = labels.astype(int), max(len(classes), 2)
    probabilities = np.fmax(widen(issued, spare + 1), 0)  # The last column is for an unseen class.
    right, confidence = probabilities.argmax(1) == labels, probabilities.max(1)
    loss = -np.log(np.maximum(probabilities[np.arange(len(labels)), labels], LEAST_PROBABILITY))
    bins = np.minimum(confidence * CONFIDENCE_BINS, CONFIDENCE_BINS - 1).astype(int)
    if settings.positive is None:
        candidates = [0, 1]
    else:
        name = known_name(settings.positive, classes)
        candidates = [classes.index(name) if name in classes else spare]
    # Both are [candidate, truly positive, bin].
    scores, flagged = np.zeros((len(candidates), 2, len(SCORE_EDGES) + 1)), np.zeros((2, 2, 2))
    for place, index in enumerate(candidates):
        truth, score = (labels == index).astype(int), probabilities[:, index]
        np.add.at(scores[place], (truth, SCORE_EDGES.searchsorted(score)), 1)
        np.add.at(flagged[place], (truth, (score >= settings.threshold).astype(int)), 1)
    return {
        "rows": np.array([len(labels), right.sum(), *(labels == baselines.T).sum(1), loss.sum()]),
        "classes": np.array([np.bincount(labels), np.bincount(labels, right)]),
        "overconfidence": np.bincount(bins, confidence - right),
        "scores": scores,
        "flagged": flagged,
    }


def _class_measures(sums: Sums, positive: tuple[int, str] | None) -> Measures:
    if not sums:
        return Measures()
    rows, right, majority, last, loss = sums["rows"].tolist()
    support, recalled = sums["classes"][:, sums["classes"][0] > 0]
    measures = Measures(
        scored=int(rows),
        accuracy=right / rows,
        majority_accuracy=majority / rows,
        last_label_accuracy=last / rows,
        balanced_accuracy=float((recalled / support).mean()),
        log_loss=loss / rows,
        calibration_error=float(np.abs(sums["overconfidence"]).sum() / rows),
    )
    if positive:
        place, measures.positive = positive
        (_, false), (missed, found) = sums["flagged"][place].tolist()
        negatives, positives = sums["scores"][place, :, ::-1]
        # The order within a bin is lost, so its positives get the precision at its middle.
        hits, rank = (n.cumsum() - (n - 1) / 2 for n in (positives, positives + negatives))
        precisions = hits / rank
        measures.pr_auc = _ratio(float((precisions * positives).sum()), found + missed)
        measures.precision = _ratio(found, found + false)
        measures.recall = _ratio(found, found + missed)
    return measures


def _number_sums(
    issued: np.ndarray, labels: np.ndarray, baselines: np.ndarray, origin: float
) -> Sums:
    prediction, lower, upper = issued.T
    error, covered = np.abs(prediction - labels), (lower <= labels) & (labels <= upper)
    terms = [np.ones(len(labels)), error, error**2, covered, *np.abs(baselines.T - labels)]
    return {"rows": np.sum([*terms, labels - origin, (labels - origin) ** 2], 1)}


def _number_measures(sums: Sums) -> Measures:
    if not sums:
        return Measures()
    rows = sums["rows"][0]
    _, mae, mse, covered, mean_mae, last_mae, mean, square = (sums["rows"] / rows).tolist()
    variance = square - mean**2
    return Measures(
        scored=int(rows),
        mae=mae,
        rmse=mse**0.5,
        r2=1 - mse / variance if variance > 1e-12 * square else None,
        coverage=covered,
        mean_mae=mean_mae,
        last_label_mae=last_mae,
    )


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
